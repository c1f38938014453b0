"""The outcomes of a channel's attempts, as they are stored and shown."""

from collections.abc import Container
from datetime import datetime
from typing import Self

from pydantic import Field

from plumewatch.delivery.events import Event
from plumewatch.errors import ConflictError
from plumewatch.records import Record


class Result(Record):
    """The outcome of one attempt to reach a channel's receiver."""

    time: datetime
    ok: bool
    message: str
    event: str | None = None
    """The event's type, or `null` if the attempt only kept the receiver's state up to date."""
    seq: int | None = None


class RefusedEvent(Result):
    """An event that the receiver has not taken, with its first refusal."""

    id: str | None = None
    """The id by which to send it again. It is also its `webhook-id`."""
    event_time: datetime | None = None
    alert_id: str | None = None
    label: str | None = None
    camera_id: str | None = None
    camera_name: str | None = None
    retrying: bool = False
    """Whether the channel still retries it unasked."""


class Parked(RefusedEvent):
    """A refusal as it is stored, with what is needed to send its event again."""

    text: str | None = Field(default=None, repr=False)
    """The event as JSON, since the log may not keep it as long."""
    outdated: bool = False
    """Whether the receiver has since taken the opposite news, such as this fault's recovery."""

    @classmethod
    def of(cls, event: Event, refusal: Result) -> Self:
        about = {name: event.data.get(name) for name in ("label", "camera_id", "camera_name")}
        about |= {"id": event.id, "event_time": event.time, "text": event.text}
        about["alert_id"] = event.subject if event.is_alert else None
        return cls.model_validate(dict(refusal) | about)

    def followed_by(self, taken: Event) -> Self:
        """This entry as it is once the receiver has taken another event."""
        if not self.text or taken.is_alert:
            return self
        own = Event.parse(self.text)
        is_opposite = (
            own.subject == taken.subject
            and own.data.get("reason") == taken.data.get("reason")
            and own.type != taken.type
        )
        if is_opposite and datetime.fromisoformat(own.time) <= datetime.fromisoformat(taken.time):
            return self.model_copy(update={"outdated": True})
        return self

    def check_still_true(self, unresolved_ids: Container[str]) -> None:
        """Raise `ConflictError` if its event would now leave the receiver with a wrong state."""
        if self.outdated:
            raise ConflictError("the receiver has had later news of this, so it is not sent")
        is_open = self.alert_id in unresolved_ids
        if self.alert_id and is_open == (self.event in ("alert.resolved", "drill.resolved")):
            state = "open again" if is_open else "over"
            raise ConflictError(f"its alert is {state}, so this would mislead the receiver")
