"""Rates and counts, for `/api/v1/stats` and the `stats` event."""

import threading
import time
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Literal

from plumewatch import __version__
from plumewatch.hub.muting import Muting
from plumewatch.hub.records import Camera, CameraState, Drill, StandingFault
from plumewatch.records import Record
from plumewatch.vision.devices import Device, usable_cores
from plumewatch.worker.messages import CameraCounts, Engine, Mode, Statistics

WINDOW_S = 10.0


class CameraStats(Record):
    id: str
    name: str
    state: CameraState
    muted: Muting | None
    mode: Literal["patrol", "watch"]
    decoder: str | None
    """`software` or `nvdec`, while it is connected."""
    stream_fps: float
    analysed_fps: float
    frames_received: int
    frames_analysed: int
    frames_stale: int
    """Looks that gave way to a newer frame, because the machine was behind."""
    frames_damaged: int
    reconnects: int


class Stats(Record):
    """Rates and means are over the last 10 s. Counts run from the service's start."""

    version: str
    device: Device
    """The one really in use."""
    device_reason: str
    model: str
    workers: int
    uptime_s: float
    problems: list[str]
    """Why `/readyz` fails; empty when all is well."""
    faults: list[StandingFault]
    """The service's own, among them the channels that do not deliver."""
    cores: int
    cores_used: float
    """CPU seconds a second, of the service's processes together."""
    disk_free_bytes: int
    disk_total_bytes: int
    drills: list[Drill]
    last_seq: int
    """The newest stored event. A subscriber has had it before it gets this as an event."""
    batches: int
    frames_batched: int
    mean_batch_size: float | None
    stage_ms: dict[str, float]
    """Mean time of each stage: `inference` for a batch, the others for a look."""
    channels: int
    """With none, alerts reach only the clients that ask for them."""
    alerts_opened: int
    alerts_unresolved: int
    last_alert_delay_ms: float | None
    """From the deciding frame's arrival to the stored event."""
    last_alert_look_ms: float | None
    """From asking for that frame to the stored event."""
    cameras: list[CameraStats]


@dataclass(frozen=True)
class _Period:
    began_at: float
    ended_at: float
    statistics: Statistics
    hub_cpu_s: float


class Meter:
    """Sums the workers' statistics, so that counts outlast any one worker."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._started_at = self._collected_at = time.monotonic()
        self._cpu_s = time.process_time()
        self._recent: deque[_Period] = deque()
        self._modes: dict[str, Mode] = {}
        self._totals: dict[str, Counter[str]] = {}
        self._batches = self._frames_batched = self._alerts_opened = 0
        self._last_delay_ms: float | None = None
        self._last_look_ms: float | None = None

    def add(self, statistics: Statistics) -> None:
        with self._lock:
            before_s, self._cpu_s = self._cpu_s, time.process_time()
            self._recent.append(
                _Period(self._collected_at, time.monotonic(), statistics, self._cpu_s - before_s)
            )
            self._collected_at = self._recent[-1].ended_at
            while self._recent[0].ended_at < self._collected_at - WINDOW_S:
                self._recent.popleft()
            self._modes |= statistics.modes
            self._batches += len(statistics.batch_sizes)
            self._frames_batched += sum(statistics.batch_sizes)
            for camera_id, counts in statistics.cameras.items():
                self._totals.setdefault(camera_id, Counter()).update(vars(counts))

    def add_alert(self, delay_s: float, look_s: float) -> None:
        with self._lock:
            self._alerts_opened += 1
            self._last_delay_ms = round(1000 * delay_s, 1)
            self._last_look_ms = round(1000 * look_s, 1)

    def read(self, engine: Engine, cameras: Sequence[Camera], **facts: Any) -> Stats:
        """`facts` are the fields that are not measured here."""
        with self._lock:
            now = time.monotonic()
            recent = [period for period in self._recent if period.ended_at > now - WINDOW_S]
            counted = {key for period in recent for key in period.statistics.cameras}
            for gone in self._totals.keys() - {camera.id for camera in cameras} - counted:
                del self._totals[gone]
            self._modes = {c.id: self._modes[c.id] for c in cameras if c.id in self._modes}
            sizes = [size for period in recent for size in period.statistics.batch_sizes]
            stages: dict[str, list[float]] = {}
            for period in recent:
                for stage, times_s in period.statistics.stage_times_s.items():
                    stages.setdefault(stage, []).extend(times_s)
            span_s = sum(period.ended_at - period.began_at for period in recent) or WINDOW_S
            cpu_s = sum(period.statistics.cpu_s + period.hub_cpu_s for period in recent)
            return Stats(
                **facts,
                version=__version__,
                cores=usable_cores(),
                cores_used=round(cpu_s / span_s, 3),
                device=engine.device,
                device_reason=engine.reason,
                model=engine.model,
                uptime_s=round(now - self._started_at, 1),
                batches=self._batches,
                frames_batched=self._frames_batched,
                mean_batch_size=round(fmean(sizes), 2) if sizes else None,
                stage_ms={stage: round(1000 * fmean(times), 2) for stage, times in stages.items()},
                alerts_opened=self._alerts_opened,
                last_alert_delay_ms=self._last_delay_ms,
                last_alert_look_ms=self._last_look_ms,
                cameras=[self._camera(camera, recent, span_s) for camera in cameras],
            )

    def _camera(self, camera: Camera, recent: list[_Period], span_s: float) -> CameraStats:
        totals = self._totals.get(camera.id, Counter())
        counts = [period.statistics.cameras.get(camera.id, CameraCounts()) for period in recent]
        mode = self._modes.get(camera.id, Mode()) if camera.state != "paused" else Mode()
        return CameraStats(
            id=camera.id,
            name=camera.name,
            state=camera.state,
            muted=camera.muted,
            mode="watch" if mode.watching and camera.state == "online" else "patrol",
            decoder=mode.decoder,
            stream_fps=round(sum(count.received for count in counts) / span_s, 2),
            analysed_fps=round(sum(count.analysed for count in counts) / span_s, 2),
            frames_received=totals["received"],
            frames_analysed=totals["analysed"],
            frames_stale=totals["stale"],
            frames_damaged=totals["damaged"],
            reconnects=totals["reconnects"],
        )
