"""Deleting what is old, and evidence beyond the room that it has."""

import contextlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import InstrumentedAttribute

from plumewatch.hub.held_back import HeldBackArchive
from plumewatch.hub.look_alikes import LookAlikes
from plumewatch.hub.settings import Retention
from plumewatch.hub.vitals import WallClock
from plumewatch.store.folder import DataFolder
from plumewatch.store.journal import Journal
from plumewatch.store.standing import STANDING
from plumewatch.store.tables import AlertRow, AuditRow, EventRow, SceneRow, utc_now

_AT_ONCE = 1000


@dataclass
class Pruner:
    """Applies a service's retention settings. The hub calls `run` once a minute."""

    journal: Journal
    folder: DataFolder
    kept: Retention
    clock: WallClock
    held_back: HeldBackArchive
    look_alikes: LookAlikes
    is_open: Callable[[str], bool]

    def run(self) -> None:
        # A clock that leaps ahead must not make everything old.
        now = utc_now() - max(self.clock.lead(), timedelta())
        before = now - timedelta(days=self.kept.days)
        self.held_back.prune(max(before, now - timedelta(days=self.kept.held_back_days)))
        prune(self.journal, self.folder, before, self.kept.evidence_gb * 1e9, self.is_open)
        self.look_alikes.prune(before)


def prune(
    journal: Journal,
    folder: DataFolder,
    before: datetime,
    most_bytes: float,
    is_open: Callable[[str], bool],
) -> None:
    """Nothing of an alert that stands is ever deleted, even if it alone is over the limit."""
    files = folder.evidence_files()
    while (alert_ids := _prune_rows(journal, before)) is not None:
        for alert_id in alert_ids:
            _delete(files.pop(alert_id, []))
    facts = {alert_id: _measure(entries) for alert_id, entries in files.items()}
    excess = sum(size for _, size in facts.values()) - most_bytes
    for alert_id in sorted(facts, key=facts.__getitem__):
        if excess > 0 and not is_open(alert_id):
            _delete(files[alert_id])
            excess -= facts[alert_id][1]


def _prune_rows(journal: Journal, before: datetime) -> list[str] | None:
    """Delete some of what ended before a time, and give those alerts' ids; None at the end."""
    if journal.trouble:
        return None
    old: dict[InstrumentedAttribute[Any], ColumnElement[bool]] = {
        EventRow.seq: (EventRow.time < before) & EventRow.subject_id.not_in(STANDING),
        AuditRow.id: AuditRow.time < before,
        AlertRow.id: AlertRow.resolved_at < before,
        SceneRow.id: SceneRow.finished_at < before,
    }
    with journal.read() as session:
        keys = {
            column: list(session.scalars(select(column).where(is_old).limit(_AT_ONCE)))
            for column, is_old in old.items()
        }
    if not any(keys.values()):
        return None
    journal.delete_old(keys)
    return keys[AlertRow.id]


def _measure(entries: list[os.DirEntry[str]]) -> tuple[float, int]:
    """When they were last written, and their bytes."""
    stats = []
    for entry in entries:
        with contextlib.suppress(FileNotFoundError):
            stats.append(entry.stat())
    return max((stat.st_mtime for stat in stats), default=0.0), sum(stat.st_size for stat in stats)


def _delete(entries: list[os.DirEntry[str]]) -> None:
    for entry in entries:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(entry)
