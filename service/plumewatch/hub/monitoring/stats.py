"""Rates and counts, for `/api/v1/stats` and the `stats` event."""

import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

from plumewatch import __version__
from plumewatch.clock import Clock
from plumewatch.fleet.nodes import Node
from plumewatch.hub.cameras.muting import Muting
from plumewatch.hub.schemas.cameras import CameraState, Drill, Summary
from plumewatch.hub.schemas.common import StandingFault
from plumewatch.records import Record
from plumewatch.vision.devices import Device
from plumewatch.worker.messages import CameraCounts, Engine, Mode, Statistics

WINDOW_S = 10.0
CAMERAS_IN_AN_EVENT = 1000
# Statistics come every second, so none that is younger than this is missing.
_LATE_S = 1.5


class CameraStats(Record):
    id: str
    name: str
    state: CameraState
    muted: Muting | None
    node: str | None
    """The node that watches the camera, on Ray."""
    mode: Literal["patrol", "watch"]
    decoder: str | None
    """The decoder in use while the camera is connected: `software` or `nvdec`."""
    stream_fps: float
    analysed_fps: float
    frames_received: int
    frames_analysed: int
    frames_stale: int
    """Looks that gave way to a newer frame, because the machine was behind."""
    frames_damaged: int
    reconnects: int


class Stats(Record):
    """The service's statistics. Rates and means are over 10 s, and counts run from the start."""

    version: str
    device: Device
    """The device that is really in use."""
    device_reason: str
    model: str
    verifier: str | None
    """The verifier's file name; `null` if it is switched off, or could not be loaded."""
    workers: int
    uptime_s: float
    problems: list[str]
    """Why `/readyz` fails; empty when all is well."""
    faults: list[StandingFault]
    """The service's own faults, among them the channels that do not deliver."""
    cores: int
    cores_used: float
    """CPU seconds a second, of the service's processes together."""
    disk_free_bytes: int
    disk_total_bytes: int
    drills: list[Drill]
    last_seq: int
    """The seq of the newest stored event, which a subscriber has had before this message."""
    batches: int
    frames_batched: int
    mean_batch_size: float | None
    stage_ms: dict[str, float]
    """Mean time of each stage: `inference` and `verify` for a batch, the others for a look."""
    channels: int
    """The number of channels. With none, alerts reach only the clients that ask for them."""
    heartbeat: bool
    """Whether a heartbeat is set up. Without one, nobody hears if the whole machine stops."""
    alerts_opened: int
    alerts_unresolved: int
    held_back: int
    """The number of held-back candidates that are kept."""
    look_alikes_offered: int
    look_alikes_learnt: int
    last_alert_delay_ms: float | None
    """The last alert's delay, from the deciding frame's arrival to its event."""
    last_alert_look_ms: float | None
    """The last alert's delay, from asking for that frame to its event."""
    nodes: list[Node]
    camera_count: int
    cameras: list[CameraStats]
    """Each camera's statistics. An event has 1,000 at most, and the next one the next 1,000."""


class _Period(NamedTuple):
    """One worker's statistics, but for its cameras'."""

    began_at: float
    ended_at: float
    cpu_s: float
    batches: int
    frames: int
    stages: dict[str, tuple[float, int]]
    """Each stage's time in all, and how often it ran."""


class _CameraCounter:
    """One camera's counts. Its marks are plain tuples, which the garbage collector skips."""

    __slots__ = ("marks", "mode", "totals")

    def __init__(self, now: float) -> None:
        self.totals, self.mode = CameraCounts(), Mode()
        self.marks = [(now - 1, 0, 0)]
        """Times, with the frames received and analysed until then."""

    def add(self, counts: CameraCounts | None, now: float) -> None:
        totals = self.totals
        if counts:
            totals.received += counts.received
            totals.analysed += counts.analysed
            totals.stale += counts.stale
            totals.damaged += counts.damaged
            totals.reconnects += counts.reconnects
        self.marks.append((now, totals.received, totals.analysed))
        while self.marks[1][0] <= now - WINDOW_S:
            del self.marks[0]

    def rates(self, now: float) -> tuple[float, float]:
        """The frames received and analysed a second. Both fall to 0 once statistics stop."""
        marks = self.marks.copy()
        while len(marks) > 1 and marks[1][0] <= now - WINDOW_S:
            del marks[0]
        first, last = marks[0], marks[-1]
        span_s = max(last[0] - first[0], now - first[0] - _LATE_S, 1.0)
        return round((last[1] - first[1]) / span_s, 2), round((last[2] - first[2]) / span_s, 2)


