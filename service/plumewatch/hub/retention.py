"""Deleting what is old, and evidence beyond the room that it has."""

import contextlib
import os
from collections.abc import Callable
from datetime import datetime

from plumewatch.store.folder import DataFolder
from plumewatch.store.journal import Journal


def prune(
    journal: Journal,
    folder: DataFolder,
    before: datetime,
    most_bytes: float,
    is_open: Callable[[str], bool],
) -> None:
    """Nothing of an alert that stands is ever deleted, even if it alone is over the limit."""
    files = folder.evidence_files()
    while (alert_ids := journal.prune(before)) is not None:
        for alert_id in alert_ids:
            _delete(files.pop(alert_id, []))
    facts = {alert_id: _measure(entries) for alert_id, entries in files.items()}
    excess = sum(size for _, size in facts.values()) - most_bytes
    for alert_id in sorted(facts, key=facts.__getitem__):
        if excess > 0 and not is_open(alert_id):
            _delete(files[alert_id])
            excess -= facts[alert_id][1]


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
