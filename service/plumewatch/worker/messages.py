"""All that crosses between the hub and a worker."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Literal, NamedTuple

from plumewatch.cameras.clips import Clip
from plumewatch.cameras.faults import Fault
from plumewatch.cameras.source import Source
from plumewatch.judgement.appearances import Appearance, HeldBack
from plumewatch.judgement.episodes import Finding
from plumewatch.judgement.judge import KnownAlert
from plumewatch.judgement.policy import Policy
from plumewatch.judgement.rules import Rules
from plumewatch.judgement.tamper import TamperKind
from plumewatch.vision.boxes import Detection
from plumewatch.vision.detector import ModelFile
from plumewatch.vision.devices import DEFAULT_BATCH, Device
from plumewatch.worker.verifier_files import VerifierFiles


@dataclass(frozen=True)
class Batching:
    """When a batch leaves: once it is full, or its oldest frame has waited for the deadline."""

    size: int = DEFAULT_BATCH
    deadline_s: float = 0.05


@dataclass(frozen=True)
class WorkerConfig:
    """What a worker is started with."""

    model: ModelFile = field(repr=False)
    device: Device = Device.AUTO
    media_dir: Path | None = None
    rules: Rules = field(default_factory=Rules)
    batching: Batching = field(default_factory=Batching)
    patrol_s: float | None = None
    """The time between looks at a quiet camera, or None for the device's default."""
    nvdec: bool = True
    """Whether to decode on the GPU too, if the detector is there."""
    cores: int | None = None
    """Its share of the machine's cores. None outside the service, where one thread does all."""
    gpu: int = 0
    """The number of its GPU, among those that the service can see."""
    verifier: VerifierFiles | None = None
    """The verifier's files, or None if it is switched off."""


@dataclass(frozen=True)
class Engine:
    """What a worker runs on, once it has loaded its model."""

    device: Device
    reason: str
    model: str = ""
    gpus: int = 0
    """How many GPUs it can see, if it runs on one."""
    verifier: str | None = None
    """The name of the verifier's file, if one was loaded."""


class StreamRole(StrEnum):
    """What one of a camera's streams is for."""

    MAIN = "main"


@dataclass(frozen=True)
class ViewState:
    """One scene that a camera shows, with all that its judgement carries on from."""

    id: str = "main"
    policy: Policy = field(default_factory=Policy)
    alerts: tuple[KnownAlert, ...] = ()
    tamper_memory: bytes | None = field(default=None, repr=False)
    """What the picture check had learnt of the scene, as an earlier worker reported it."""
    tamper: TamperKind | None = None
    """The present picture fault."""
    learnt: tuple[Appearance, ...] = ()
    """The look-alikes that an admin has agreed to keep quiet."""


@dataclass(frozen=True)
class Assignment:
    """A camera to watch. Reports carry its `lease`, so the hub can tell those that are outdated."""

    camera_id: str
    lease: int
    streams: Mapping[StreamRole, Source]
    views: tuple[ViewState, ...] = (ViewState(),)
    """The scenes that it shows. A fixed camera has one."""
    retries_password: bool = False
    """Whether to try the password though it was refused a moment ago, since it is newly given."""
    drill: bool = False
    """Whether its file is one of the samples in the package. Its snapshots then say so."""
    node_label: str | None = None
    """The label that a cluster's node must have to be given it."""


@dataclass(frozen=True)
class LivePicture:
    """A camera's newest analysed frame."""

    jpeg: bytes = field(repr=False)
    detections: tuple[Detection, ...]
    age_s: float


@dataclass(frozen=True)
class HealthReport:
    """Whether a camera's frames are being analysed. If they are not, `fault` says why."""

    camera_id: str
    lease: int
    fault: Fault | None


@dataclass(frozen=True)
class PictureReport:
    """A picture check's fault and memory, sent when the fault changes and now and then."""

    camera_id: str
    lease: int
    tamper: TamperKind | None
    tamper_memory: bytes | None = field(repr=False)


@dataclass(frozen=True)
class Snapshot:
    """A frame as two JPEGs, and the boxes that the second shows."""

    clean: bytes = field(repr=False)
    annotated: bytes = field(repr=False)
    shown: tuple[Detection, ...]


@dataclass(frozen=True)
class AlertReport:
    """A change to an alert, with a snapshot if it opened or escalated."""

    camera_id: str
    lease: int
    finding: Finding
    snapshot: Snapshot | None
    frame_age_s: float
    """The time since the deciding frame came from the camera."""
    look_age_s: float
    """The time since that frame was asked for. A look back asks for one that came a while ago."""


class LookScores(NamedTuple):
    """The best score of each label at an alert's place, in one look."""

    unix_s: float
    smoke: float
    fire: float


@dataclass(frozen=True)
class ScoresReport:
    """The scores at an alert's place. Like a clip it has no lease: evidence is never outdated."""

    alert_id: str
    points: tuple[LookScores, ...]


@dataclass(frozen=True)
class ClipReport:
    """The clip of an alert's opening, or of its escalation."""

    alert_id: str
    escalation: bool
    clip: Clip = field(repr=False)
    whole: bool
    """Whether it is complete. If not, it is the part before the alert, and the whole follows."""


@dataclass(frozen=True)
class HeldBackReport:
    """A candidate that raised no alert. It has no lease, since it changes no state."""

    camera_id: str
    candidate: HeldBack
    jpeg: bytes = field(repr=False)


CameraReport = HealthReport | PictureReport | AlertReport
Report = CameraReport | ScoresReport | ClipReport | HeldBackReport
CallOutcome = Literal["answered", "late", "failed", "over_budget", "unavailable"]
"""How a call to the verifier ended. It is `unavailable` from a failure until a trial passes."""


@dataclass(slots=True)
class CameraCounts:
    """One camera's frames, reconnects and CPU time since the hub last asked."""

    received: int = 0
    analysed: int = 0
    stale: int = 0
    damaged: int = 0
    reconnects: int = 0
    decoding_us: int = 0
    """The CPU time of decoding and scaling, by which placement weighs the camera."""


class Mode(NamedTuple):
    """How a camera is being looked at."""

    watching: bool = False
    """Whether it is watched, and not just patrolled."""
    decoder: str | None = None


class CameraStatus(NamedTuple):
    """What a worker believes of a camera, for the hub to compare with its own state."""

    lease: int
    alerts: tuple[Finding, ...]
    fault: Fault | None
    tamper: TamperKind | None


@dataclass
class Statistics:
    """What happened since the hub last asked."""

    cameras: dict[str, CameraCounts] = field(default_factory=dict)
    batch_sizes: list[int] = field(default_factory=list)
    stage_times_s: dict[str, list[float]] = field(default_factory=dict)
    modes: dict[str, Mode] = field(default_factory=dict)
    """The mode of each camera that the worker has."""
    batch_running_s: float = 0.0
    """How long the present batch has been on the device."""
    cpu_s: float = 0.0
    """The CPU time of all the worker's threads."""
    stuck_camera: str | None = None
    """A camera whose decoder has been at a single look for far too long."""
    verifier_calls: Counter[CallOutcome] = field(default_factory=Counter)
    verifier_crops: int = 0
    verifier_problem: str | None = None
    """What has been wrong with the verifier or the change detector for some time."""
    statuses: dict[str, CameraStatus] = field(default_factory=dict)
