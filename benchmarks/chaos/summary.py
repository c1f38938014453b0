"""The figures of a chaos run, as text."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import median

from benchmarks.chaos.checks import Checks
from benchmarks.chaos.ledger import Fault, Ledger


def summary(ledger: Ledger, checks: Checks, told_after_s: Sequence[float]) -> Iterator[str]:
    """Delays are in seconds, as their count, median and worst."""
    by_kind: dict[str, list[Fault]] = defaultdict(list)
    for fault in ledger.hits():
        by_kind[fault.kind].append(fault)
    delays = [pair for pairs in checks.delays_s.values() for pair in pairs]
    yield f"{'':30} {'':>5} {'Shown as a fault after':>22} {'Alarms meanwhile took':>22}"
    yield f"{'Fault':30} {'hits':>5}" + f" {'count':>8} {'median':>6} {'worst':>6}" * 2
    for kind, faults in sorted(by_kind.items()):
        meanwhile = [s for at, s in delays if any(f.began_at <= at <= f.ended_at for f in faults)]
        shown = _figures(checks.shown_after_s[kind])
        yield f"{kind:30} {len(faults):5} {shown} {_figures(meanwhile)}"
    missed = len(ledger.faults) - len(ledger.hits())
    yield f"{'All':30} {len(ledger.hits()):5}   ({missed} more took no effect)\n"
    rows = {
        f"From confirmation to {name}": [delay_s for _, delay_s in pairs]
        for name, pairs in checks.delays_s.items()
    }
    rows["The same across an outage, less its length"] = checks.retried_s
    rows["From ignition to the steady webhook"] = list(told_after_s)
    rows["Unreported time of a blind spell"] = checks.unreported_s
    yield from (f"{name:45} {_figures(values)}" for name, values in rows.items())
    yield "\nExcused, where an alarm counts once for each channel:"
    yield from (f"{count:6} {excuse}" for excuse, count in sorted(checks.excused.items()))


def _figures(values_s: Sequence[float]) -> str:
    if not values_s:
        return " " * 22
    return f"{len(values_s):8} {median(values_s):6.2f} {max(values_s):6.2f}"
