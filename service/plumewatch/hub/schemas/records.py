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
from plumewatch.hub.schemas.derived import Trait, change_model, shown_model
from plumewatch.judgement.policy import Label, Policy
from plumewatch.judgement.zones import Polygon
from plumewatch.records import Certificate, Name, Record, Url
from plumewatch.vision.boxes import Box

Item = TypeVar("Item")


class Page(Record, Generic[Item]):
    """One page of a list."""

    items: list[Item]
    next: str | None
    """The `cursor` of the following page, or `null` on the last."""


class AuditEntry(Record):
    """One change that somebody made."""

    time: datetime
    by: str
    """The name of the token that made the change."""
    action: str
    subject_id: str
    detail: str


class StandingFault(Record):
    """A fault that has not recovered yet."""

    reason: str
    message: str
    since: datetime

    @computed_field  # type: ignore[prop-decorator]
    @property
    def fix(self) -> str | None:
        """What to try first, where the message does not say."""
        return FIXES.get(self.reason)


CameraState = Literal["connecting", "online", "fault", "paused"]
MAX_SNOOZE_S = 30 * 86_400
Snooze = Annotated[float, Field(ge=0, le=MAX_SNOOZE_S, strict=True)]
NodeLabel = Annotated[
    str,
    StringConstraints(
        strip_whitespace=True, max_length=400, pattern=r"^[A-Za-z0-9._/-]+=[A-Za-z0-9._-]+$"
    ),
]


class Connection(Record):
    """How a camera's stream is reached."""

    url: Annotated[Url, Trait.SECRET_URL, Trait.RESTARTS] = Field(repr=False)
    """`rtsp(s)://`, `http(s)://`, or `file://` inside `--media-dir`, perhaps with a login."""
    username: Annotated[str | None, Trait.RESTARTS] = None
    password: Annotated[SecretStr | None, Trait.SECRET, Trait.RESTARTS] = None
    """The password as it is typed into the camera, with no encoding. It is never given back."""
    transport: Annotated[Transport, Trait.RESTARTS] = Transport.TCP
    verify_tls: Annotated[StrictBool, Trait.RESTARTS] = True
    ca_certificate: Annotated[Certificate | None, Trait.LONG, Trait.RESTARTS] = None
    """A self-made certificate to trust, as PEM text: the camera's own, or its authority's."""
    node_label: Annotated[NodeLabel | None, Trait.RESTARTS] = None
    """On Ray, the label of the only nodes that reach the camera, as in `site=north`."""


class CameraSettings(Policy, Connection):
    """All that an admin sets for a camera.

    A field that is declared here is taken by POST and PATCH, shown by GET, audited and stored.
    A new one needs a default, and no migration. Its `Trait`s say what else it is.
    """

    name: Name
    paused: Annotated[StrictBool, Trait.RESTARTS] = False
    schedule: Schedule | None = None


class NewCamera(CameraSettings):
    """A camera to add."""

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

    snooze_s: Snooze = 0
    """How long to mute the camera from now: 30 days at most. 0 ends a snooze."""


class CameraChange(change_model(NewCamera)):  # type: ignore[misc]
    """A change to a camera. Fields that are left out stay; `null` clears an optional one."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"paused": True}]})


class Camera(shown_model(CameraSettings, base=Policy)):  # type: ignore[misc]
    """A camera's settings and its present state."""

    id: str
    node: str | None
    """On Ray, the node that watches the camera."""
    snoozed_until: datetime | None
    muted: Muting | None
    """Why its alerts are only recorded now, if they are."""
    state: CameraState
    """The camera's state, which is `online` once its frames are being analysed."""
    faults: list[StandingFault]
    created_at: datetime


class Summary(NamedTuple):
    """The few facts of a camera that are read every second."""

    id: str
    name: str
    state: CameraState
    muted: Muting | None
    node: str | None


class Probe(Record):
    """What trying a camera's stream found: a fault, or else all the other fields."""

    fault: Fault | None = None
    codec: str | None = None
    width: int | None = None
    height: int | None = None
    fps: float | None = None
    keyframe_gap_s: float | None = None
    """The time between keyframes, or `null` if it is longer than the probe waits."""
    patrol_core_share: float | None = None
    """The share of one core that decoding takes while the camera is quiet, as measured now."""
    watch_core_share: float | None = None
    advice: str | None = None
    """How to mend the fault, or to lower the cost."""
    picture: str | None = None
    """A frame of the stream, as a JPEG in a `data:` URL."""


class SuggestedZone(Record):
    """A place in which alerts keep being judged false or harmless."""

    polygon: Polygon
    """The zone to add to the camera's `exclude`."""
    alert_ids: list[str]
    """The alerts there that were judged false or harmless."""


