"""The worker, which watches cameras. It knows nothing of how calls and reports travel."""

import logging
import math
import threading
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace

import cv2

from plumewatch.cameras.faults import Fault
from plumewatch.cameras.probe import ProbeResult, check_login, probe
from plumewatch.cameras.retry import PasswordGate
from plumewatch.cameras.source import Source
from plumewatch.errors import ModelError, PlumewatchError, UnavailableError
from plumewatch.judgement.appearances import Appearance
from plumewatch.judgement.judge import KnownAlert
from plumewatch.judgement.policy import Policy
from plumewatch.vision import cuda
from plumewatch.vision.boxes import Detection, Picture
from plumewatch.vision.changes import ChangeDetector
from plumewatch.vision.detector import Detector, ModelFile
from plumewatch.vision.opinions import LABELS
from plumewatch.vision.stills import verify_best
from plumewatch.vision.uploads import detect_in_upload
from plumewatch.vision.verifier import Verifier
from plumewatch.worker.batcher import Batcher, Job
from plumewatch.worker.camera import LiveCamera
from plumewatch.worker.interface import WorkerCalls
from plumewatch.worker.messages import (
    Assignment,
    Engine,
    LivePicture,
    Report,
    Statistics,
    WorkerConfig,
)
from plumewatch.worker.shared import Shared
from plumewatch.worker.stats import StatsCollector
from plumewatch.worker.verifier_files import VerifierFiles
from plumewatch.worker.verifier_queue import Limits, VerifierQueue

log = logging.getLogger(__name__)

# Generous, since one look may have to decode a minute of 4K from its keyframe.
_LOOK_HUNG_AFTER_S = 60.0
# Each costs as much as a burning camera. Any further ones are shown at their patrol's pace.
_MOST_OPEN_PREVIEWS = 2
_UNVERIFIED = "the verifier cannot be used, so the detector decides alone"


def load_alarm_detector(config: WorkerConfig) -> Detector:
    """The configured detector, unless it could never raise an alarm."""
    detector = Detector(config.model, config.device, config.batching.size, config.cores)
    detector.require_photos()
    if not set(LABELS) & set(detector.info.classes):
        classes = ", ".join(detector.info.classes)
        raise ModelError(f"{config.model.name} finds neither smoke nor fire, only: {classes}")
    if idle := [name for name in detector.info.classes if name not in LABELS]:
        log.warning("Only smoke and fire raise alerts, not the model's %s", ", ".join(idle[:10]))
    return detector


@dataclass(frozen=True)
class VerifierModels:
    """The networks that work beside the detector, as far as they could be loaded."""

    verifier: Verifier | None = None
    changes: ChangeDetector | None = None
    problem: str | None = None
    """Why one is missing, though it was wanted."""


def load_verifier(
    files: VerifierFiles | None, detector: Detector, cores: int = 1
) -> VerifierModels:
    """The verifier, on the detector's device, and the change detector. A failure is only logged."""
    loaded = VerifierModels()
    if files is None:
        return loaded
    failing = _UNVERIFIED
    try:
        loaded = VerifierModels(Verifier(_require(files.verifier), detector.runtime.device, cores))
        failing = "the change detector cannot be used, so thin smoke may be missed"
        return replace(loaded, changes=ChangeDetector(_require(files.changes)))
    except PlumewatchError as error:
        log.warning("%s: %s", failing.capitalize(), error)
        return replace(loaded, problem=f"{failing}: {error}; mend that, and restart")


def _require(file: ModelFile | ModelError) -> ModelFile:
    if isinstance(file, ModelError):
        raise file
    return file


