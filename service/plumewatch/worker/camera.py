"""One live camera: a thread that reads it, and a thread that looks at it and judges."""

import logging
import queue
import threading
import time
import traceback
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from av.video.reformatter import VideoReformatter

from plumewatch.cameras.decoding import Frame
from plumewatch.cameras.faults import Fault, Reason, StreamError
from plumewatch.cameras.reader import Reader
from plumewatch.cameras.retry import PasswordGate
from plumewatch.cameras.sampler import WATCH_INTERVAL_S, Sampler
from plumewatch.cameras.streams import Codec, Packet
from plumewatch.vision.boxes import Detection
from plumewatch.vision.drawing import annotate
from plumewatch.vision.pictures import encode_jpeg
from plumewatch.watch.incidents import Change, Finding
from plumewatch.watch.judge import KnownAlert, Watch
from plumewatch.worker.batcher import Batcher, Job
from plumewatch.worker.messages import AlertReport, Assignment, HealthReport, Report, WorkerConfig
from plumewatch.worker.tally import Tally

log = logging.getLogger(__name__)

# Longer than the read deadline, so that a stalled stream is reported as that.
_BLIND_AFTER_S = 12.0
# A frame that ends a blind spell gets this long to be analysed.
_ON_ITS_WAY_S = 3.0
# A new session cures a stream whose codec has changed. Longer than any usual keyframe gap.
_RECONNECT_AFTER_S = 90.0


