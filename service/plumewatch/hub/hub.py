"""The hub, which builds its parts from the bottom up and answers what concerns several of them."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

from plumewatch.fleet.events import EventQueue
from plumewatch.fleet.fleet import Fleet
from plumewatch.hub.alerts.archive import Archive
from plumewatch.hub.alerts.held_back import HeldBackArchive
from plumewatch.hub.alerts.lifecycle import Alerts
from plumewatch.hub.alerts.look_alikes import LookAlikes
from plumewatch.hub.auth.sessions import Sessions
from plumewatch.hub.auth.tokens import Caller, Tokens
from plumewatch.hub.cameras.drills import Drills
from plumewatch.hub.cameras.inspection import Inspector
from plumewatch.hub.cameras.registry import Cameras
from plumewatch.hub.cameras.signatures import SceneSignatures
from plumewatch.hub.channels import Channels
from plumewatch.hub.faults.downtime import Downtime
from plumewatch.hub.faults.registry import Faults
from plumewatch.hub.monitoring.disk import Disk
from plumewatch.hub.monitoring.health import Health
from plumewatch.hub.monitoring.metrics import Metrics
from plumewatch.hub.monitoring.stats import CAMERAS_IN_AN_EVENT, Meter, Stats
from plumewatch.hub.nodes import Nodes
from plumewatch.hub.pages import read_page
from plumewatch.hub.reconciling import Reconciler
from plumewatch.hub.reports import ReportHandler
from plumewatch.hub.retention import Pruner
from plumewatch.hub.scenes import Scenes
from plumewatch.hub.schemas.alerts import Alert, AlertChange
from plumewatch.hub.schemas.common import AuditEntry, Page
from plumewatch.hub.settings import Settings
from plumewatch.hub.writer import Writer
from plumewatch.judgement.policy import Preset
from plumewatch.store.event_log import EventLog
from plumewatch.store.folder import DataFolder
from plumewatch.store.journal import Journal, Transaction
from plumewatch.store.tables import AuditRow
from plumewatch.worker.interface import WorkerCalls
from plumewatch.worker.looks import pace_of

log = logging.getLogger(__name__)

# An alarm's commit waits this long for its picture, so that a crash does not part the two.
_SNAPSHOT_WAIT_S = 0.2
# NTP slews the clock by far less than this between two ticks.
_LEAST_JUMP = timedelta(seconds=5)


@dataclass(frozen=True)
class SiteView:
    """What the channels' senders may read of the site."""

    cameras: Cameras
    alerts: Alerts
    archive: Archive
    url: str

    def camera_summaries(self) -> list[Mapping[str, Any]]:
        return [camera._asdict() for camera in self.cameras.summaries()]

    def standing_alerts(self) -> list[Mapping[str, Any]]:
        return [dict(alert) for alert in self.alerts.standing()]

    def snapshot_jpeg(self, alert_id: str) -> bytes | None:
        return self.archive.latest_jpeg(alert_id)

    def link(self, alert_id: str) -> str:
        return f"{self.url}/#/alerts/{alert_id}"


