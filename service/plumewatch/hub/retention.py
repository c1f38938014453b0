"""Deleting what is old, and evidence beyond the room that it has."""

import contextlib
import logging
import math
import os
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from sqlalchemy import BigInteger, ColumnElement, cast, extract, select, true
from sqlalchemy.orm import InstrumentedAttribute

from plumewatch.hub.alerts.held_back import HeldBackArchive
from plumewatch.hub.alerts.lifecycle import Alerts
from plumewatch.hub.alerts.look_alikes import LookAlikes
from plumewatch.hub.settings import Settings
from plumewatch.store.ages import HOUR_S, Ages
from plumewatch.store.folder import DataFolder
from plumewatch.store.journal import Journal
from plumewatch.store.standing import STANDING
from plumewatch.store.tables import AlertRow, AuditRow, CameraRow, EventRow, SceneRow

log = logging.getLogger(__name__)

_AT_ONCE = 1000
_HELD_BACK_DAYS = 7.0
# A search reads every stamp. It finds only those of a run that was too short to note its clock.
_SEARCH_INTERVAL_S = 24 * HOUR_S
_REAL = select(AlertRow.id).where(AlertRow.verdict == "real", ~AlertRow.drill)


class _Kind(NamedTuple):
    key: InstrumentedAttribute[Any]
    stamp: InstrumentedAttribute[Any]
    may_go: ColumnElement[bool]


_KINDS = {
    "alerts": _Kind(AlertRow.id, AlertRow.resolved_at, AlertRow.id.not_in(_REAL.correlate(None))),
    "audit entries": _Kind(AuditRow.id, AuditRow.time, AuditRow.subject_id.not_in(_REAL)),
    "scenes": _Kind(SceneRow.id, SceneRow.finished_at, true()),
    # Last, since a service goes on when these are damaged.
    "events": _Kind(
        EventRow.seq,
        EventRow.time,
        EventRow.subject_id.not_in(STANDING) & EventRow.subject_id.not_in(_REAL),
    ),
}


