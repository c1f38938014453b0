"""The running service, but for its HTTP face. Every method may block."""

import logging
import threading
import time
from contextlib import ExitStack
from functools import partial
from typing import Any, Self

from plumewatch.errors import InputError, UnavailableError
from plumewatch.hub.alerts import Alerts
from plumewatch.hub.archive import Archive
from plumewatch.hub.cameras import Cameras
from plumewatch.hub.clerk import Clerk
from plumewatch.hub.faults import Faults
from plumewatch.hub.feed import Feed
from plumewatch.hub.metrics import Metrics
from plumewatch.hub.settings import Settings
from plumewatch.hub.stats import Meter, Stats
from plumewatch.hub.supervisor import Supervisor
from plumewatch.store.database import open_database
from plumewatch.store.folder import DataFolder
from plumewatch.store.journal import Journal, Transaction
from plumewatch.vision.boxes import Detection
from plumewatch.vision.detector import ModelFile
from plumewatch.watch.incidents import Change
from plumewatch.worker.messages import (
    ClipReport,
    HealthReport,
    Report,
    ScoresReport,
    Statistics,
    WorkerConfig,
)

log = logging.getLogger(__name__)

_TICK_S = 1.0
_CALL_TIMEOUT_S = 20.0


class Hub:
    """Watching starts when it is made, and ends with its `with` block."""

    def __init__(self, settings: Settings, interrupted: threading.Event) -> None:
        """Setting `interrupted` gives up the wait for the first worker."""
        media_dir = settings.media_dir and settings.media_dir.expanduser().absolute()
        if media_dir and not media_dir.is_dir():
            raise InputError(f"--media-dir {media_dir} is not a folder")
        model = ModelFile.read(settings.model)
        config = WorkerConfig(model, settings.device, media_dir, settings.rules, settings.batching)
        with ExitStack() as stack:
            self.folder = DataFolder(settings.data_dir)
            stack.callback(self.folder.close)
            engine = open_database(settings.database_url or self.folder.database_url)
            stack.callback(engine.dispose)
            self._journal = journal = Journal(engine)
            self.feed, self._faults = Feed(journal), Faults(journal)
            self._worker = Supervisor(config, self)
            tell_watch = partial(self._worker.call, "review_alert")
            self.archive = Archive(self.folder)
            stack.callback(self.archive.close)
            self.alerts = Alerts(journal, self.archive, settings.times, tell_watch)
            self.cameras = Cameras(journal, self.alerts, self._faults, self._worker, media_dir)
            self._meter, self.metrics = Meter(model.name), Metrics(self.stats)

            chores = (
                self._check_store,
                self.cameras.follow_muting,
                self.alerts.remind,
                self.alerts.forget_old,
            )
            self._clerk = Clerk(journal, chores)
            stack.callback(self._clerk.stop)
            stack.callback(self._worker.stop)
            self._worker.start(interrupted)
            self._stop = threading.Event()
            ticker = threading.Thread(target=self._send_stats, name="ticker", daemon=True)
            ticker.start()
            stack.callback(ticker.join)
            stack.callback(self._stop.set)
            self._cleanup = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def problems(self) -> list[str]:
        """What keeps the service from doing its job. One camera's fault is not among them."""
        worker = None if self._worker.ready else "the worker is being restarted"
        return [problem for problem in (worker, self._journal.trouble) if problem]

    def stats(self) -> Stats:
        cameras, engine = self.cameras.all(), self._worker.engine
        unresolved, last_seq = self.alerts.unresolved, self._journal.last_seq
        return self._meter.read(engine, cameras, self.problems(), unresolved, last_seq)

    def snapshot(self, camera_id: str) -> bytes:
        jpeg: bytes = self._ask("snapshot", self.cameras.get(camera_id).id)
        return jpeg

    def detect(self, picture: bytes, min_score: float | None) -> list[Detection]:
        detections: list[Detection] = self._ask("detect", picture, min_score)
        return detections

    def on_report(self, report: Report) -> None:
        self._clerk.submit(partial(self._record, report, time.monotonic()))

    def on_statistics(self, statistics: Statistics) -> None:
        self._meter.add(statistics)
        self.metrics.add(statistics)

    def on_worker_ready(self) -> None:
        self.cameras.place_all()
        self._clerk.submit(partial(self._faults.set_service, reason="worker", message=None))

    def on_worker_lost(self, message: str) -> None:
        self._clerk.submit(partial(self._faults.set_service, reason="worker", message=message))

    def _check_store(self, tx: Transaction) -> None:
        self._faults.set_service(tx, "store", self._journal.trouble)

    def _record(self, report: Report, received_at: float, tx: Transaction) -> None:
        if isinstance(report, ClipReport | ScoresReport):
            if self.alerts.is_recent(report.alert_id):
                self.archive.keep(report)
            return
        camera = self.cameras.reporter(report)
        if camera is None:
            return
        if isinstance(report, HealthReport):
            self.cameras.apply(tx, camera, report)
            return
        self.alerts.apply(tx, camera, report.finding, report.snapshot)
        if tx.events and report.finding.change is Change.OPENED:
            frame_at = received_at - report.frame_age_s
            tx.afterwards.append(partial(self._count_alert, report.finding.subject.label, frame_at))

    def _count_alert(self, label: str, frame_at: float) -> None:
        delay_s = time.monotonic() - frame_at
        self._meter.add_alert(delay_s)
        self.metrics.add_alert(label, delay_s)

    def _ask(self, method: str, *arguments: Any) -> Any:
        try:
            return self._worker.call(method, *arguments).result(_CALL_TIMEOUT_S)
        except TimeoutError:
            raise UnavailableError("the worker is too busy to answer") from None

    def _send_stats(self) -> None:
        while not self._stop.wait(_TICK_S - time.monotonic() % _TICK_S):
            try:
                if self.feed.subscribers:
                    self.feed.set_stats(self.stats())
            except Exception:
                log.exception("The stats event failed")
