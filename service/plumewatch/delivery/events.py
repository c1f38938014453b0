"""What senders are given, and what they may answer."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from plumewatch.delivery.settings import ChannelSettings, Filters

ALARMS = ("alert.opened", "alert.escalated", "alert.reminder")
TEST = "channel.test"
TIMEOUT_S = 8.0


class Undelivered(Exception):
    """It may work later. The message holds no secret."""


class Refused(Undelivered):
    """The receiver is there, and objects to this event."""


@dataclass(frozen=True)
class Event:
    type: str
    time: str
    data: Mapping[str, Any]
    text: str
    """All of it as JSON, as the WebSocket has it."""
    id: str
    """The same at every attempt, and whether or not it was stored yet."""
    seq: int | None = None

    @classmethod
    def parse(cls, text: str) -> "Event":
        fields = json.loads(text)
        kind, time, data = fields["type"], fields["time"], dict(fields["data"])
        facts = json.dumps([kind, time, data], sort_keys=True)
        event_id = f"evt_{hashlib.sha256(facts.encode()).hexdigest()[:32]}"
        return cls(kind, time, data, text, event_id, fields.get("seq"))

    @property
    def kind(self) -> str:
        """Its type as a filter takes it: a quiet drill goes wherever the real alarm would."""
        return self.type.replace("drill.", "alert.")

    @property
    def is_alert(self) -> bool:
        return self.kind.startswith("alert.")

    @property
    def is_alarm(self) -> bool:
        """Or a quiet drill's stand-in for one."""
        return self.kind in ALARMS

    @property
    def thread(self) -> str:
        """Events of one thread are delivered in order: an alert's, or a camera's faults."""
        data = self.data
        return str(
            data.get("id") or data.get("camera_id") or data.get("channel_id") or data.get("reason")
        )


Peers = Callable[[], Sequence[ChannelSettings]]
"""The settings of all channels that are in use."""


class Site(Protocol):
    """What a sender may ask of the service."""

    def camera_summaries(self) -> Sequence[Mapping[str, Any]]: ...
    def standing_alerts(self) -> Sequence[Mapping[str, Any]]: ...
    def snapshot_jpeg(self, alert_id: str) -> bytes | None: ...
    def link(self, alert_id: str) -> str: ...


class Sender:
    """One kind of channel. Its calls run under a deadline, and raise `Undelivered`."""

    holds_state = False
    """It mirrors how things stand, one call at a time. Any other may send several at once."""
    limit_s = TIMEOUT_S
    """For one attempt as a whole."""
    gap_s = 0.0
    """The pause that its service asks for between messages. An alarm does not wait for it."""
    may_sound = False
    """Its receiver may be a siren that is on."""

    def send(self, event: Event) -> None:
        raise NotImplementedError

    def sync(self) -> None:
        """Bring a receiver that holds a state up to date."""

    def close(self, *, forget: bool) -> None:
        """With `forget`, the channel is gone for good and should leave nothing behind."""


def concerns(filters: Filters, data: Mapping[str, Any]) -> bool:
    """Whether an alert or a fault passes the filters by camera and label."""
    camera_id = data.get("camera_id")
    of_camera = filters.cameras is None or camera_id is None or camera_id in filters.cameras
    return of_camera and ("label" not in data or bool(labels_of(data) & set(filters.labels)))


def labels_of(alert: Mapping[str, Any]) -> set[str]:
    """Smoke that has turned to flame is still news to whoever was told of the smoke."""
    return {alert["label"], *["smoke"] * alert.get("began_as_smoke", False)}


def trips(alert: Mapping[str, Any]) -> bool:
    """Whether an alert may switch a siren or a smoke sensor on."""
    return bool(alert.get("sirens", True) and not alert["muted"])
