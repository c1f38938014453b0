"""Cameras, alerts and faults as clients send and see them."""

from datetime import datetime
from typing import Annotated, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, SecretStr, StrictBool, StringConstraints

from plumewatch.cameras.streams import Transport
from plumewatch.hub.muting import Muting, Schedule
from plumewatch.vision.boxes import Box
from plumewatch.watch.policy import Label, Labels, MinSize, Policy, Polygons, Preset, Sensitivity
from plumewatch.watch.zones import Polygon

AlertState = Literal["open", "acknowledged", "resolved"]
Verdict = Literal["real", "false", "harmless"]
Resolution = Literal["clear", "operator", "camera_deleted"]
Moment = Literal["latest", "opening"]
"""An alert's latest escalation, if it has had one; or its opening."""
CameraState = Literal["connecting", "online", "fault", "paused"]

Name = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=100, pattern=r"^\P{Cc}*$"),
]
Url = Annotated[str, StringConstraints(max_length=1000)]
Snooze = Annotated[float, Field(ge=0, le=30 * 86_400, strict=True)]
Item = TypeVar("Item")


class Record(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        from_attributes=True,
        use_attribute_docstrings=True,
        hide_input_in_errors=True,
    )


class Page(Record, Generic[Item]):
    items: list[Item]
    next: str | None
    """Pass it as `cursor` for the following page."""


class NewCamera(Policy, Record):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "name": "Loading bay",
                    "url": "rtsp://192.0.2.10:554/stream1",
                    "username": "admin",
                    "password": "secret",
                }
            ]
        }
    )

    name: Name
    url: Url = Field(repr=False)
    """`rtsp://`, `rtsps://`, or `file://` inside `--media-dir`. It may hold `user:password@`."""
    username: str | None = None
    password: SecretStr | None = None
    """As it is typed into the camera, with no encoding. It is never given back."""
    transport: Transport = Transport.TCP
    paused: StrictBool = False
    schedule: Schedule | None = None
    snooze_s: Snooze = 0
    """Mute it for this long from now: 30 days at most."""


class CameraChange(Record):
    """Fields that are left out stay as they are. `null` clears username, password or schedule."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"paused": True}]})

    name: Name | None = None
    url: Url | None = Field(default=None, repr=False)
    username: str | None = None
    password: SecretStr | None = None
    transport: Transport | None = None
    paused: StrictBool | None = None
    preset: Preset | None = None
    sensitivity: Sensitivity | None = None
    labels: Labels | None = None
    include: Polygons | None = None
    exclude: Polygons | None = None
    min_size: MinSize | None = None
    schedule: Schedule | None = None
    snooze_s: Snooze | None = None
    """Mute it for this long from now; 0 ends a snooze."""


class StandingFault(Record):
    reason: str
    message: str
    since: datetime


class Camera(Policy, Record):
    id: str
    name: str
    url: str
    """Without its password."""
    username: str | None
    has_password: bool
    transport: Transport
    paused: bool
    schedule: Schedule | None
    snoozed_until: datetime | None
    muted: Muting | None
    """Why its alerts are only recorded now, if they are."""
    state: CameraState
    """`online` once its frames are being analysed."""
    faults: list[StandingFault]
    created_at: datetime


class Alert(Record):
    id: str
    camera_id: str
    camera_name: str
    """As it was when the alert opened."""
    label: Label
    state: AlertState
    score: float
    box: Box
    """`[x1, y1, x2, y2]` in 0..1 of the picture, around all of this fire's flames and smoke."""
    flames: tuple[Box, ...]
    """A box for each of its flames, where they were last seen."""
    muted: bool
    """Its camera is snoozed or outside its schedule, so it should call nobody."""
    verdict: Verdict | None
    resolution: Resolution | None
    opened_at: datetime
    updated_at: datetime
    acknowledged_at: datetime | None
    resolved_at: datetime | None
    dismissed_until: datetime | None
    """After a verdict of `false` or `harmless`, the same thing stays quiet until then."""


class AlertChange(Record):
    """Fields that are left out stay as they are. `null` withdraws a verdict."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"state": "acknowledged"}]})

    state: AlertState | None = None
    verdict: Verdict | None = None
    """`false` and `harmless` also resolve it, unless `state` is given."""


class ScorePoint(Record):
    """The best score of each label in an alert's place, at one look."""

    time: datetime
    smoke: float
    fire: float


class SuggestedZone(Record):
    polygon: Polygon
    """To add to the camera's `exclude`."""
    alert_ids: list[str]
    """The alerts there that were judged false or harmless."""