@dataclass(frozen=True)
class Shared:
    """What all the cameras of a worker have in common."""

    config: WorkerConfig
    batcher: Batcher
    tally: Tally
    gate: PasswordGate
    watch_budget: threading.Semaphore
    """Turns at decoding for a watch. A patrol needs none, so it goes on under any load."""
    report: Callable[[Report], None]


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
        self._watch = Watch(shared.config.rules, lambda: uuid.uuid4().hex)
        for alert in assignment.alerts:
            self._watch.restore(alert)
        self._scaler = VideoReformatter()
        self._filling: Sampler | None = None
        """The reader's own reference, which may be a connection ahead of `_connection`."""
        self._connection: _Connection | None = None
        self._look_is_posted = False
        self._began_at, self._time_s = time.monotonic(), 0.0
        self._health: HealthReport | None = None
        self._health_lock = threading.Lock()
        self._busy_since: float | None = None
        self._hopeless: tuple[Sampler, Fault] | None = None
        self.frame: Frame | None = None
        """The newest analysed frame, while the camera is healthy."""

        reader = Reader(assignment.source, self, self._stop, shared.gate, shared.config.media_dir)
        for name, target in (("judge", self._run), ("read", reader.run)):
            threading.Thread(target=target, name=f"{name}-{self._id}", daemon=True).start()

    @property
    def watching(self) -> bool:
        return self._watch.watching and self._connection is not None

    def stop(self) -> None:
        """Returns at once; the reader ends with its next packet or deadline."""
        self._stop.set()
        self._inbox.put(lambda: None)

    def review(self, alert: KnownAlert) -> None:
        self._inbox.put(partial(self._watch.review, alert, time.monotonic() - self._began_at))

    def check_busy(self) -> float:
        """How long the judging thread has been at one task. A stuck one cannot report itself."""
        since = self._busy_since
        busy_s = 0.0 if since is None else time.monotonic() - since
        if busy_s > _BLIND_AFTER_S:
            self._set_health(Fault(Reason.NOT_ANALYSED, "its decoder has not finished a look"))
        return busy_s

    def on_connect(self, codec: Codec) -> None:
        self._filling = Sampler(codec)
        self._inbox.put(partial(self._connected, self._filling))

    def on_packet(self, packet: Packet) -> None:
        assert self._filling is not None
        if (hopeless := self._hopeless) and hopeless[0] is self._filling:
            raise StreamError(hopeless[1].reason, hopeless[1].message)
        self._filling.buffer.add(packet)
        self._shared.tally.count(self._id, received=1)
        if self._filling.may_be_due(self._watch.watching):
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
            try:
                task = self._inbox.get(timeout=1.0)
                self._busy_since = time.monotonic()
                task()
            except queue.Empty:
                pass
            except Exception:
                # If this goes on, no frame is analysed, and that is reported below.
                trace = self._assignment.source.address.redact(traceback.format_exc())
                log.error("Looking at camera %s failed:\n%s", self._id, trace)
            self._busy_since = None
            self._check_sight()

    def _connected(self, sampler: Sampler) -> None:
        now = time.monotonic()
        self._connection = _Connection(sampler, max(self._time_s, now - self._began_at), now, now)

    def _disconnected(self, fault: Fault) -> None:
        self._connection = self._hopeless = None
        self._set_health(fault)

    def _look(self) -> None:
        self._look_is_posted = False
        connection, shared = self._connection, self._shared
        if connection is None:
            return
        sampler, watching = connection.sampler, self._watch.watching
        afford = watching and shared.watch_budget.acquire(timeout=WATCH_INTERVAL_S)
        began_at, damaged = time.monotonic(), sampler.decoder.damaged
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
            jobs = [self._job(connection, frame, looks.catching_up) for frame in looks.frames]
            stale += shared.batcher.submit(self._id, jobs)
        shared.tally.count(self._id, stale=stale, damaged=sampler.decoder.damaged - damaged)

    def _job(self, connection: _Connection, frame: Frame, catching_up: bool) -> Job:
        fit = self._shared.batcher.detector.fit(*frame.shape)
        with self._shared.tally.timing("scale"):
            canvas = frame.canvas(fit, self._scaler)

        def done(detections: list[Detection]) -> None:
            self._inbox.put(partial(self._judge, connection, frame, detections))

        min_score = self._shared.config.rules.track_score
        return Job(canvas, fit, min_score, done, replaceable=not catching_up)

    def _judge(self, connection: _Connection, frame: Frame, detections: list[Detection]) -> None:
        time_s = connection.start_s + frame.time_s
        was_watching = self._watch.watching
        with self._shared.tally.timing("judge"):
            findings = self._watch.observe(time_s, detections)
        self._shared.tally.count(self._id, analysed=1)
        connection.analysed_at, connection.waiting_since = time.monotonic(), None
        if connection is self._connection:
            if time_s >= self._time_s:
                self._time_s, self.frame = time_s, frame
            self._set_health(None)
        for finding in findings:
            self._report(finding, frame, detections)
        if self._watch.watching and not was_watching:
            self._post_look()

    def _report(self, finding: Finding, frame: Frame, detections: list[Detection]) -> None:
        snapshot = None
        if finding.change in (Change.OPENED, Change.ESCALATED):
            subject = finding.subject
            shown = [d for d in detections if d.score > self._shared.config.rules.suspect_score]
            shown = shown or [Detection(subject.label, subject.score, subject.box)]
            try:
                snapshot = encode_jpeg(annotate(frame.picture(), shown))
            except Exception:
                log.exception("Alert %s goes out without its snapshot", finding.alert_id)
        age_s = time.monotonic() - frame.arrived_at
        self._shared.report(AlertReport(self._id, self._assignment.lease, finding, snapshot, age_s))

    def _check_sight(self) -> None:
        """Health is the age of the last analysed frame; packets alone prove nothing."""
        connection, since = self._connection, time.monotonic() - _BLIND_AFTER_S
        if connection is None or connection.analysed_at > since:
            return
        newest, waiting_since = connection.sampler.buffer.newest, connection.waiting_since
        if waiting_since and time.monotonic() - waiting_since < _ON_ITS_WAY_S:
            return
        if newest is None:
            fault = Fault(Reason.STALLED, "no keyframe has come yet; shorten the keyframe interval")
        elif newest.arrived_at < since + _BLIND_AFTER_S / 2:
            fault = Fault(Reason.STALLED, "its video has stopped")
        elif waiting_since:
            fault = Fault(Reason.NOT_ANALYSED, "its frames are decoded, but not analysed in time")
        else:
            fault = Fault(Reason.UNDECODABLE, f"no intact picture came for {_BLIND_AFTER_S:g} s")
        self._set_health(fault)
        if time.monotonic() - connection.decoded_at > _RECONNECT_AFTER_S:
            self._hopeless = (connection.sampler, fault)

    def _set_health(self, fault: Fault | None) -> None:
        if fault:
            self.frame = None
        health = HealthReport(self._id, self._assignment.lease, fault)
        with self._health_lock:
            if health != self._health:
                self._health = health
                self._shared.report(health)
