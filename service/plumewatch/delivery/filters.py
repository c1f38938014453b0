"""Which events a channel gets."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field

from plumewatch.delivery.events import Event, labels_of
from plumewatch.records import Name, Record

EventType = Literal[
    "alert.opened",
    "alert.updated",
    "alert.escalated",
    "alert.reminder",
    "alert.resolved",
    "camera.fault",
    "camera.recovered",
    "camera.muted",
    "camera.unmuted",
    "service.fault",
    "service.recovered",
    "scene.scanned",
    "scene.failed",
]
DEFAULT_EVENTS: tuple[EventType, ...] = (
    "alert.opened",
    "alert.escalated",
    "alert.reminder",
    "alert.resolved",
    "camera.fault",
    "camera.recovered",
    "service.fault",
    "service.recovered",
)
LABELS: tuple[Literal["smoke", "fire"], ...] = ("smoke", "fire")


class Filters(Record):
    """A channel's name, and its choice of events."""

    name: Name
    cameras: Annotated[tuple[Name, ...], Field(min_length=1, max_length=1000)] | None = None
    """The ids of its cameras, or `null` for all. The service's own faults always pass."""
    labels: tuple[Literal["smoke", "fire"], ...] = Field(LABELS, min_length=1, max_length=2)
    """The labels of its alerts. An alert that began as smoke still counts as smoke."""
    events: Annotated[tuple[EventType, ...], Field(min_length=1, max_length=13)] = DEFAULT_EVENTS
    """The types of event that it gets.

    With `alert.reminder` alone it is a second contact, who hears of what nobody acknowledged.
    Each `alert.*` brings its `drill.*`, and `camera.fault` brings `camera.muted` and `.unmuted`.
    """

    def accepts(self, event: Event) -> bool:
        """Whether the channel gets this event."""
        data = event.data
        # Whoever was told of a fire hears of its end, though its camera has been muted since.
        is_muted = data.get("muted") and event.kind != "alert.resolved"
        if is_muted or not data.get("announced", True):
            return False
        # A camera that is muted calls nobody, just as one with a fault.
        is_muting = event.type in ("camera.muted", "camera.unmuted")
        is_chosen = event.kind in self.events or (is_muting and "camera.fault" in self.events)
        return is_chosen and self.covers(data)

    def covers(self, data: Mapping[str, Any]) -> bool:
        """Whether an alert or a fault has one of the channel's cameras and labels."""
        camera_id = data.get("camera_id")
        of_camera = self.cameras is None or camera_id is None or camera_id in self.cameras
        return of_camera and ("label" not in data or not labels_of(data).isdisjoint(self.labels))
