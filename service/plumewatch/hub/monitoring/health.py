"""The service's own health: its database, disk, fleet, load and verifier."""

from collections import deque

from plumewatch.fleet.fleet import Fleet
from plumewatch.hub.faults.registry import Faults
from plumewatch.hub.monitoring.disk import Disk
from plumewatch.store.damage import DAMAGED
from plumewatch.store.journal import Journal, Transaction
from plumewatch.worker.messages import Statistics

_LOAD_WINDOW_S = 15.0
# A worker is overloaded once it drops this share of its looks, and at least so many.
_OVERLOAD_SHARE = 0.4
_LEAST_DROPPED = 10
_EASED_SHARE = 0.15
_OVERLOADED = "the machine is overloaded and drops looks; use substreams, or fewer cameras"


class _WorkerHealth:
    """What one worker's statistics say of its load and its verifier."""

    def __init__(self) -> None:
        self._periods: deque[tuple[float, int, int]] = deque()
        """The time of each recent statistics, with its dropped and its analysed looks."""
        self.is_overloaded = False
        self.verifier_problem: str | None = None

    def add(self, statistics: Statistics, now: float) -> None:
        counts, periods = statistics.cameras.values(), self._periods
        periods.append((now, sum(c.stale for c in counts), sum(c.analysed for c in counts)))
        while periods[0][0] < now - _LOAD_WINDOW_S:
            periods.popleft()
        dropped, analysed = (sum(period[column] for period in periods) for column in (1, 2))
        share = dropped / max(dropped + analysed, 1)
        lasting = sum(bool(period[1]) for period in periods) >= len(periods) / 2 > 2
        if share >= _OVERLOAD_SHARE and dropped >= _LEAST_DROPPED and lasting:
            self.is_overloaded = True
        elif share < _EASED_SHARE:
            self.is_overloaded = False
        self.verifier_problem = statistics.verifier_problem


class Health:
    """Finds the service's own problems, and keeps a service fault standing for each."""

    def __init__(self, journal: Journal, disk: Disk, fleet: Fleet, faults: Faults) -> None:
        self._journal, self._disk, self._fleet, self._faults = journal, disk, fleet, faults
        self._workers: dict[int, _WorkerHealth] = {}

    def add(self, worker: int, statistics: Statistics) -> None:
        now = self._journal.clock.monotonic()
        self._workers.setdefault(worker, _WorkerHealth()).add(statistics, now)

    def forget(self, worker: int) -> None:
        self._workers.pop(worker, None)

    def serious_problems(self) -> dict[str, str | None]:
        """The message of each service fault that fails `/readyz`, or None if it does not stand."""
        is_overloaded = any(worker.is_overloaded for worker in self._workers.copy().values())
        return {
            "store": self._journal.problem,
            "damage": DAMAGED if self._journal.reader.is_damaged else None,
            "disk": self._disk.problem,
            "overload": _OVERLOADED if is_overloaded else None,
        }

    def tick(self, tx: Transaction) -> None:
        self._disk.check()
        messages = self.serious_problems() | {"ray": self._fleet.cluster_problem()}
        # Until a first check or a first worker says otherwise, a fault from before a restart stays.
        if self._journal.reader.is_damaged is None:
            del messages["damage"]
        if problems := [worker.verifier_problem for worker in self._workers.values()]:
            messages["verifier"] = next(filter(None, problems), None)
        for reason, message in messages.items():
            self._faults.set_service(tx, reason, message)