class NewDrill(Record):
    """A drill to start."""

    sirens: StrictBool = False
    """Whether to switch relays and Home Assistant's sensors too, with an alarm's priority."""
    duration_s: float = Field(default=120, ge=10, le=1800, strict=True)
    """How long it lasts, unless its alert is resolved. Give over 300 to try a second contact."""


class Drill(Record):
    """A drill that is running."""

    camera_id: str
    sirens: bool
    left_s: int
    alert_id: str | None
    """The drill's alert, or `null` until the sample fire has been found."""


AlertState = Literal["open", "acknowledged", "resolved"]
Verdict = Literal["real", "false", "harmless"]
Resolution = Literal["clear", "operator", "camera_changed", "camera_deleted", "drill_over"]
"""Why an alert ended. Only `clear` means that the camera saw nothing more in its place."""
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
"""Which evidence of an alert: that of its latest escalation, if any, or of its opening."""
# A time at the very end of the calendar has none in UTC.
Time = Annotated[
    AwareDatetime, Field(gt=datetime(1000, 1, 1, tzinfo=UTC), lt=datetime(9000, 1, 1, tzinfo=UTC))
]


class Alert(Record):
    """One fire or plume that a camera has seen."""

    id: str
    camera_id: str
    camera_name: str
    """The camera's name when the alert opened."""
    node: str | None
    """On Ray, the node that last reported it."""
    label: Label
    state: AlertState
    score: float
    """The latest score."""
    peak_score: float
    verified: bool
    """Whether the verifier has agreed at any time. An alert without that is as urgent."""
    box: Box
    """`[x1, y1, x2, y2]` in 0..1 of the picture, around all of this fire's flames and smoke."""
    flames: tuple[Box, ...]
    """A box for each of its flames, where they were last seen."""
    drill: bool
    """Whether it is a drill, in which a sample fire was played in this camera's name."""
    sirens: bool
    """Whether it may trip sirens and smoke sensors: false only for a drill without sirens."""
    muted: bool
    """Whether it calls nobody now. A resolved alert that has called people is not muted."""
    announced: bool
    """Whether it has called people at some time."""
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
    """Until when the same thing stays quiet, after a verdict of `false` or `harmless`."""


class TimelineEntry(Record):
    """One thing that happened to an alert, with the alert as it was just after."""

    time: datetime
    what: Happening
    """What happened. `announced` is the first call of an alert that opened muted."""
    by: str | None
    """The token's name, if a person did it."""
    label: Label
    score: float
    muted: bool
    verdict: Verdict | None
    resolution: Resolution | None
    count: int = 1
    """The number of reminders in a row that it stands for, from `time` to `last_time`."""
    last_time: datetime | None = None


class AlertFilter(Record):
    """Which alerts to list."""

    camera_id: str | None = None
    state: AlertState | None = None
    label: Label | None = None
    verdict: Verdict | Literal["none"] | None = None
    drill: bool | None = None
    verified: bool | None = None
    opened_from: Time | None = None
    opened_before: Time | None = None


class AlertChange(Record):
    """A decision on an alert. Fields that are left out stay; `null` withdraws a verdict."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"state": "acknowledged"}]})

    state: AlertState | None = None
    verdict: Verdict | None = None
    """What it really was. `false` and `harmless` also resolve it, unless `state` is given.

    Taking them back within an hour opens it again, unless `state` is `resolved`.
    """


class ScorePoint(Record):
    """The best score of each label in an alert's place, at one look."""

    time: datetime
    smoke: float
    fire: float


HeldBackReason = Literal["verifier", "look_alike"]
LookAlikeState = Literal["offered", "learnt"]


class HeldBackCandidate(Record):
    """Something that the detector would have alerted on."""

    id: str
    camera_id: str
    camera_name: str
    """The camera's name at the time."""
    time: datetime
    label: Label
    score: float
    """The detector's score."""
    box: Box
    probability: float
    """The probability that it is smoke or flame, by the verifier and the detectors together."""
    reason: HeldBackReason
    """Why it was held back: the `verifier` rejected it, or it is a learnt `look_alike`."""


class LookAlike(Record):
    """Something that a false alert took for smoke or flame."""

    id: str
    camera_id: str
    alert_id: str
    """The alert that it came from, which may have been deleted since."""
    label: Label
    box: Box
    state: LookAlikeState
    """Whether it is only `offered`, or is `learnt` and so keeps its thing quiet."""
    outdated: bool
    """Whether another verifier than the one in use saw it, in which case it has no effect."""
    offered_at: datetime
    learnt_at: datetime | None
    learnt_by: str | None


class LookAlikeFilter(Record):
    """Which look-alikes to list."""

    camera_id: str | None = None
    alert_id: str | None = None
    state: LookAlikeState | None = None