@dataclass
class Pruner:
    """Applies a service's retention settings. The hub calls `run` once a minute.

    It deletes nothing of an alert that stands, or that is judged `real`.
    """

    journal: Journal
    folder: DataFolder
    settings: Settings
    held_back: HeldBackArchive
    look_alikes: LookAlikes
    is_open: Callable[[str], bool]

    def __post_init__(self) -> None:
        self._age = timedelta(days=self.settings.keep_days)
        self._ages = Ages(self.journal, self._age)
        self._search_at_s = -math.inf
        self._deleted: set[str] = set()
        """Alerts that an admin has deleted, whose clips may still have been on their way."""

    def delete_alert(self, alerts: Alerts, alert_id: str, by: str) -> None:
        """Delete a resolved alert with its evidence. Its events go when they are old."""
        alert = alerts.get(alert_id)
        with self.journal.write() as tx:
            alerts.forget(tx, alert.id)
            tx.remove(AlertRow(id=alert.id))
            self.look_alikes.close_alert(tx, alert)
            about = f"{alert.label} on {alert.camera_name} at {alert.opened_at.isoformat()}"
            tx.audit(by, "alert.deleted", alert.id, f"{about}, verdict {alert.verdict}")
        self._deleted.add(alert.id)
        _delete(self.folder.evidence_files().get(alert.id, []))

    def run(self) -> None:
        self._ages.advance()
        # Before anything is written, since this may be what frees a full disk.
        self._make_room()
        self._prune_held_back()
        if self.journal.problem:
            return
        self._ages.store()
        removed: Counter[str] = Counter()
        try:
            removed["look-alike offers"] = self.look_alikes.prune(
                lambda stamp: self._ages.is_older(stamp, self._age)
            )
            for start, end in self._ages.spans_older(self._age):
                for name, kind in _KINDS.items():
                    while count := self._prune_some(kind, start, end):
                        removed[name] += count
                self._ages.forget(start, end)
        finally:
            _tell(f"older than {self.settings.keep_days:g} days", removed)
        if self._ages.counted_s >= self._search_at_s:
            self._search_at_s = self._ages.counted_s + _SEARCH_INTERVAL_S
            self._search_stamps()

    def _make_room(self) -> None:
        """Delete the oldest evidence beyond the limit, towards which real alerts do not count."""
        files, most_bytes = self.folder.evidence_files(), self.settings.keep_gb * 1e9
        for alert_id in files.keys() & self._deleted.copy():
            _delete(files.pop(alert_id))
        sizes = {alert_id: _count_bytes(entries) for alert_id, entries in files.items()}
        if sum(sizes.values()) <= most_bytes:
            return
        # Their verdicts may not be in the database yet.
        unstored = {event.subject_id for event in self.journal.unstored_events}
        with self.journal.read() as session:
            others = sizes.keys() - set(session.scalars(_REAL))
            excess_bytes = sum(sizes[alert_id] for alert_id in others) - most_bytes
            if excess_bytes <= 0:
                return
            # A file's time is only as right as the clock was.
            numbers = dict(session.execute(select(AlertRow.id, AlertRow.number)).all())
        emptied = []
        for alert_id in sorted(others - unstored, key=lambda key: numbers.get(key, 0)):
            if excess_bytes > 0 and not self.is_open(alert_id):
                _delete(files[alert_id])
                excess_bytes -= sizes[alert_id]
                emptied.append(alert_id)
        if emptied:
            told = (self.settings.keep_gb, ", ".join(emptied))
            log.info("Deleted, to stay within %g GB: the evidence of the alerts %s", *told)

    def _prune_held_back(self) -> None:
        days = min(self.settings.keep_days, _HELD_BACK_DAYS)
        old = self.held_back.prune(lambda held: self._ages.is_older(held.time, timedelta(days)))
        _tell(f"older than {days:g} days", {"held-back candidates": old})
        if len(self.held_back) and not self.journal.problem:
            with self.journal.read() as session:
                cameras = set(session.scalars(select(CameraRow.id)))
            left = self.held_back.prune(lambda held: held.camera_id not in cameras)
            _tell("with their cameras", {"held-back candidates": left})

    def _prune_some(self, kind: _Kind, start: datetime, end: datetime) -> int:
        """Delete some of the rows that are stamped in this span, and count them."""
        old = select(kind.key).where(kind.stamp >= start, kind.stamp < end, kind.may_go)
        with self.journal.read() as session:
            keys = list(session.scalars(old.limit(_AT_ONCE)))
        if keys and kind.key is AlertRow.id:
            # First, or a crash would leave files that no row leads to.
            files = self.folder.evidence_files()
            _delete([entry for alert_id in keys for entry in files.get(alert_id, [])])
            log.info("Deleting the old alerts %s", ", ".join(keys))
        if keys:
            self.journal.delete_old({kind.key: keys})
        return len(keys)

    def _search_stamps(self) -> None:
        for kind in _KINDS.values():
            hour = cast(extract("epoch", kind.stamp), BigInteger) // HOUR_S
            hours = select(hour).where(kind.stamp.is_not(None)).distinct()
            with self.journal.read() as session:
                self._ages.meet(session.scalars(hours))
        self._ages.store()


def _tell(why: str, removed: Mapping[str, int]) -> None:
    if told := ", ".join(f"{name} {count:,}" for name, count in removed.items() if count):
        log.info("Deleted, %s: %s", why, told)


def _count_bytes(entries: list[os.DirEntry[str]]) -> int:
    total = 0
    for entry in entries:
        with contextlib.suppress(FileNotFoundError):
            total += entry.stat().st_size
    return total


def _delete(entries: list[os.DirEntry[str]]) -> None:
    for entry in entries:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(entry)
