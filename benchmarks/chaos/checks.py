"""The promises, checked once the faults are over. Each broken one goes into the ledger."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

from benchmarks.chaos.ledger import Fault, Ledger, Span, after_calm, merged, outside_s
from benchmarks.chaos.receivers import Receiver, Relay, identity
from benchmarks.chaos.witness import Alarm
from tests.support.service import Json

ALARM_LIMIT_S = 5.0
BLIND_LIMIT_S = 20.0
# For a receiver that is back: an attempt may take 8 s, and retries are up to 15 s apart.
RETRY_LIMIT_S = 8 + 15 + ALARM_LIMIT_S
# A sound disk has this long to take what went out unstored.
_STORING_S = 5.0
# A finding is on its way to the hub for no longer than this.
_REPORTING_S = 1.0
# Patrols are 2 s apart.
_LEAST_SPELL_S = 5.0
_DELIVERED = ("alert.opened", "alert.escalated", "alert.resolved", "camera.fault", "service.fault")


class Checks:
    """`seen` has the stored events by seq, as a subscriber got them at the time."""

    def __init__(self, ledger: Ledger, seen: Mapping[int, Json]) -> None:
        self._ledger, self._seen = ledger, seen
        self.delays_s: dict[str, list[tuple[float, float]]] = defaultdict(list)
        """For each working channel: when an alarm was confirmed, and how long it took."""
        self.retried_s: list[float] = []
        """How long each took whose receiver or service was out, less the time that it was."""
        self.excused: Counter[str] = Counter()
        self.shown_after_s: dict[str, list[float]] = defaultdict(list)
        self.unreported_s: list[float] = []
        """For each blind spell."""

    def check_alarm(self, alarm: Alarm, receiver: Receiver, last_stood_at: float) -> None:
        ledger, at = self._ledger, alarm.confirmed_at
        receipts = receiver.receipts(alarm.type, alarm.alert_id)
        got_at = min((receipt for receipt in receipts if receipt >= at), default=math.inf)
        outages = ledger.spans(receiver.name)

        def was_pending(since: float) -> bool:
            """Whether the alarm was under way then, and still within its time."""
            return since < got_at and outside_s(at, max(at, since), ledger.away) < ALARM_LIMIT_S

        died = any(was_pending(death) for death in ledger.deaths if death > at - _REPORTING_S)
        was_out = any(was_pending(start) for start, end in outages if end > at)
        what = f"{alarm.type} of {alarm.alert_id[:8]}"
        if got_at == math.inf and (excuse := self._excuse_for_loss(alarm, died or was_out)):
            self.excused[excuse] += 1
        elif died or was_out:
            due_at = after_calm(at, RETRY_LIMIT_S, [*outages, *ledger.away])
            self.excused[f"alarms that waited for {'a restart' if died else 'their receiver'}"] += 1
            if got_at <= due_at:
                self.retried_s.append(outside_s(at, got_at, [*outages, *ledger.away]))
            # A relay follows how things stand, so it is owed nothing for a fire that is over.
            elif not (isinstance(receiver, Relay) and last_stood_at < due_at):
                late = "never" if got_at == math.inf else f"{got_at - due_at:.1f} s too late"
                ledger.complain(at, f"{what} reached {receiver.name} {late} after an outage")
        elif got_at == math.inf:
            ledger.complain(at, f"{what} never reached {receiver.name}")
        else:
            delay_s = outside_s(at, got_at, ledger.away)
            self.excused["alarms that waited for a frozen service"] += delay_s < got_at - at - 1e-6
            self.delays_s[receiver.name].append((at, delay_s))
            if delay_s > ALARM_LIMIT_S * ledger.slack:
                ledger.complain(at, f"{what} took {delay_s:.1f} s to {receiver.name}")

    def check_events(
        self, log: Mapping[int, Json], unstored: Mapping[str, float], receivers: Iterable[Receiver]
    ) -> None:
        """What was seen is in the final `log`, and what is in that was delivered."""
        ledger = self._ledger
        lost = {seq for seq, event in self._seen.items() if log.get(seq) != event}
        self.excused["events on a destroyed page"] += len(lost & ledger.destroyed)
        if gone := sorted(lost - ledger.destroyed):
            ledger.broken.append(f"{len(gone)} stored events are lost, such as {gone[:10]}")
        kept = {identity(event) for event in (*log.values(), *self._seen.values())}
        for event, at in unstored.items():
            if event not in kept and self._died_unstored(at):
                self.excused["events that went out unstored, and died with the service"] += 1
            elif event not in kept:
                ledger.complain(at, f"never stored: {event[:200]}")
        for receiver in receivers:
            owed = [
                seq
                for seq, event in log.items()
                if receiver.events is not None
                and event["type"] in _DELIVERED
                and event["data"].get("channel_id") != receiver.id
                and identity(event) not in receiver.events
            ]
            if owed:
                ledger.broken.append(f"{receiver.name} lacks {len(owed)} events: {owed[:10]}")

    def check_sight(self, name: str, looks: Sequence[float], shown: Sequence[Span]) -> None:
        """A camera is blind between two looks that are far apart, and while its video is cut."""
        ledger = self._ledger
        gaps = [(a, b) for a, b in pairwise(looks) if b - a > _LEAST_SPELL_S]
        cuts = [
            (fault.began_at, fault.ended_at)
            for fault in ledger.hits()
            if fault.part == "recorder" or (fault.part == name and fault.kind.startswith("stream"))
        ]
        for start, end in merged([*gaps, *cuts]):
            self.unreported_s.append(blind_s := outside_s(start, end, [*shown, *ledger.away]))
            if blind_s > BLIND_LIMIT_S * self._ledger.slack:
                ledger.complain(start, f"{name} was blind for {blind_s:.1f} s unreported")

    def check_shown(self, fault: Fault, shown: Sequence[Span]) -> None:
        """The service told of a fault that lasted. A restart begins its timers anew."""
        ledger, at = self._ledger, fault.began_at
        shown_at = min((start for start, end in shown if end > at), default=math.inf)
        due_at = after_calm(at, fault.shown_within_s * ledger.slack, ledger.away)
        if shown_at < at - _REPORTING_S:
            self.excused["faults that fell under one already shown"] += 1
        elif shown_at <= fault.ended_at:
            self.shown_after_s[fault.kind].append(outside_s(at, max(at, shown_at), ledger.away))
        if due_at < min(shown_at, fault.ended_at):
            limit = f"{fault.shown_within_s:g} s"
            ledger.complain(at, f"'{fault.kind}' at {fault.part} was not told of within {limit}")

    def check_fires(self, name: str, fires: Sequence[Span], opened: Sequence[float]) -> None:
        """`opened` is when each of the camera's stored alerts was confirmed."""
        starts = [-math.inf, *(start for start, _ in fires), math.inf]
        for start, following in pairwise(starts):
            own = [at for at in opened if start <= at < following]
            if own and start == -math.inf:
                self._ledger.complain(own[0], f"{name} alerted without a fire")
            elif len(own) > 1:
                self._ledger.complain(own[1], f"{name} had {len(own)} alerts for one fire")

    def _excuse_for_loss(self, alarm: Alarm, was_hindered: bool) -> str | None:
        """Why an alarm may be missing for good. `Fires` checks that its fire is still told of."""
        at, about = alarm.confirmed_at, (alarm.type, alarm.alert_id)
        seqs = {seq for seq, e in self._seen.items() if (e["type"], e["data"].get("id")) == about}
        if was_hindered and seqs & self._ledger.destroyed:
            return "alarms that were still owed on a destroyed page"
        # An earlier escalation of the same alert says nothing of this one.
        if seqs and alarm.type == "alert.opened":
            return None
        if any(0 <= start - at < _REPORTING_S for start, _ in self._ledger.spans("worker")):
            return "alarms that died with their worker"
        if was_hindered and self._died_unstored(at):
            return "alarms that died unstored with the service"
        return None

    def _died_unstored(self, at: float) -> bool:
        """Whether the service ended before a sound disk had had its time, from then on."""
        ledger = self._ledger
        death = min((d for d in ledger.deaths if d > at - _REPORTING_S), default=math.inf)
        hindered = [*ledger.disk_troubles, *ledger.away]
        return death < after_calm(at, _STORING_S, hindered)
