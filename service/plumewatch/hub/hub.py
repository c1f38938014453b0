"""The running service, but for its HTTP face. Every method may block."""

import base64
import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from dataclasses import asdict
from functools import partial
from typing import Any, Self

from plumewatch.cameras.faults import FIXES, Fault
from plumewatch.errors import InputError, UnavailableError
from plumewatch.fleet.backend import MakeWorkers, Workers
from plumewatch.fleet.local import Fleet
from plumewatch.hub.alerts.archive import Archive
from plumewatch.hub.alerts.held_back import HeldBackArchive
from plumewatch.hub.alerts.lifecycle import Alerts
from plumewatch.hub.alerts.look_alikes import LookAlikes
from plumewatch.hub.auth.sessions import Sessions
from plumewatch.hub.auth.tokens import Caller, Tokens
from plumewatch.hub.cameras.drills import Drills
from plumewatch.hub.cameras.importing import Imported, import_cameras
from plumewatch.hub.cameras.registry import Cameras
from plumewatch.hub.cameras.rows import source_of
from plumewatch.hub.cameras.signatures import SceneSignatures
from plumewatch.hub.channels import Channels
from plumewatch.hub.faults.downtime import Downtime
from plumewatch.hub.faults.registry import Faults
from plumewatch.hub.monitoring.health import Disk, WallClock, try_writing
from plumewatch.hub.monitoring.heartbeat import Heartbeat
from plumewatch.hub.monitoring.metrics import Metrics
from plumewatch.hub.monitoring.queued_logs import queued_logs
from plumewatch.hub.monitoring.stats import CAMERAS_IN_AN_EVENT, Meter, Stats
from plumewatch.hub.nodes import Nodes
from plumewatch.hub.periodic import repeating
from plumewatch.hub.reconciling import Reconciler
from plumewatch.hub.reports import ReportHandler
from plumewatch.hub.retention import Pruner
from plumewatch.hub.scenes import Scenes
from plumewatch.hub.schemas.records import Alert, AlertChange, AuditEntry, Connection, Page, Probe
from plumewatch.hub.settings import Settings
from plumewatch.hub.storage import open_storage
from plumewatch.hub.writer import Writer
from plumewatch.judgement.appearances import Appearance
from plumewatch.judgement.judge import KnownAlert
from plumewatch.judgement.policy import Preset
from plumewatch.store.damage import DAMAGED, naming_damage
from plumewatch.store.event_log import EventLog
from plumewatch.store.journal import Transaction
from plumewatch.store.pages import read_page
from plumewatch.store.tables import AuditRow
from plumewatch.vision.boxes import Detection
from plumewatch.vision.detector import ModelFile
from plumewatch.worker.looks import pace_of
from plumewatch.worker.messages import (
    LivePicture,
    WorkerConfig,
)
from plumewatch.worker.verifier_files import VerifierFiles

log = logging.getLogger(__name__)

_STATS_INTERVAL_S = 1.0
_PRUNE_INTERVAL_S = 60.0
_CHECK_INTERVAL_S = 3600.0
# An alarm's commit waits this long for its picture, so that a crash does not part the two.
_SNAPSHOT_WAIT_S = 0.2
# Longer than the database keeps the session of a standby whose folder hangs as well.
_YIELD_AFTER_S = 12.0
_LAST_COMMIT_S = 1.5
_CALL_TIMEOUT_S = 20.0
_PROBE_TIMEOUT_S = 50.0
_PROBES_AT_ONCE = 2
_UNSTORED_LOGGED = 1000


