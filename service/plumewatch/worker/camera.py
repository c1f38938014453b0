"""One live camera: a thread that reads it, and a thread that looks at it and judges."""

import contextlib
import logging
import queue
import threading
import time
import traceback
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial

from av.video.reformatter import VideoReformatter

from plumewatch.assets import DEMO_FOOTAGE
from plumewatch.cameras.behind import BehindCheck
from plumewatch.cameras.decoding import Frame
from plumewatch.cameras.faults import Fault, Reason, StreamError
from plumewatch.cameras.reader import Reader
from plumewatch.cameras.retry import PasswordGate
from plumewatch.cameras.sampler import Sampler
from plumewatch.cameras.streams import Codec, Packet
from plumewatch.judgement.appearances import Appearance
from plumewatch.judgement.episodes import Change, Finding
from plumewatch.judgement.judge import Judge, KnownAlert
from plumewatch.judgement.policy import Policy
from plumewatch.judgement.tamper import TamperKind
from plumewatch.vision.boxes import Detection
from plumewatch.vision.changes import ChangeDetector
from plumewatch.worker.batcher import Batcher, Job
from plumewatch.worker.crops import crop_jpeg
from plumewatch.worker.evidence import Recorder, take_snapshot
from plumewatch.worker.live import LiveView
from plumewatch.worker.looks import Look, pace_of
from plumewatch.worker.messages import (
    AlertReport,
    Assignment,
    HealthReport,
    HeldBackReport,
    Mode,
    Report,
    WorkerConfig,
)
from plumewatch.worker.stats import StatsCollector
from plumewatch.worker.tamper import TamperReporter
from plumewatch.worker.verifier_queue import VerifierQueue

log = logging.getLogger(__name__)

# Times the read deadline, so that a stalled stream is reported as that.
_BLIND_AFTER_GAPS = 1.5
_CONNECTING_S = 5.0
# While a job has waited this much longer than it should, all cameras make patrol looks alone.
_CROWDED_S = 0.5
# A frame that ends a blind spell gets this long to be analysed.
_ON_ITS_WAY_S = 3.0
# A new session cures a stream whose codec has changed. Longer than any usual keyframe gap.
_RECONNECT_AFTER_S = 90.0


@dataclass(frozen=True)
class Shared:
    """What all the cameras of a worker have in common."""

    config: WorkerConfig
    batcher: Batcher
    tally: StatsCollector
    gate: PasswordGate
    watch_budget: threading.Semaphore
    """Turns at decoding for a watch. A patrol needs none, so it goes on under any load."""
    clip_pool: Executor
    report: Callable[[Report], None]
    on_behalf: Callable[[str, Callable[[], None]], None] = lambda _, work: work()
    """Runs a camera's thread, so that a crash in it can be laid at that camera's door."""
    verifier: VerifierQueue | None = None
    changes: ChangeDetector | None = None


@dataclass
class _Connection:
    sampler: Sampler
    start_s: float
    """The camera's time at this connection's 0."""
    analysed_at: float
    decoded_at: float
    waiting_since: float | None = None
    """When the oldest frame was decoded that nothing has been analysed after."""


