"""How far a channel's dispatcher has come, and why it fails."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from plumewatch.delivery.events import Event
from plumewatch.delivery.results import Parked, Result

_MOST_PARKED = 20

Cause = Literal["receiver", "refusal", "log", "dispatcher"]


class Failure(NamedTuple):
    """One reason why a channel does not deliver."""

    since_s: float
    """When it began, on the monotonic clock."""
    message: str


@dataclass
class Status:
    """What a dispatcher makes known of itself. Only it writes this, and any thread may read it."""

    cursor: int
    """The seq up to which no event is pending."""
    parked: tuple[Parked, ...] = ()
    pending: int = 0
    settled_seq: int = 0
    """The highest seq that was delivered or parked."""
    last_result: Result | None = None
    has_worked: bool = False
    """Whether anything has succeeded, so that a lack of failures is more than a lack of news."""
    failures: dict[Cause, Failure] = field(default_factory=dict)

    @property
    def failure(self) -> Failure | None:
        """The oldest of the reasons why the channel does not deliver."""
        return min(self.failures.copy().values(), default=None)

    def fail(self, cause: Cause, message: str, since_s: float) -> None:
        """Note a failure. One that goes on keeps the time at which it began."""
        old = self.failures.get(cause)
        self.failures[cause] = Failure(old.since_s if old else since_s, message)

    def recover(self, cause: Cause) -> None:
        self.failures.pop(cause, None)

    def delivered(self, event: Event) -> None:
        """Note that the receiver took an event, which is then no longer parked."""
        self.settled_seq = max(self.settled_seq, event.seq or 0)
        self.parked = tuple(p.followed_by(event) for p in self.parked if p.id != event.id)

    def refused(self, event: Event, refusal: Result) -> None:
        """Park an event, unless it is parked already."""
        self.settled_seq = max(self.settled_seq, event.seq or 0)
        if all(entry.id != event.id for entry in self.parked):
            self.parked = (*self.parked, Parked.of(event, refusal))[-_MOST_PARKED:]
