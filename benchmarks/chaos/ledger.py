"""What was done to the service, and when. All times are on the machine's monotonic clock."""

import math
import time
from collections.abc import Iterable
from dataclasses import dataclass, field

Span = tuple[float, float]


@dataclass
class Fault:
    kind: str
    part: str
    """`service`, `worker`, `disk`, `clock`, `recorder`, or a camera's or a channel's name."""
    began_at: float = math.inf
    """When it first took effect. One that never does is not counted."""
    ended_at: float = math.inf
    shown_by: tuple[str, ...] = ()
    """The service's faults of which one must tell of it, if it lasts for `shown_within_s`."""
    shown_within_s: float = math.inf

    @property
    def has_hit(self) -> bool:
        return self.began_at < math.inf

    def hit(self) -> None:
        self.began_at = min(self.began_at, time.monotonic())


@dataclass
class Ledger:
    slack: float = 1.0
    """The factor on each promised deadline. The benchmark has none, and the test has some."""
    began_at: float = field(default_factory=time.monotonic)
    faults: list[Fault] = field(default_factory=list)
    away: list[Span] = field(default_factory=list)
    """While the service was dead, starting or frozen."""
    deaths: list[float] = field(default_factory=list)
    disk_troubles: list[Span] = field(default_factory=list)
    destroyed: set[int] = field(default_factory=set)
    """The seq of each event on a page that was zeroed for good."""
    broken: list[str] = field(default_factory=list)

    @property
    def is_away(self) -> bool:
        return any(end == math.inf for _, end in self.away[-1:])

    def hits(self) -> list[Fault]:
        return [fault for fault in self.faults if fault.has_hit]

    def spans(self, *parts: str) -> list[Span]:
        return [(f.began_at, f.ended_at) for f in self.hits() if f.part in parts]

    def complain(self, at: float, message: str) -> None:
        """Note a broken promise, with the faults of the service's own parts around that time."""
        own = [f for f in self.hits() if f.part in ("service", "worker", "disk", "clock")]
        near = [f.kind for f in own if f.began_at < at + 5 and f.ended_at > at - 5]
        self.broken.append(f"{at - self.began_at:7.1f} s: {message} ({', '.join(near) or 'calm'})")


def merged(spans: Iterable[Span]) -> list[Span]:
    """The same times, as spans that are in order and apart."""
    apart: list[Span] = []
    for start, end in sorted(spans):
        if apart and start <= apart[-1][1]:
            apart[-1] = (apart[-1][0], max(apart[-1][1], end))
        else:
            apart.append((start, end))
    return apart


def outside_s(start: float, end: float, spans: Iterable[Span]) -> float:
    """How much of the time from `start` to `end` lies in none of the spans."""
    return end - start - sum(max(0, min(end, b) - max(start, a)) for a, b in merged(spans))


def after_calm(start: float, calm_s: float, spans: Iterable[Span]) -> float:
    """The first time by which `calm_s` in a row have passed outside the spans."""
    for a, b in merged(spans):
        if b > start and a < start + calm_s:
            start = b
    return start + calm_s