class Camera:
    """Other threads only post to its inbox; the judging thread owns its state."""

    def __init__(self, assignment: Assignment, shared: Shared) -> None:
        self._assignment, self._shared = assignment, shared
        self._id = assignment.camera_id
        self._inbox: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._stop = threading.Event()
        self._watch = Judge(
            shared.config.rules, assignment.policy, lambda: uuid.uuid4().hex, time.monotonic
        )
        config, on_gpu = shared.config, shared.batcher.detector.runtime.on_gpu
        self._pace = pace_of(assignment.policy.preset, config.patrol_s)
        self._nvdec_pace = pace_of(assignment.policy.preset, config.patrol_s, nvdec=True)
        self._nvdec = on_gpu and config.nvdec
        self._blind_after_s = _BLIND_AFTER_GAPS * self._pace.frame_gap_s
        self._picture = TamperReporter(assignment, shared.report)
        self._recorder = Recorder(
            shared.report, lambda work: shared.clip_pool.submit(shared.on_behalf, self._id, work)
        )
        self._wide_looks = 0
        """Those of several parts that are still being analysed."""
        for alert in assignment.alerts:
            self._watch.restore(alert)
        self._watch.set_learnt(assignment.learnt)
        self.lease, self.open_alerts = assignment.lease, self._watch.open_alerts
        """The alerts that stood after the judging thread's last task, for other threads to read."""
        self._judge_crops = partial(shared.verifier.judge, self._id) if shared.verifier else None
        self._scaler = VideoReformatter()
        self._filling: Sampler | None = None
        """The reader's own reference, which may be a connection ahead of `_connection`."""
        self._connection: _Connection | None = None
        self._look_is_posted = self._has_had_video = False
        self._began_at, self._time_s = time.monotonic(), 0.0
        self.health: HealthReport | None = None
        """The last one that was sent, for other threads to read."""
        self._health_lock = threading.Lock()
        self._busy_since: float | None = None
        self._hopeless: tuple[Sampler, Fault] | None = None
        self._behind = BehindCheck(self._pace.frame_gap_s)
        self.view = LiveView()

        pace, media_dir = self._pace, DEMO_FOOTAGE if assignment.drill else shared.config.media_dir
        reader = Reader(assignment.source, pace, self, self._stop, shared.gate, media_dir)
        if assignment.retries_password:
            shared.gate.forgive(assignment.source.address)
        elif assignment.outline:
            # It has had a usual view, so its password has worked before this worker began.
            shared.gate.vouch(assignment.source.address)
        for name, target in (("judge", self._run), ("read", reader.run)):
            work = partial(shared.on_behalf, self._id, target)
            threading.Thread(target=work, name=f"{name}-{self._id}", daemon=True).start()

    def start(self) -> None:
        """Start the threads that read and judge."""

    @property
    def watching(self) -> bool:
        wanted = self._watch.watching or self.view.is_open
        return bool(wanted and self._pace.watch_s and self._connection)

    @property
    def mode(self) -> Mode:
        connection = self._connection
        return Mode(self.watching, connection.sampler.decoder.name if connection else None)

    @property
    def trouble(self) -> TamperKind | None:
        """The fault of the picture that stands."""
        return self._picture.trouble

    def stop(self) -> None:
        """Returns at once; the reader ends with its next packet or deadline."""
        self._stop.set()
        self._inbox.put(lambda: None)

    def set_policy(self, policy: Policy) -> None:
        self._inbox.put(partial(self._watch.set_policy, policy))

    def set_learnt(self, appearances: Sequence[Appearance]) -> None:
        self._inbox.put(partial(self._watch.set_learnt, appearances))

    def review(self, alert: KnownAlert) -> None:
        self._inbox.put(partial(self._watch.review, alert))

    def check_busy(self) -> float:
        """How long the judging thread has been at one task. A stuck one cannot report itself."""
        since = self._busy_since
        busy_s = 0.0 if since is None else time.monotonic() - since
        if busy_s > self._blind_after_s:
            self._set_health(Fault(Reason.NOT_ANALYSED, "its decoder has not finished a look"))
        return busy_s

    def on_connect(self, codec: Codec) -> None:
        self._filling = Sampler(codec, self._pace, nvdec=self._nvdec)
        self._inbox.put(partial(self._connected, self._filling))

    def on_packet(self, packet: Packet) -> None:
        assert self._filling is not None
        if (hopeless := self._hopeless) and hopeless[0] is self._filling:
            raise StreamError(hopeless[1].reason, hopeless[1].message)
        behind = self._behind
        behind.observe(packet)
        # A new connection drops what has queued up, but it would cut a clip short.
        if behind.fault and behind.wants_reconnect and not self._recorder.is_recording:
            raise StreamError(behind.fault.reason, behind.fault.message)
        self._has_had_video = True
        self._filling.buffer.add(packet)
        self._shared.tally.count(self._id, received=1)
        if self._filling.may_be_due(self.watching):
            self._post_look()

    def on_failure(self, fault: Fault) -> None:
        self._filling = None
        self._shared.tally.count(self._id, reconnects=1)
        self._inbox.put(partial(self._disconnected, fault))

    def _post_look(self) -> None:
        if not self._look_is_posted:
            self._look_is_posted = True
            self._inbox.put(self._look)

    def _run(self) -> None:
        while not self._stop.is_set():
            with contextlib.suppress(queue.Empty):
                self._perform(self._inbox.get(timeout=1.0))
            self._perform(self._recorder.tick)
            self._check_sight()
        self._recorder.tick(last=True)

    def _perform(self, task: Callable[[], None]) -> None:
        self._busy_since = time.monotonic()
        try:
            task()
        except Exception:
            # If this goes on, no frame is analysed, and `_check_sight` reports that.
            trace = self._assignment.source.address.redact(traceback.format_exc())
            log.error("Looking at camera %s failed:\n%s", self._id, trace)
        self.open_alerts, self._busy_since = self._watch.open_alerts, None

    def _connected(self, sampler: Sampler) -> None:
        now = time.monotonic()
        self._connection = _Connection(sampler, max(self._time_s, now - self._began_at), now, now)

    def _disconnected(self, fault: Fault) -> None:
        self._connection = self._hopeless = None
        self._set_health(fault)
        self._recorder.tick(last=True)

    def _look(self) -> None:
        self._look_is_posted = False
        connection, shared = self._connection, self._shared
        # Crops and tiles are never dropped, so the next look waits until they are done.
        if connection is None or self._wide_looks:
            return
        sampler, watching = connection.sampler, self.watching
        sampler.pace = self._nvdec_pace if sampler.decoder.name == "nvdec" else self._pace
        asked_at = time.monotonic()
        calm = shared.batcher.waiting_s < shared.config.batching.deadline_s + _CROWDED_S
        afford = watching and calm and shared.watch_budget.acquire(timeout=self._pace.watch_s)
        began_at, damaged = time.monotonic(), sampler.decoder.damaged
        cpu_ns = time.thread_time_ns()
        try:
            looks = sampler.take(watching, afford=afford)
        finally:
            if afford:
                shared.watch_budget.release()
        stale = looks.skipped
        if looks.frames:
            connection.decoded_at = time.monotonic()
            connection.waiting_since = connection.waiting_since or connection.decoded_at
            shared.tally.took("decode", connection.decoded_at - began_at)
            with shared.tally.timing("scale"):
                made = [
                    Look(f, self._watch, shared.batcher.detector, self._scaler)
                    for f in looks.frames
                ]
            judge = partial(self._judge, connection, asked_at)
            jobs = [job for look in made for job in self._jobs(look, judge, looks.catching_up)]
            self._wide_looks += sum(len(look.parts) > 1 for look in made)
            stale += shared.batcher.submit(self._id, jobs)
        damaged, spent_us = (
            sampler.decoder.damaged - damaged,
            (time.thread_time_ns() - cpu_ns) // 1000,
        )
        shared.tally.count(self._id, stale=stale, damaged=damaged, decoding_us=spent_us)

    def _jobs(self, look: Look, judge: Callable[..., None], catching_up: bool) -> list[Job]:
        by_part: list[list[Detection]] = []

        def done(detections: list[Detection]) -> None:
            by_part.append(detections)
            if len(by_part) == len(look.parts):
                self._inbox.put(partial(judge, look, by_part))

        floor, replaceable = self._watch.rules.track_score, not catching_up and len(look.parts) == 1
        return [Job(part.canvas, part.fit, floor, done, replaceable) for part in look.parts]

    def _judge(
        self, connection: _Connection, asked_at: float, look: Look, by_part: list[list[Detection]]
    ) -> None:
        self._wide_looks -= len(by_part) > 1
        frame, was_watching = look.frame, self._watch.watching
        time_s = connection.start_s + frame.time_s
        with self._shared.tally.timing("judge"):
            detections = look.detections(by_part)
            findings = look.judge(
                self._watch, time_s, detections, self._judge_crops, self._shared.changes
            )
        detections = list(filter(self._watch.filter.passes, detections))
        self._shared.tally.count(self._id, analysed=1)
        connection.analysed_at, connection.waiting_since = time.monotonic(), None
        if connection is self._connection:
            if time_s >= self._time_s:
                self._time_s, bar = time_s, self._watch.rules.suspect_score
                self.view.show(frame, [found for found in detections if found.score > bar])
            self._set_health(self._behind.fault)
        for finding in findings:
            self._report(finding, frame, detections, asked_at)
        for finding in findings:
            if finding.change in (Change.OPENED, Change.ESCALATED):
                self._recorder.begin(finding, connection.sampler, frame)
        self._recorder.observe(connection.sampler, frame, detections, self._watch.alert_boxes)
        keyframe = connection.sampler.buffer.keyframe_before(frame.time_s)
        self._picture.observe(time_s, look.grey, calm=self._watch.is_calm, keyframe=keyframe)
        self._watch.sighted = self._picture.is_sighted
        if (self._watch.watching and not was_watching) or len(by_part) > 1:
            self._post_look()
        self._report_held_back(frame)

    def _report_held_back(self, frame: Frame) -> None:
        if candidates := self._watch.take_held_back():
            picture = frame.picture()
            for held in candidates:
                self._shared.report(HeldBackReport(self._id, held, crop_jpeg(picture, held.box)))

    def _report(
        self, finding: Finding, frame: Frame, detections: list[Detection], asked_at: float
    ) -> None:
        snapshot = None
        if finding.change in (Change.OPENED, Change.ESCALATED):
            try:
                rules, drill = self._watch.rules, self._assignment.drill
                snapshot = take_snapshot(frame, detections, finding.subject, rules, drill=drill)
            except Exception:
                log.exception("Alert %s goes out without its snapshot", finding.alert_id)
        ages_s = (time.monotonic() - since for since in (frame.arrived_at, asked_at))
        self._shared.report(
            AlertReport(self._id, self._assignment.lease, finding, snapshot, *ages_s)
        )

    def _check_sight(self) -> None:
        """Health is the age of the last analysed frame; packets alone prove nothing."""
        connection, since = self._connection, time.monotonic() - self._blind_after_s
        waited_s = time.monotonic() - self._began_at
        if (
            self.health is None
            and waited_s > self._blind_after_s + _CONNECTING_S
            and not self._busy_since
        ):
            # Each step has its deadline, but a slow name look-up has none, and steps add up.
            reason = Reason.STALLED if connection else Reason.UNREACHABLE
            self._set_health(Fault(reason, f"no picture came in {waited_s:.0f} s of connecting"))
        # Opening a silent stream takes one deadline already, and reading it would take another.
        silent = (
            connection and not self._has_had_video and connection.decoded_at < time.monotonic() - 1
        )
        if silent and self.health is None and waited_s > self._pace.frame_gap_s:
            self._set_health(Fault(Reason.STALLED, "it is connected, and sends no video"))
        if connection is None or connection.analysed_at > since:
            return
        newest, waiting_since = connection.sampler.buffer.newest, connection.waiting_since
        if waiting_since and time.monotonic() - waiting_since < _ON_ITS_WAY_S:
            return
        if newest is None:
            fault = Fault(Reason.STALLED, "no keyframe has come yet; shorten the keyframe interval")
        elif newest.arrived_at < since + self._blind_after_s / 2:
            fault = Fault(Reason.STALLED, "its video has stopped")
        elif waiting_since:
            fault = Fault(Reason.NOT_ANALYSED, "its frames are decoded, but not analysed in time")
        else:
            fault = Fault(
                Reason.UNDECODABLE, f"no intact picture came for {self._blind_after_s:g} s"
            )
        self._set_health(fault)
        # Keyframes that do not decode will not start to. Otherwise one may still be on its way.
        futile = (
            fault.reason is Reason.UNDECODABLE and 0 < connection.sampler.buffer.keyframe_gap_s < 5
        )
        if futile or time.monotonic() - connection.decoded_at > max(
            _RECONNECT_AFTER_S, self._blind_after_s
        ):
            self._hopeless = (connection.sampler, fault)

    def _set_health(self, fault: Fault | None) -> None:
        if fault:
            self.view.clear()
        health = HealthReport(self._id, self._assignment.lease, fault)
        with self._health_lock:
            if health != self.health:
                self.health = health
                self._shared.report(health)