class Hub:
    """The service without its HTTP face. Every method may block.

    Building it starts no thread: `startup.open_hub` runs it, and a test calls `step`.
    """

    def __init__(
        self,
        settings: Settings,
        url: str,
        folder: DataFolder,
        journal: Journal,
        fleet: Fleet,
        events: EventQueue,
        media_dir: Path | None = None,
        verifier_sha256: str | None = None,
    ) -> None:
        """Links in messages start with `url`. The fleet puts what it has to tell on `events`."""
        self.url, self.folder, self.journal, self.fleet = url, folder, journal, fleet
        self.leadership_lost = events.leadership_lost
        self._has_heartbeat, self._next_in_stats = bool(settings.heartbeat_url), 0
        self._ticked_at = journal.clock.now(), journal.clock.monotonic()

        self.event_log, self.tokens = EventLog(journal), Tokens(journal)
        self.sessions = Sessions(journal, self.tokens)
        self.faults = faults = Faults(journal, fleet.node_of)
        self.nodes = Nodes(journal, fleet.placement)
        self.scenes = Scenes(journal, media_dir, settings.scene_model)

        self.archive = archive = Archive(folder, verifier_sha256, journal.clock)
        journal.before_commit = partial(archive.await_snapshots, _SNAPSHOT_WAIT_S)
        self.held_back = held_back = HeldBackArchive(folder.held_back)
        self.look_alikes = look_alikes = LookAlikes(
            journal,
            verifier_sha256,
            lambda key, learnt: fleet.call(WorkerCalls.set_learnt, key, learnt),
        )
        self.alerts = alerts = Alerts(
            journal,
            archive,
            settings,
            lambda camera_id, alert: fleet.call(WorkerCalls.review_alert, camera_id, alert),
            fleet.node_of,
            look_alikes.follow_verdict,
        )
        self.pruner = Pruner(journal, folder, settings, held_back, look_alikes, alerts.is_open)

        self.signatures = SceneSignatures(folder)
        self.cameras = cameras = Cameras(
            journal, alerts, faults, fleet, self.signatures, look_alikes, media_dir
        )
        self.drills = Drills(journal, cameras, alerts, fleet)
        self.inspector = Inspector(cameras, fleet)
        self.site = SiteView(cameras, alerts, archive, url)
        self.channels = Channels(journal, self.event_log, faults, self.site, cameras.exists)

        self.disk = Disk(folder.path, journal.clock)
        self._health = Health(journal, self.disk, fleet, faults)
        self.meter, self.metrics = Meter(journal.clock), Metrics(cameras, alerts, self.channels)
        frame_gaps_s = {each: pace_of(each, settings.patrol_s).frame_gap_s for each in Preset}
        reconciler = Reconciler(cameras, alerts, faults, fleet, frame_gaps_s)
        reports = ReportHandler(
            fleet,
            events,
            cameras,
            self.drills,
            alerts,
            archive,
            held_back,
            faults,
            reconciler,
            self._health,
            self.meter,
            self.metrics,
        )
        self.downtime = Downtime(journal, faults, cameras, alerts, lambda: reports.has_started)
        periodic_tasks = (
            self._follow_clock,
            self._health.tick,
            reports.tick_placement,
            reports.check_recovery,
            reconciler.check_silences,
            self.downtime.tick,
            self.drills.tick,
            cameras.tick,
            self.channels.tick,
            self.sessions.tick,
            self.nodes.tick,
            alerts.remind,
            alerts.forget_old,
        )
        self.writer = Writer(journal, faults, events, reports.handle, periodic_tasks)

    def step(self) -> None:
        """Do on this thread all that the writer and the dispatchers have to do by now."""
        while self.writer.step():
            pass
        self.journal.retry()
        self.channels.step()

    def problems(self) -> list[str]:
        """What keeps the service from doing its job. A camera's or a channel's fault does not."""
        own = self._health.serious_problems().values()
        return list(filter(None, (self.fleet.problem(), self.writer.problem(), *own)))

    def is_watching(self) -> bool:
        """Whether a fire would be seen, and heard of."""
        sees = self.cameras.assignments.any_sighted()
        return sees and not self.problems() and not self.channels.all_failing()

    def is_storing(self) -> bool:
        return not self.journal.is_behind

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
            disk_free_bytes=self.disk.free_bytes,
            disk_total_bytes=self.disk.total_bytes,
            drills=self.drills.all(),
            last_seq=self.journal.last_seq,
            channels=len(self.channels),
            heartbeat=self._has_heartbeat,
            alerts_unresolved=self.alerts.unresolved,
            held_back=len(self.held_back),
            look_alikes_offered=self.look_alikes.count(learnt=False),
            look_alikes_learnt=self.look_alikes.count(learnt=True),
        )

    def send_stats(self) -> None:
        """Give the next `stats` event to the WebSockets, if there are any."""
        if self.event_log.subscribers > len(self.channels):
            first = self._next_in_stats if self._next_in_stats < len(self.cameras) else 0
            self._next_in_stats = first + CAMERAS_IN_AN_EVENT
            self.event_log.set_stats(self.stats(slice(first, self._next_in_stats)))

    def prune(self) -> None:
        """Delete old records, and forget the counts of deleted cameras."""
        self.meter.forget(self.cameras.exists)
        self.pruner.run()

    def change_alert(self, alert_id: str, change: AlertChange, by: str) -> Alert:
        """Apply an operator's decision, and then offer the look-alikes of a new `false` verdict."""
        was_false = self.alerts.get(alert_id).verdict == "false"
        alert = self.alerts.change(alert_id, change, by, self.cameras.row)
        is_newly_false = alert.verdict == "false" and not (was_false or alert.drill)
        # The crops are cut between the two writes, where neither a siren nor an alarm waits.
        if is_newly_false and (offers := self.archive.offers(alert.id)):
            with self.journal.write(urgent=True) as tx:
                still_false = self.alerts.get(alert.id).verdict == "false"
                if still_false and self.cameras.exists(alert.camera_id):
                    self.look_alikes.offer(tx, alert, offers)
        return alert

    def audit(self, cursor: int | None, limit: int) -> Page[AuditEntry]:
        return read_page(self.journal, AuditRow, AuditEntry.model_validate, cursor, limit)

    def sign_in_link(self, caller: Caller) -> str:
        """A link that signs a browser in. Its code is in the fragment, which no proxy is sent."""
        return f"{self.url}/#code={self.sessions.new_code(caller)}"

    def _follow_clock(self, tx: Transaction) -> None:
        """Keep the length of snoozes and dismissals when the wall clock is set."""
        (before, before_s), self._ticked_at = self._ticked_at, (tx.now, tx.monotonic_s)
        jump = tx.now - before - timedelta(seconds=tx.monotonic_s - before_s)
        if abs(jump) >= _LEAST_JUMP:
            log.warning(
                "The clock was set by %.0f s; snoozes and dismissals keep their length",
                jump.total_seconds(),
            )
            self.cameras.follow_clock(tx, jump)
            self.alerts.follow_clock(tx, jump)
