"""An event of the log, as channels see it."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

ALARMS = ("alert.opened", "alert.escalated", "alert.reminder")
TEST = "channel.test"
TIMEOUT_S = 8.0
"""The time that a receiver has to take one event."""


@dataclass(frozen=True)
class Event:
    """One event, parsed from the JSON that the WebSocket sends."""

    type: str
    time: str
    data: Mapping[str, Any]
    text: str
    """The whole event as JSON."""
    id: str
    """A hash of its content: the same at every attempt, and before and after it is stored."""
    seq: int | None = None
    """Its number in the log. None if it comes ahead of the stored log."""

    @classmethod
    def parse(cls, text: str) -> Self:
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
        """Whether it is about an alert or a drill."""
        return self.kind.startswith("alert.")

    @property
    def is_alarm(self) -> bool:
        """Whether it calls people to a fire, or is a quiet drill's version of such an event."""
        return self.kind in ALARMS

    @property
    def subject(self) -> str:
        """The alert, camera, channel or fault that it is about, whose events keep their order."""
        data = self.data
        return str(
            data.get("id") or data.get("camera_id") or data.get("channel_id") or data.get("reason")
        )


def labels_of(alert: Mapping[str, Any]) -> set[str]:
    """An alert's labels for a filter. Whoever was told of smoke also hears of its flames."""
    return {alert["label"], *["smoke"] * alert.get("began_as_smoke", False)}


def trips_sirens(alert: Mapping[str, Any]) -> bool:
    """Whether an alert may switch a siren or a smoke sensor on."""
    return bool(alert.get("sirens", True) and not alert["muted"])
