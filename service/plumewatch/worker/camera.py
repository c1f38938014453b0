"""One live camera: a thread that reads its stream, and a thread that drives its view's pipeline."""

import contextlib
import logging
import queue
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from functools import partial

from plumewatch.assets import DEMO_FOOTAGE
from plumewatch.cameras.reader import Reader
from plumewatch.cameras.sampler import Looks, Sampler
from plumewatch.judgement.appearances import Appearance
from plumewatch.judgement.judge import KnownAlert
from plumewatch.judgement.policy import Policy
from plumewatch.vision.boxes import Detection
from plumewatch.worker.batcher import Job
from plumewatch.worker.looks import Look, pace_of
from plumewatch.worker.messages import Assignment, CameraStatus, HealthReport, Mode, StreamRole
from plumewatch.worker.preview import Preview
from plumewatch.worker.shared import Shared
from plumewatch.worker.stream import LiveStream, OpenStream
from plumewatch.worker.view import LiveView

log = logging.getLogger(__name__)

# While a job has waited this much longer than it should, all cameras make patrol looks alone.
_CROWDED_S = 0.5
_CHECK_INTERVAL_S = 1.0


class LiveCamera:
    """Joins a stream to a view. Its judging thread owns its state; other threads post to it."""

    def __init__(self, assignment: Assignment, shared: Shared) -> None:
        self._assignment, self._shared, self._id = assignment, shared, assignment.camera_id
        self._now, self._source = shared.clock.monotonic, assignment.streams[StreamRole.MAIN]
        (state,), config = assignment.views, shared.config
        self._pace = pace_of(state.policy.preset, config.patrol_s)
        self._nvdec_pace = pace_of(state.policy.preset, config.patrol_s, nvdec=True)
        nvdec = config.nvdec and shared.batcher.detector.runtime.on_gpu
        self.stream = LiveStream(self, self._pace, shared.clock, nvdec=nvdec)
        self._view = LiveView(assignment, state, shared)
        self._judge = self._view.pipeline.judge
        self.preview = Preview(shared.clock)
        self._inbox: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._stop = threading.Event()
        self._look_is_posted = False
        self._wide_looks = 0
        """How many looks of several parts are still being analysed."""
        self._busy_since: float | None = None
        self._open_alerts = self._judge.open_alerts
        """The open alerts after the judging thread's last task, for other threads to read."""
        self._health: HealthReport | None = None
        """The last report of health that was sent."""
        self._health_lock = threading.Lock()

    def start(self) -> None:
        """Start the threads that read and judge."""
        assignment, shared = self._assignment, self._shared
        if assignment.retries_password:
            shared.gate.forgive(self._source.address)
        elif any(state.tamper_memory for state in assignment.views):
            # It has been seen through, so its password has worked before this worker began.
            shared.gate.vouch(self._source.address)
        media_dir = DEMO_FOOTAGE if assignment.drill else shared.config.media_dir
        reader = Reader(self._source, self._pace, self.stream, self._stop, shared.gate, media_dir)
        for name, target in (("judge", self._run), ("read", reader.run)):
            work = partial(shared.run_for_camera, self._id, target)
            threading.Thread(target=work, name=f"{name}-{self._id}", daemon=True).start()

    def stop(self) -> None:
        """Ask both threads to end. The reader does with its next packet or deadline."""
        self._stop.set()
        self.post(lambda: None)

    @property
    def watching(self) -> bool:
        """Whether it is looked at several times a second, and not just patrolled."""
        wanted = self._judge.watching or self.preview.is_open
        return bool(wanted and self._pace.watch_s and self.stream.connection)

    @property
    def mode(self) -> Mode:
        connection = self.stream.connection
        return Mode(self.watching, connection.sampler.decoder.name if connection else None)

    @property
    def status(self) -> CameraStatus:
        """The alerts and faults that the hub should know of."""
        fault = self._health.fault if self._health else None
        picture_fault = self._view.pipeline.picture_check.fault
        return CameraStatus(self._assignment.lease, self._open_alerts, fault, picture_fault)

    @property
    def is_recording(self) -> bool:
        return self._view.recorder.is_recording

    def set_policy(self, policy: Policy) -> None:
        self.post(partial(self._judge.set_policy, policy))

    def set_learnt(self, appearances: Sequence[Appearance]) -> None:
        self.post(partial(self._judge.set_learnt, appearances))

    def review(self, alert: KnownAlert) -> None:
        self.post(lambda: self._view.pipeline.review(alert, self._now()))

    def check_busy(self) -> float:
        """How long the judging thread has been at one task. A stuck one cannot report itself."""
        if (since := self._busy_since) is None:
            return 0.0
        self.stream.health.on_busy(busy_s := self._now() - since)
        self._report_health()
        return busy_s

    def post(self, task: Callable[[], None]) -> None:
        """Have the judging thread run a task."""
        self._inbox.put(task)

    def on_video(self, sampler: Sampler) -> None:
        self._shared.stats.count(self._id, received=1)
        if sampler.may_be_due(self.watching):
            self._post_look()

    def on_lost(self) -> None:
        self._shared.stats.count(self._id, reconnects=1)
        self.post(partial(self._view.recorder.tick, last=True))

    def step(self, timeout_s: float = 0.0) -> bool:
        """Run the next task if one comes in time, then the periodic ones. True if more wait."""
        with contextlib.suppress(queue.Empty):
            self._perform(self._inbox.get(timeout=timeout_s))
        self._perform(self._view.recorder.tick)
        self.stream.check()
        self._report_health()
        return not self._inbox.empty()

    def _run(self) -> None:
        while not self._stop.is_set():
            self.step(_CHECK_INTERVAL_S)
        self._view.recorder.tick(last=True)

    def _perform(self, task: Callable[[], None]) -> None:
        self._busy_since = self._now()
        try:
            task()
        except Exception:
            # If this goes on, no frame is analysed, and the stream's health says so.
            trace = self._source.address.redact(traceback.format_exc())
            log.error("Looking at camera %s failed:\n%s", self._id, trace)
        self._open_alerts, self._busy_since = self._judge.open_alerts, None

    def _post_look(self) -> None:
        if not self._look_is_posted:
            self._look_is_posted = True
            self.post(self._look)

    def _look(self) -> None:
        """Decode the frames that are due, and hand their canvases to the batcher."""
        self._look_is_posted = False
        connection, shared = self.stream.connection, self._shared
        # Crops and tiles are never dropped, so the next look waits until they are done.
        if connection is None or self._wide_looks:
            return
        sampler, asked_at = connection.sampler, self._now()
        damaged, cpu_ns = sampler.decoder.damaged, time.thread_time_ns()
        taken = self._decode(sampler)
        stale = taken.skipped
        if looks := self._view.pipeline.prepare(taken.frames, sampler):
            conclude = partial(self._conclude, connection, asked_at)
            jobs = [job for look in looks for job in self._jobs(look, conclude, taken.catching_up)]
            self._wide_looks += sum(len(look.canvases) > 1 for look in looks)
            stale += shared.batcher.submit(self._id, jobs)
        damaged = sampler.decoder.damaged - damaged
        spent_us = (time.thread_time_ns() - cpu_ns) // 1000
        shared.stats.count(self._id, stale=stale, damaged=damaged, decoding_us=spent_us)

    def _decode(self, sampler: Sampler) -> Looks:
        shared, watching = self._shared, self.watching
        sampler.pace = self._nvdec_pace if sampler.decoder.name == "nvdec" else self._pace
        calm = shared.batcher.waiting_s < shared.config.batching.deadline_s + _CROWDED_S
        afford = watching and calm and shared.watch_budget.acquire(timeout=self._pace.watch_s)
        began_at = time.monotonic()
        try:
            taken = sampler.take(watching, afford=afford)
        finally:
            if afford:
                shared.watch_budget.release()
        if taken.frames:
            shared.stats.took("decode", time.monotonic() - began_at)
            self.stream.health.on_decoded(self._now())
        return taken

    def _jobs(self, look: Look, conclude: Callable[..., None], catching_up: bool) -> list[Job]:
        by_part: list[list[Detection]] = []

        def done(detections: list[Detection]) -> None:
            by_part.append(detections)
            if len(by_part) == len(look.canvases):
                self.post(partial(conclude, look, by_part))

        floor = self._judge.rules.track_score
        replaceable = not catching_up and len(look.canvases) == 1
        return [Job(canvas, look.fit, floor, done, replaceable) for canvas in look.canvases]

    def _conclude(
        self, connection: OpenStream, asked_at: float, look: Look, by_part: list[list[Detection]]
    ) -> None:
        """Judge a look that the batcher has analysed, and report what it came to."""
        judge, was_watching, is_wide = self._judge, self._judge.watching, len(by_part) > 1
        self._wide_looks -= is_wide
        moment = self._view.pipeline.conclude(look, by_part, self._now(), connection.start_s)
        self._shared.stats.count(self._id, analysed=1)
        if self.stream.note_analysed(connection, moment.frame_s):
            strong = (d for d in moment.detections if d.score > judge.rules.suspect_score)
            self.preview.show(look.frame, list(filter(judge.filter.passes, strong)))
        self._report_health()
        self._view.report(moment, look.frame, connection.sampler, asked_at)
        if is_wide or (judge.watching and not was_watching):
            self._post_look()

    def _report_health(self) -> None:
        """Tell the hub of the stream's health, if that has changed."""
        with self._health_lock:
            if not self.stream.health.is_known:
                return
            health = HealthReport(self._id, self._assignment.lease, self.stream.health.fault)
            if health.fault:
                self.preview.clear()
            if health != self._health:
                self._health = health
                self._shared.report(health)
