"""Cameras, probes and drills, as clients send and see them."""

from datetime import datetime
from typing import Annotated, Literal, NamedTuple

from pydantic import (
    ConfigDict,
    Field,
    SecretStr,
    StrictBool,
    StringConstraints,
)

from plumewatch.cameras.faults import Fault
from plumewatch.cameras.source import Transport
from plumewatch.hub.cameras.muting import Muting, Schedule
from plumewatch.hub.schemas.common import StandingFault
from plumewatch.hub.schemas.derived import Trait, change_model, shown_model
from plumewatch.judgement.policy import Policy
from plumewatch.judgement.zones import Polygon
from plumewatch.records import Certificate, Name, Record, Url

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
