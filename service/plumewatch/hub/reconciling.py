"""Keeping what the hub and a worker believe of each camera the same, whatever got lost."""

import logging
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

from plumewatch.cameras.faults import Fault, Reason
from plumewatch.fleet.fleet import Fleet
from plumewatch.hub.alerts.lifecycle import Alerts
from plumewatch.hub.cameras.registry import Cameras
from plumewatch.hub.faults.registry import Faults
from plumewatch.hub.writer import Task
from plumewatch.judgement.episodes import Change, Finding
from plumewatch.judgement.judge import AlertState, KnownAlert
from plumewatch.judgement.policy import Preset
from plumewatch.store.journal import Transaction
from plumewatch.worker.interface import WorkerCalls
from plumewatch.worker.messages import (
    AlertReport,
    CameraStatus,
    HealthReport,
    PictureReport,
    Snapshot,
    Statistics,
)

log = logging.getLogger(__name__)

# A worker reports a blind camera itself after 1.5 of its longest frame gaps, or after two and a
# bit while it connects. The hub speaks up later than that, and for a site camera within 20 s.
_GAPS_ONLINE = 2.1
_GAPS_CONNECTING = 3.0
# Time in which the hub itself did not run is not held against a camera.
_LONGEST_STEP_S = 2.0
_KEPT_SNAPSHOTS = 100
_UNANALYSED = Fault(Reason.NOT_ANALYSED, "its worker has stopped analysing it, and gave no reason")


@dataclass
class _Silence:
    lease: int
    length_s: float = 0.0


class Reconciler:
    """Compares each worker's statistics with the hub's state, and mends the differences.

    A difference counts once two statistics in a row show it, since a report or a call that is
    on its way makes one too.
    """

    def __init__(
        self,
        cameras: Cameras,
        alerts: Alerts,
        faults: Faults,
        fleet: Fleet,
        frame_gap_s: Mapping[Preset, float],
    ) -> None:
        self._cameras, self._alerts, self._faults, self._fleet = cameras, alerts, faults, fleet
        self._assignments = cameras.assignments
        self._frame_gap_s = frame_gap_s
        self._differences: dict[str, set[str]] = {}
        """What differed in each camera's last statistics: alerts' ids, `link` or `picture`."""
        self._silences: dict[str, _Silence] = {}
        self._snapshots: dict[str, Snapshot] = {}
        self._checked_at = -math.inf

    def remember(self, report: AlertReport) -> None:
        """Keep an alarm's picture until the next statistics, in case recording it fails."""
        if report.snapshot:
            self._snapshots[report.finding.alert_id] = report.snapshot
            for alert_id in list(self._snapshots)[:-_KEPT_SNAPSHOTS]:
                del self._snapshots[alert_id]

    def compare(self, tx: Transaction, statistics: Statistics) -> Iterator[Task]:
        """The repairs of what one worker's statistics have shown to differ twice in a row."""
        leases, burning = self._assignments.leases, self._alerts.cameras_with_unresolved()
        for camera_id, status in statistics.statuses.items():
            if leases.lease_of(camera_id) != status.lease:
                continue
            counts = statistics.cameras.get(camera_id)
            if is_analysed := bool(counts and counts.analysed):
                self._silences[camera_id] = _Silence(status.lease)
            found = set()
            if status.alerts or camera_id in burning:
                found = self._differing_alerts(tx, camera_id, status)
            if self._differs_in_link(camera_id, status, is_analysed):
                found.add("link")
            if status.tamper != self._faults.picture_fault(camera_id):
                found.add("picture")
            before = self._differences.pop(camera_id, set())
            if lasting := found & before:
                yield partial(self._repair, camera_id, status, lasting)
            elif found:
                self._differences[camera_id] = found

    def check_silences(self, tx: Transaction) -> None:
        """Report, and start again, each camera of which no analysed frame and no fault is heard."""
        now, before, leases = tx.monotonic_s, self._checked_at, self._assignments.leases
        self._checked_at, silences, self._silences = now, self._silences, {}
        silent = set()
        for camera_id, lease in leases.all().items():
            # Without a worker, the service's own fault speaks for the camera.
            if not self._fleet.placement.is_ready(camera_id) or self._is_known_blind(camera_id):
                continue
            known = silences.get(camera_id)
            silence = known if known and known.lease == lease else _Silence(lease)
            silence.length_s += min(now - before, _LONGEST_STEP_S)
            self._silences[camera_id] = silence
            gaps = _GAPS_ONLINE if camera_id in leases.online else _GAPS_CONNECTING
            row = self._cameras.row(camera_id)
            if (
                row
                and silence.length_s
                > gaps * self._frame_gap_s[row.policy.get("preset", Preset.SITE)]
            ):
                self._assignments.apply(tx, row, HealthReport(camera_id, lease, _UNANALYSED))
                silent.add(camera_id)
        if silent:
            self._assignments.place_all(tx, silent.__contains__)

    def _is_known_blind(self, camera_id: str) -> bool:
        fault = self._faults.reported_link(camera_id)
        return fault is not None and fault != _UNANALYSED

    def _differs_in_link(self, camera_id: str, status: CameraStatus, is_analysed: bool) -> bool:
        if status.fault:
            return status.fault != self._faults.reported_link(camera_id)
        return is_analysed and camera_id not in self._assignments.leases.online

    def _differing_alerts(self, tx: Transaction, camera_id: str, status: CameraStatus) -> set[str]:
        ours = {
            a.alert_id: a for a in self._alerts.known_to_worker(tx, camera_id) if _is_unresolved(a)
        }
        theirs = {finding.alert_id: finding for finding in status.alerts}
        both = ours.keys() & theirs.keys()
        escalated = {key for key in both if _has_escalated(theirs[key], ours[key])}
        for alert_id in both - escalated:
            self._snapshots.pop(alert_id, None)
        return (ours.keys() ^ theirs.keys()) | escalated

    def _repair(
        self, camera_id: str, status: CameraStatus, what: set[str], tx: Transaction
    ) -> None:
        row = self._cameras.row(camera_id)
        if row is None or self._assignments.leases.lease_of(camera_id) != status.lease:
            return
        log.warning("The hub and the worker of %r had come to differ, which is mended", row.name)
        if "link" in what:
            self._assignments.apply(tx, row, HealthReport(camera_id, status.lease, status.fault))
        if "picture" in what:
            self._assignments.apply(
                tx, row, PictureReport(camera_id, status.lease, status.tamper, None)
            )
        ours = {alert.alert_id: alert for alert in self._alerts.known_to_worker(tx, camera_id)}
        theirs = {finding.alert_id: finding for finding in status.alerts}
        for alert_id in what & (ours.keys() | theirs.keys()):
            known, finding = ours.get(alert_id), theirs.get(alert_id)
            if finding and not known:
                change = Change.OPENED
            elif finding and known and _is_unresolved(known) and _has_escalated(finding, known):
                change = Change.ESCALATED
            else:
                # An alert that the worker has lost is given back, and ends only if it sees no fire.
                if known:
                    tx.on_commit.append(partial(self._review, camera_id, known))
                continue
            snapshot = self._snapshots.get(alert_id)
            self._alerts.apply(tx, row, replace(finding, change=change), snapshot)

    def _review(self, camera_id: str, alert: KnownAlert) -> None:
        self._fleet.call(WorkerCalls.review_alert, camera_id, alert)


def _is_unresolved(alert: KnownAlert) -> bool:
    return alert.state is not AlertState.RESOLVED


def _has_escalated(finding: Finding, known: KnownAlert) -> bool:
    return finding.baseline.escalations > known.baseline.escalations
