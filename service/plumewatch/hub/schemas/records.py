"""Cameras, alerts and faults as clients send and see them."""

from datetime import UTC, datetime
from typing import Annotated, Generic, Literal, NamedTuple, TypeVar

from pydantic import (
    AwareDatetime,
    ConfigDict,
    Field,
    SecretStr,
    StrictBool,
    StringConstraints,
    computed_field,
)

from plumewatch.cameras.faults import FIXES, Fault
from plumewatch.cameras.source import Transport
from plumewatch.hub.cameras.muting import Muting, Schedule
from plumewatch.judgement.policy import (
    Label,
    Labels,
    MinSize,
    Policy,
    Polygons,
    Preset,
    Sensitivity,
)
from plumewatch.judgement.zones import Polygon
from plumewatch.records import Certificate, Name, Record, Url
from plumewatch.vision.boxes import Box

AlertState = Literal["open", "acknowledged", "resolved"]
Verdict = Literal["real", "false", "harmless"]
Resolution = Literal["clear", "operator", "camera_changed", "camera_deleted", "drill_over"]
"""Only `clear` means that the camera looked at the fire's place, and saw nothing more."""
Happening = Literal[
    "opened",
    "announced",
    "escalated",
    "reminded",
    "acknowledged",
    "unacknowledged",
    "muted",
    "unmuted",
    "judged",
    "camera_changed",
    "resolved",
    "reopened",
]
Moment = Literal["latest", "opening"]
"""An alert's latest escalation, if it has had one; or its opening."""
CameraState = Literal["connecting", "online", "fault", "paused"]
HeldBackReason = Literal["verifier", "look_alike"]
LookAlikeState = Literal["offered", "learnt"]

MAX_SNOOZE_S = 30 * 86_400
Snooze = Annotated[float, Field(ge=0, le=MAX_SNOOZE_S, strict=True)]
# A time at the very end of the calendar has none in UTC.
Time = Annotated[
    AwareDatetime, Field(gt=datetime(1000, 1, 1, tzinfo=UTC), lt=datetime(9000, 1, 1, tzinfo=UTC))
]
NodeLabel = Annotated[
    str,
    StringConstraints(
        strip_whitespace=True, max_length=400, pattern=r"^[A-Za-z0-9._/-]+=[A-Za-z0-9._-]+$"
    ),
]
Item = TypeVar("Item")


class Page(Record, Generic[Item]):
    items: list[Item]
    next: str | None
    """Pass it as `cursor` for the following page."""


class Connection(Record):
    url: Url = Field(repr=False)
    """`rtsp(s)://`, `http(s)://`, or `file://` inside `--media-dir`, perhaps with a login."""
    username: str | None = None
    password: SecretStr | None = None
    """As it is typed into the camera, with no encoding. It is never given back."""
    transport: Transport = Transport.TCP
    verify_tls: StrictBool = True
    ca_certificate: Certificate | None = None
    """For a camera with a certificate of its own making: that, or its authority's, as PEM text."""
    node_label: NodeLabel | None = None
    """On Ray, only nodes with this label reach it, as in `site=north`."""


class Probe(Record):
    """A fault, or else all the rest."""

    fault: Fault | None = None
    codec: str | None = None
    width: int | None = None
    height: int | None = None
    fps: float | None = None
    keyframe_gap_s: float | None = None
    """`null` if it is longer than the probe waits."""
    patrol_core_share: float | None = None
    """The share of one core that decoding takes while the camera is quiet, as measured now."""
    watch_core_share: float | None = None
    advice: str | None = None
    """How to mend the fault, or to lower the cost."""
    picture: str | None = None
    """A JPEG, as a `data:` URL."""


class AuditEntry(Record):
    time: datetime
    by: str
    """The name of the token."""
    action: str
    subject_id: str
    detail: str


class NewCamera(Policy, Connection):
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
    paused: StrictBool = False
    schedule: Schedule | None = None
    snooze_s: Snooze = 0
    """Mute it for this long from now: 30 days at most."""


