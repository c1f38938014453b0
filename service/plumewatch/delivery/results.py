"""What became of a channel's attempts."""

from datetime import datetime
from typing import Self

from pydantic import Field

from plumewatch.delivery.events import Event
from plumewatch.records import Record


class Result(Record):
    """Of one attempt."""

    time: datetime
    ok: bool
    message: str
    event: str | None = None
    """The event's type, unless it was about keeping the receiver's state up to date."""
    seq: int | None = None

    @classmethod
    def of(cls, time: datetime, event: Event | None, message: str, *, ok: bool = False) -> Self:
        kind, seq = (event.type, event.seq) if event else (None, None)
        return cls(time=time, ok=ok, message=message, event=kind, seq=seq)


class Refusal(Result):
    """An event that the receiver has not taken, with its first refusal."""

    id: str | None = None
    """To send it again. It is also its `webhook-id`."""
    event_time: datetime | None = None
    alert_id: str | None = None
    label: str | None = None
    camera_id: str | None = None
    camera_name: str | None = None
    retrying: bool = False
    """It is still being tried by itself."""


class Parked(Refusal):
    """A refusal as it is stored."""

    text: str | None = Field(default=None, repr=False)
    """The event itself, which the log may not keep as long."""
    outdated: bool = False
    """The receiver has since taken the opposite news, such as the recovery from this fault."""

    @classmethod
    def after(cls, result: Result, event: Event) -> Self:
        about = {name: event.data.get(name) for name in ("label", "camera_id", "camera_name")}
        about |= {"id": event.id, "event_time": event.time, "text": event.text}
        about["alert_id"] = event.thread if event.is_alert else None
        return cls.model_validate(dict(result) | about)

    def followed_by(self, taken: Event) -> Self:
        """Itself, once the receiver has taken another event."""
        if not self.text or taken.is_alert:
            return self
        own = Event.parse(self.text)
        same_matter = (own.thread, own.data.get("reason")) == (
            taken.thread,
            taken.data.get("reason"),
        )
        if (
            same_matter
            and own.type != taken.type
            and datetime.fromisoformat(own.time) <= datetime.fromisoformat(taken.time)
        ):
            return self.model_copy(update={"outdated": True})
        return self