class Worker(WorkerCalls):
    """The cameras of one process, with the detector and the verifier that they share."""

    def __init__(
        self,
        config: WorkerConfig,
        report: Callable[[Report], None],
        run_for_camera: Callable[[str, Callable[[], None]], None],
    ) -> None:
        # Cameras already keep the cores busy side by side.
        cv2.setNumThreads(0)
        detector, self._stats = load_alarm_detector(config), StatsCollector()
        runtime = detector.runtime
        gpus = cuda.count_gpus() if runtime.on_gpu else 0
        self._models = load_verifier(config.verifier, detector)
        verifier, limits = self._models.verifier, Limits.for_cores(config.cores or 1)
        self._verifier_queue = (
            VerifierQueue(verifier, self._stats, limits, on_gpu=runtime.on_gpu)
            if verifier
            else None
        )
        verifier_name = verifier.name if verifier else None
        self.engine = Engine(runtime.device, runtime.reason, detector.name, gpus, verifier_name)
        # Or at a quick patrol each frame would give way to the next before its batch has left.
        deadline_s = min(config.batching.deadline_s, (config.patrol_s or math.inf) / 4)
        self._batcher = Batcher(
            detector, replace(config.batching, deadline_s=deadline_s), self._stats
        )
        budget = threading.Semaphore(config.cores or 1)
        gate, clip_pool = PasswordGate(), ThreadPoolExecutor(1, "clips")
        self._shared = Shared(
            config,
            self._batcher,
            self._stats,
            gate,
            budget,
            clip_pool,
            report,
            run_for_camera,
            self._verifier_queue,
            self._models.changes,
        )
        self._cameras: dict[str, LiveCamera] = {}

    def run(self) -> None:
        """Drive the device. It ends only by raising the device's failure."""
        if self._verifier_queue:
            self._verifier_queue.start()
        self._batcher.run()

    def set_camera(self, assignment: Assignment) -> None:
        self.remove_camera(assignment.camera_id)
        camera = self._cameras[assignment.camera_id] = LiveCamera(assignment, self._shared)
        camera.start()

    def remove_camera(self, camera_id: str) -> None:
        if camera := self._cameras.pop(camera_id, None):
            camera.stop()

    def set_policy(self, camera_id: str, policy: Policy) -> None:
        if camera := self._cameras.get(camera_id):
            camera.set_policy(policy)

    def set_learnt(self, camera_id: str, appearances: Sequence[Appearance]) -> None:
        if camera := self._cameras.get(camera_id):
            camera.set_learnt(appearances)

    def review_alert(self, camera_id: str, alert: KnownAlert) -> None:
        if camera := self._cameras.get(camera_id):
            camera.review(alert)

    def statistics(self) -> Statistics:
        statistics = self._stats.collect()
        statistics.modes = {key: camera.mode for key, camera in self._cameras.items()}
        statistics.statuses = {key: camera.status for key, camera in self._cameras.items()}
        statistics.batch_running_s = self._batcher.running_s
        cause = self._verifier_queue.problem() if self._verifier_queue else None
        statistics.verifier_problem = f"{_UNVERIFIED}: {cause}" if cause else self._models.problem
        if self.engine.gpus and not statistics.batch_sizes:
            self._try_device()
        stuck = [key for key, c in self._cameras.items() if c.check_busy() > _LOOK_HUNG_AFTER_S]
        statistics.stuck_camera = next(iter(stuck), None)
        return statistics

    def _try_device(self) -> None:
        """Run a blank frame. A failed GPU decodes nothing, so no camera's batch would show it."""
        fit = self._batcher.detector.fit(1080, 1920)
        blank = Job(self._batcher.detector.blank(fit), fit, None, lambda _: None)
        self._batcher.submit("device", [blank])

    def snapshot(self, camera_id: str, most_px: int | None, opened: bool) -> LivePicture:
        """The camera's newest analysed frame. One that is `opened` is watched for a moment."""
        cameras = self._cameras.copy()
        if (camera := cameras.pop(camera_id, None)) is None:
            raise UnavailableError("the camera has no live picture now")
        if (
            opened
            and sum(other.preview.is_open for other in cameras.values()) < _MOST_OPEN_PREVIEWS
        ):
            camera.preview.open()
        return camera.preview.picture(most_px)

    def check_login(self, source: Source) -> Fault | None:
        return check_login(source)

    def probe(self, source: Source) -> ProbeResult | Fault:
        return probe(source, self._shared.config.media_dir)

    def detect(self, data: bytes, min_score: float | None) -> list[Detection]:
        """Analyse an encoded picture. Each of its frames takes a turn among the cameras."""
        verifier, queue = self._models.verifier, self._verifier_queue

        def find(picture: Picture) -> list[Detection]:
            fit = self._batcher.detector.fit(picture.shape[0], picture.shape[1])
            result: Future[list[Detection]] = Future()
            job = Job(fit.place(picture), fit, min_score, result.set_result)
            self._batcher.submit(uuid.uuid4().hex, [job])
            return result.result()

        def verify(picture: Picture, found: list[Detection]) -> list[Detection]:
            if verifier is None or queue is None:
                return found
            return verify_best(picture, found, verifier, queue.judge_upload)

        return detect_in_upload(data, find, verify)