class CameraChange(Record):
    """Fields that are left out stay as they are. `null` clears those that may be absent."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"paused": True}]})

    name: Name | None = None
    url: Url | None = Field(default=None, repr=False)
    username: str | None = None
    password: SecretStr | None = None
    transport: Transport | None = None
    verify_tls: StrictBool | None = None
    ca_certificate: Certificate | None = None
    node_label: NodeLabel | None = None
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

    @computed_field  # type: ignore[prop-decorator]
    @property
    def fix(self) -> str | None:
        """What to try first, where the message does not say."""
        return FIXES.get(self.reason)


class Summary(NamedTuple):
    id: str
    name: str
    state: CameraState
    muted: Muting | None
    node: str | None


class Camera(Policy, Record):
    id: str
    name: str
    url: str
    """Without its password. Only an admin gets its path and query, which may be a key."""
    username: str | None
    has_password: bool
    transport: Transport
    verify_tls: bool
    ca_certificate: str | None
    node_label: str | None
    node: str | None
    """On Ray, the node that watches it."""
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
    node: str | None
    """On Ray, the node that last reported it."""
    label: Label
    state: AlertState
    score: float
    """The latest."""
    peak_score: float
    verified: bool
    """The verifier has agreed, at the opening or since. An alert without that is as urgent."""
    box: Box
    """`[x1, y1, x2, y2]` in 0..1 of the picture, around all of this fire's flames and smoke."""
    flames: tuple[Box, ...]
    """A box for each of its flames, where they were last seen."""
    drill: bool
    """Nothing burns: a sample fire was played in this camera's name."""
    sirens: bool
    """It may trip sirens and smoke sensors. False only for a drill that did not ask for that."""
    muted: bool
    """It calls nobody now. A resolved alert that has called people is not muted."""
    announced: bool
    """It has called people at some time."""
    reminders: int
    began_as_smoke: bool
    verdict: Verdict | None
    resolution: Resolution | None
    opened_at: datetime
    updated_at: datetime
    acknowledged_at: datetime | None
    """The latest acknowledgement, which stays when the alert calls again; see `state`."""
    acknowledged_by: str | None
    changed_by: str | None
    """The token that last changed its state or verdict."""
    resolved_at: datetime | None
    dismissed_until: datetime | None
    """After a verdict of `false` or `harmless`, the same thing stays quiet until then."""


class TimelineEntry(Record):
    """One thing that happened to an alert, with the alert as it was just after."""

    time: datetime
    what: Happening
    """`announced` is the first call of an alert that opened muted."""
    by: str | None
    """The token's name, if a person did it."""
    label: Label
    score: float
    muted: bool
    verdict: Verdict | None
    resolution: Resolution | None
    count: int = 1
    """Reminders in a row are one entry, from `time` to `last_time`."""
    last_time: datetime | None = None


class AlertFilter(Record):
    camera_id: str | None = None
    state: AlertState | None = None
    label: Label | None = None
    verdict: Verdict | Literal["none"] | None = None
    drill: bool | None = None
    verified: bool | None = None
    opened_from: Time | None = None
    opened_before: Time | None = None


class NewDrill(Record):
    sirens: StrictBool = False
    """Also switch relays and Home Assistant's sensors, and send with an alarm's priority."""
    duration_s: float = Field(default=120, ge=10, le=1800, strict=True)
    """It ends sooner if its alert is resolved. Give over 300 to try a second contact."""


class Drill(Record):
    camera_id: str
    sirens: bool
    left_s: int
    alert_id: str | None
    """`null` until the sample fire has been found."""


class AlertChange(Record):
    """Fields that are left out stay as they are. `null` withdraws a verdict."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"state": "acknowledged"}]})

    state: AlertState | None = None
    verdict: Verdict | None = None
    """`false` and `harmless` also resolve it, unless `state` is given.

    Taking them back within an hour opens it again, unless `state` is `resolved`.
    """


class ScorePoint(Record):
    """The best score of each label in an alert's place, at one look."""

    time: datetime
    smoke: float
    fire: float


class HeldBackCandidate(Record):
    """Something that the detector would have alerted on."""

    id: str
    camera_id: str
    camera_name: str
    """As it was at the time."""
    time: datetime
    label: Label
    score: float
    """The detector's."""
    box: Box
    probability: float
    """That it is smoke or flame, by the verifier and the detectors together."""
    reason: HeldBackReason
    """The `verifier` rejected it, or the camera has learnt it as a `look_alike`."""


class LookAlike(Record):
    """Something that a false alert took for smoke or flame."""

    id: str
    camera_id: str
    alert_id: str
    """The alert that it came from, which may have been deleted since."""
    label: Label
    box: Box
    state: LookAlikeState
    """Only one that is `learnt` keeps anything quiet."""
    outdated: bool
    """The verifier that saw it is not the one in use, so it has no effect."""
    offered_at: datetime
    learnt_at: datetime | None
    learnt_by: str | None


class LookAlikeFilter(Record):
    camera_id: str | None = None
    alert_id: str | None = None
    state: LookAlikeState | None = None


class SuggestedZone(Record):
    polygon: Polygon
    """To add to the camera's `exclude`."""
    alert_ids: list[str]
    """The alerts there that were judged false or harmless."""
