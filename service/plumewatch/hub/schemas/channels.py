"""A channel as the API shows it."""

from datetime import datetime

from plumewatch.delivery.filters import Filters
from plumewatch.delivery.results import RefusedEvent, Result


class Channel(Filters):
    """A channel and the state of its delivery. Its URLs, password and secret are never shown."""

    id: str
    kind: str
    target: str
    """The scheme and host that it sends to."""
    options: dict[str, str | None]
    """The settings of its kind that are no secret."""
    pending: int
    """How many events it has yet to deliver."""
    failing: bool
    """Whether its last attempt failed, an alarm is being refused, or the log cannot be read."""
    cause: str | None
    """Why it is failing. A failed test does not count."""
    last_result: Result | None
    parked: list[RefusedEvent]
    """The latest events that the receiver has refused, and not taken since."""
    retired: bool
    """Whether it is a relay that was deleted or given another address, but does not go off."""
    created_at: datetime


class MadeChannel(Channel):
    """A channel that has just been added."""

    secret: str | None
    """A webhook's signing secret, if it was made here. It is shown this once."""