class Meter:
    """Sums the workers' statistics, so that counts outlast any one worker."""

    def __init__(self, clock: Clock) -> None:
        self._clock, self._lock = clock, threading.Lock()
        self._started_at = self._collected_at = self._clock.monotonic()
        self._cpu_s = time.process_time()
        self._recent: deque[_Period] = deque()
        self._counters: dict[str, _CameraCounter] = {}
        self._batches = self._frames_batched = self._alerts_opened = 0
        self._last_delay_ms: float | None = None
        self._last_look_ms: float | None = None

    def add(self, statistics: Statistics) -> None:
        sizes = statistics.batch_sizes
        stages = {
            name: (sum(times), len(times)) for name, times in statistics.stage_times_s.items()
        }
        with self._lock:
            now, before_s, self._cpu_s = self._clock.monotonic(), self._cpu_s, time.process_time()
            cpu_s = statistics.cpu_s + self._cpu_s - before_s
            period = _Period(self._collected_at, now, cpu_s, len(sizes), sum(sizes), stages)
            self._recent.append(period)
            self._collected_at = now
            while self._recent[0].ended_at < now - WINDOW_S:
                self._recent.popleft()
            self._batches += period.batches
            self._frames_batched += period.frames
            for key in statistics.cameras.keys() | statistics.modes.keys():
                counter = self._counters[key] = self._counters.get(key) or _CameraCounter(now)
                counter.add(statistics.cameras.get(key), now)
                counter.mode = statistics.modes.get(key, counter.mode)

    def add_alert(self, delay_s: float, look_s: float) -> None:
        with self._lock:
            self._alerts_opened += 1
            self._last_delay_ms = round(1000 * delay_s, 1)
            self._last_look_ms = round(1000 * look_s, 1)

    def forget(self, exists: Callable[[str], bool]) -> None:
        """Drop the counts of deleted cameras, and of drills."""
        with self._lock:
            self._counters = {key: kept for key, kept in self._counters.items() if exists(key)}

    def read(self, engine: Engine, cameras: Sequence[Summary], **facts: Any) -> Stats:
        """The statistics now, with `facts` as the fields that are not measured here."""
        with self._lock:
            now, periods = self._clock.monotonic(), list(self._recent)
        recent = [period for period in periods if period.ended_at > now - WINDOW_S]
        span_s = sum(period.ended_at - period.began_at for period in recent) or WINDOW_S
        batches = sum(period.batches for period in recent)
        times_s, runs = defaultdict[str, float](float), Counter[str]()
        for period in recent:
            for stage, (time_s, count) in period.stages.items():
                times_s[stage] += time_s
                runs[stage] += count
        return Stats(
            **facts,
            version=__version__,
            cores_used=round(sum(period.cpu_s for period in recent) / span_s, 3),
            device=engine.device,
            device_reason=engine.reason,
            model=engine.model,
            verifier=engine.verifier,
            uptime_s=round(now - self._started_at, 1),
            batches=self._batches,
            frames_batched=self._frames_batched,
            mean_batch_size=round(sum(p.frames for p in recent) / batches, 2) if batches else None,
            stage_ms={stage: round(1000 * times_s[stage] / n, 2) for stage, n in runs.items() if n},
            alerts_opened=self._alerts_opened,
            last_alert_delay_ms=self._last_delay_ms,
            last_alert_look_ms=self._last_look_ms,
            cameras=[self._camera(camera, now) for camera in cameras],
        )

    def _camera(self, camera: Summary, now: float) -> CameraStats:
        counter = self._counters.get(camera.id) or _CameraCounter(now)
        totals, (stream_fps, analysed_fps) = counter.totals, counter.rates(now)
        mode = counter.mode if camera.state != "paused" else Mode()
        return CameraStats(
            **camera._asdict(),
            mode="watch" if mode.watching and camera.state == "online" else "patrol",
            decoder=mode.decoder,
            stream_fps=stream_fps,
            analysed_fps=analysed_fps,
            frames_received=totals.received,
            frames_analysed=totals.analysed,
            frames_stale=totals.stale,
            frames_damaged=totals.damaged,
            reconnects=totals.reconnects,
        )