class Hub:
    """Watching starts when it is made, and ends with its `with` block."""

    def __init__(
        self,
        settings: Settings,
        url: str,
        interrupted: threading.Event,
        make_workers: MakeWorkers | None = None,
        on_standby: Callable[[], object] = lambda: None,
    ) -> None:
        """Links start with `url`. Setting `interrupted` gives up the wait for the database's lock,
        or for the first worker. Without `make_workers`, the workers are its own children.
        """
        media_dir = settings.media_dir and settings.media_dir.expanduser().absolute()
        if media_dir and not media_dir.is_dir():
            raise InputError(f"--media-dir {media_dir} is not a folder")
        if not settings.scene_model.is_file():
            raise InputError(f"--scene-model {settings.scene_model} is not a file")
        heartbeat = (
            Heartbeat(settings.heartbeat_url, self.is_watching) if settings.heartbeat_url else None
        )
        model, verifier = ModelFile.read(settings.model), VerifierFiles.read(settings.verifier)
        verifier_sha256 = verifier.verifier_sha256() if verifier else None
        config = WorkerConfig(
            model,
            settings.device,
            media_dir,
            settings.rules,
            settings.batching,
            settings.patrol_s,
            settings.nvdec,
            verifier=verifier,
        )
        self.url = url
        self._clock, self._stats_part = WallClock(), 0
        self.reports = ReportHandler(self)
        self._probes, self._importing = threading.Semaphore(_PROBES_AT_ONCE), threading.Lock()
        self._has_heartbeat = heartbeat is not None

        def stand_by() -> None:
            on_standby()
            # If this hangs, the database ends its session, and no stuck hub gives way to it.
            with suppress(OSError):
                try_writing(settings.data_dir.expanduser())

        with ExitStack() as stack, naming_damage():
            stack.enter_context(queued_logs())
            storage = stack.enter_context(
                open_storage(settings, interrupted, stand_by, self.reports.step_down)
            )
            self.folder, journal = storage.folder, storage.journal
            self._journal, self._disk = journal, Disk(self.folder.path)
            stack.callback(self._log_unstored)
            self.event_log, self.tokens = EventLog(journal), Tokens(journal)
            self.sessions = Sessions(journal, self.tokens)
            self.fleet: Workers = (
                make_workers(config, self.reports, storage.term)
                if make_workers
                else Fleet(config, settings.workers, self.reports)
            )
            self.faults = Faults(journal, self.fleet.node_of)
            self.nodes = Nodes(journal, self.fleet)
            self.archive = Archive(self.folder, verifier_sha256)
            stack.callback(self.archive.close)
            journal.before_commit = partial(self.archive.await_snapshots, _SNAPSHOT_WAIT_S)
            self.held_back = HeldBackArchive(self.folder.held_back)
            stack.callback(self.held_back.close)
            self.look_alikes = LookAlikes(journal, verifier_sha256, self._tell_learnt)
            self.alerts = Alerts(
                journal,
                self.archive,
                settings.times,
                self._tell_worker,
                self.fleet.node_of,
                self.look_alikes.follow_verdict,
            )
            outlines = SceneSignatures(self.folder)
            stack.callback(outlines.close)
            self.cameras = Cameras(
                journal, self.alerts, self.faults, self.fleet, outlines, self.look_alikes, media_dir
            )
            outlines.load(camera.id for camera in self.cameras.summaries())
            frame_gap_s = {
                preset: pace_of(preset, settings.patrol_s).frame_gap_s for preset in Preset
            }
            self.reconciler = Reconciler(
                self.cameras, self.alerts, self.faults, self.fleet, frame_gap_s
            )
            self._downtime = Downtime(journal, self.faults, self.reports.has_started)
            self.channels = Channels(
                journal, self.event_log, self.faults, self, self.cameras.exists
            )
            self.drills = Drills(journal, self.cameras, self.alerts, self.fleet)
            self.meter, self.metrics = Meter(), Metrics(self)
            self.pruner = Pruner(
                journal,
                self.folder,
                settings.retention,
                self.held_back,
                self.look_alikes,
                self.alerts.is_open,
            )

            tasks = [
                self._follow_clock,
                self._check_health,
                self.reports.tick_placement,
                self.reports.check_recovery,
                self.reports.check_verifier,
                self.reconciler.check_silences,
                self._downtime.tick,
                self.drills.tick,
            ]
            tasks += [self.cameras.tick, self.channels.tick, self.sessions.tick, self.nodes.tick]
            self.writer = Writer(journal, (*tasks, self.alerts.remind, self.alerts.forget_old))
            journal.yield_while(self._is_stuck)
            is_needed = any(camera.state != "paused" for camera in self.cameras.summaries())
            self.writer.submit(partial(self._downtime.begin, has_cameras=is_needed))
            if self._downtime.has_crashed:
                self.writer.submit(self.alerts.remind_of_open)
            self.writer.start()
            stack.callback(self._finish_writing)
            stack.callback(self.channels.stop)
            self.channels.start()
            stack.callback(self.fleet.stop)
            self.fleet.start(interrupted)
            self.scenes = Scenes(journal, media_dir, settings.scene_model)
            stack.callback(self.scenes.stop)
            if not self.channels:
                log.warning("There is no channel, so alerts reach only an open console: add one")
            if not heartbeat:
                log.warning("There is no --heartbeat-url, so nobody is told if this machine stops")
            check = journal.reader.check
            stack.enter_context(repeating("damage check", _CHECK_INTERVAL_S, check, at_once=True))
            stack.enter_context(repeating("stats event", _STATS_INTERVAL_S, self._send_stats))
            stack.enter_context(repeating("pruning", _PRUNE_INTERVAL_S, self._prune))
            if heartbeat:
                stack.enter_context(repeating("heartbeat", settings.heartbeat_s, heartbeat.beat))
            self._cleanup = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def problems(self) -> list[str]:
        """What keeps the service from doing its job. A camera's or a channel's fault does not."""
        problems = (
            self.fleet.problem(),
            self.writer.problem(),
            self._journal.trouble,
            self._journal.reader.is_damaged and DAMAGED,
            self._disk.problem,
            self.reports.overload(),
        )
        return [problem for problem in problems if problem]

    def is_watching(self) -> bool:
        """Whether a fire would be seen, and heard of."""
        return (
            self.cameras.any_sighted() and not self.problems() and not self.channels.all_failing()
        )

    def is_storing(self) -> bool:
        return not self._journal.is_behind

    def stats(self, part: slice = slice(None)) -> Stats:
        return self.meter.read(
            self.fleet.engine,
            self.cameras.summaries(part),
            camera_count=len(self.cameras),
            nodes=self.nodes.all(),
            cores=self.fleet.cores,
            workers=len(self.fleet),
            problems=self.problems(),
            faults=self.faults.of_service(),
            disk_free_bytes=self._disk.free_bytes,
            disk_total_bytes=self._disk.total_bytes,
            drills=self.drills.all(),
            last_seq=self._journal.last_seq,
            channels=len(self.channels),
            heartbeat=self._has_heartbeat,
            alerts_unresolved=self.alerts.unresolved,
            held_back=len(self.held_back),
            look_alikes_offered=self.look_alikes.count(learnt=False),
            look_alikes_learnt=self.look_alikes.count(learnt=True),
        )

    def change_alert(self, alert_id: str, change: AlertChange, by: str) -> Alert:
        """An operator's decision, and then what a new `false` verdict offers its camera."""
        was_false = self.alerts.get(alert_id).verdict == "false"
        alert = self.alerts.change(alert_id, change, by)
        is_newly_false = alert.verdict == "false" and not (was_false or alert.drill)
        # The crops are cut between the two writes, where neither a siren nor an alarm waits.
        if is_newly_false and (offers := self.archive.offers(alert.id)):
            with self._journal.write(urgent=True) as tx:
                still_false = self.alerts.get(alert.id).verdict == "false"
                if still_false and self.cameras.exists(alert.camera_id):
                    self.look_alikes.offer(tx, alert, offers)
        return alert

    def audit(self, cursor: int | None, limit: int) -> Page[AuditEntry]:
        with self._journal.read() as session:
            rows, following = read_page(
                session, AuditRow, cursor=cursor, limit=limit, newest_first=True
            )
        return Page(items=[AuditEntry.model_validate(row) for row in rows], next=following)

    def snapshot(self, camera_id: str, most_px: int | None, opened: bool) -> LivePicture:
        camera_id = self.cameras.get(camera_id).id
        live: LivePicture = _answer(self.fleet.tell(camera_id, "snapshot", most_px, opened))
        return live

    def import_cameras(self, data: bytes, by: str) -> Imported:
        check_login = partial(self._ask_camera, "check_login")
        # One at a time, or a double click would add every camera twice.
        if not self._importing.acquire(blocking=False):
            raise UnavailableError("another import is running; wait for it to end")
        try:
            return import_cameras(data, self.cameras, check_login, by)
        finally:
            self._importing.release()

    def detect(self, picture: bytes, min_score: float | None) -> list[Detection]:
        detections: list[Detection] = _answer(self.fleet.ask_any("detect", picture, min_score))
        return detections

    def probe(self, connection: Connection) -> Probe:
        if not self._probes.acquire(blocking=False):
            raise UnavailableError(f"{_PROBES_AT_ONCE} probes are running; wait for one to end")
        try:
            found = self._ask_camera("probe", connection)
        finally:
            self._probes.release()
        if isinstance(found, Fault):
            return Probe(fault=found, advice=FIXES.get(found.reason))
        facts = asdict(found)
        picture = f"data:image/jpeg;base64,{base64.b64encode(facts.pop('jpeg')).decode()}"
        return Probe(**facts, picture=picture)

    def camera_summaries(self) -> list[dict[str, Any]]:
        return [camera._asdict() for camera in self.cameras.summaries()]

    def standing_alerts(self) -> list[dict[str, Any]]:
        return [dict(alert) for alert in self.alerts.standing()]

    def snapshot_jpeg(self, alert_id: str) -> bytes | None:
        return self.archive.latest_jpeg(alert_id)

    def link(self, alert_id: str) -> str:
        return f"{self.url}/#/alerts/{alert_id}"

    def sign_in_link(self, caller: Caller) -> str:
        """The code is in the fragment, which a browser sends to no server or proxy."""
        return f"{self.url}/#code={self.sessions.new_code(caller)}"

    def _tell_worker(self, camera_id: str, alert: KnownAlert) -> None:
        self.fleet.tell(camera_id, "review_alert", alert)

    def _tell_learnt(self, camera_id: str, appearances: tuple[Appearance, ...]) -> None:
        self.fleet.tell(camera_id, "set_learnt", appearances)

    def _follow_clock(self, tx: Transaction) -> None:
        if jump := self._clock.jump():
            log.warning(
                "The clock was set by %.0f s; snoozes and dismissals keep their length",
                jump.total_seconds(),
            )
            self.cameras.follow_clock(tx, jump)
            self.alerts.follow_clock(tx, jump)

    def _check_health(self, tx: Transaction) -> None:
        self._disk.check()
        vitals = {
            "store": self._journal.trouble,
            "ray": self.fleet.cluster_problem(),
            "disk": self._disk.problem,
            "overload": self.reports.overload(),
            "internal": self.writer.failure(),
        }
        # Until the first check has ended, a fault from before a restart stays as it is.
        if (is_damaged := self._journal.reader.is_damaged) is not None:
            vitals["damage"] = DAMAGED if is_damaged else None
        for reason, message in vitals.items():
            self.faults.set_service(tx, reason, message)

    def _is_stuck(self) -> bool:
        return bool(self.writer.problem()) or self._disk.silent_s > _YIELD_AFTER_S

    def _finish_writing(self) -> None:
        self.writer.submit(self._downtime.end)
        self.writer.stop()
        self._journal.retry(_LAST_COMMIT_S)

    def _prune(self) -> None:
        self.meter.forget(self.cameras.exists)
        self.pruner.run()

    def _ask_camera(self, method: str, camera: Connection) -> Any:
        call = self.fleet.ask_any(method, source_of(camera), node_label=camera.node_label)
        return _answer(call, _PROBE_TIMEOUT_S)

    def _log_unstored(self) -> None:
        for event in self._journal.unstored_events[-_UNSTORED_LOGGED:]:
            log.error("Never stored: %s at %s: %s", event.type, event.time, event.data)

    def _send_stats(self) -> None:
        if self.event_log.subscribers > len(self.channels):
            first = self._stats_part if self._stats_part < len(self.cameras) else 0
            self._stats_part = first + CAMERAS_IN_AN_EVENT
            self.event_log.set_stats(self.stats(slice(first, self._stats_part)))


def _answer(call: Future[Any], timeout_s: float = _CALL_TIMEOUT_S) -> Any:
    try:
        return call.result(timeout_s)
    except TimeoutError:
        raise UnavailableError("the worker is too busy to answer") from None
