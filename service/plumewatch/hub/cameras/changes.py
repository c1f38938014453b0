"""What the audit and the channels are told of a change to a camera."""

import json
import logging
from collections.abc import Iterator
from datetime import datetime
from functools import partial
from typing import Any

from plumewatch.hub.cameras.muting import Schedule, muting
from plumewatch.hub.cameras.rows import SECRET_URLS, stored_policy, stored_settings, without_path
from plumewatch.hub.schemas.cameras import CameraSettings
from plumewatch.hub.schemas.derived import Trait, fields_with
from plumewatch.store.journal import Transaction
from plumewatch.store.tables import CameraRow

log = logging.getLogger(__name__)

_WITHOUT_VALUES = fields_with(CameraSettings, Trait.SECRET, Trait.LONG)


def changed_values(old: CameraRow, new: CameraRow) -> str:
    """The audit's text for a change: each setting that differs, with its old and its new value."""
    before, after = _audited(old), _audited(new)
    shown, hidden = [], []
    for name, now in after.items():
        if (was := before[name]) == now:
            continue
        if name in _WITHOUT_VALUES:
            hidden.append(f"{name}: {'changed' if was and now else 'set' if now else 'removed'}")
            continue
        if name in SECRET_URLS:
            was, now = (url and without_path(url) for url in (was, now))
        if was == now:
            hidden.append(f"{name}'s path: changed")
        else:
            shown.append(f"{name}: {_text(was)} → {_text(now)}")
    return "; ".join(shown + hidden) or "nothing"


def first_values(row: CameraRow) -> str:
    """The audit's text for a new camera: its name, and whatever mutes it from the start."""
    shown = _audited(row)
    mutings = (name for name in ("paused", "schedule", "snoozed_until") if shown[name])
    return "; ".join([row.name, *(f"{name}: {_text(shown[name])}" for name in mutings)])


def announce_muting(tx: Transaction, old: CameraRow, new: CameraRow, by: str | None) -> None:
    """Record an event for each way in which the camera now calls people less, or more."""
    for mutes, reason, message in _mutings(old, new):
        if not mutes and (other := "pause" if new.paused else muting(new, tx.now)):
            message += f", but its {other} still keeps it from calling anybody"
        _announce(tx, new, mutes, reason, by, message)


def announce_deletion(tx: Transaction, row: CameraRow, by: str) -> None:
    _announce(tx, row, True, "deleted", by, "it was deleted, and is no longer watched")


def _mutings(old: CameraRow, new: CameraRow) -> Iterator[tuple[bool, str, str]]:
    if old.paused != new.paused:
        paused = "it is paused, and not watched until somebody resumes it"
        yield new.paused, "pause", paused if new.paused else "its pause is over"
    if old.snoozed_until != new.snoozed_until:
        if until := new.snoozed_until:
            when = f"{until:%Y-%m-%d %H:%M} UTC"
            yield True, "snooze", f"it is snoozed, and calls nobody until {when}"
        else:
            yield False, "snooze", "its snooze is over"
    if old.schedule != new.schedule:
        if new.schedule:
            hours = Schedule.model_validate(new.schedule).in_words()
            yield True, "schedule", f"it calls people only in these hours: {hours}"
        else:
            yield False, "schedule", "its schedule was removed"
    before, after = (set(stored_policy(row).labels) for row in (old, new))
    for label in after - before:
        yield False, "labels", f"{label} raises alerts again"
    for label in before - after:
        yield True, "labels", f"{label} no longer raises an alert"


def _announce(
    tx: Transaction, row: CameraRow, mutes: bool, reason: str, by: str | None, message: str
) -> None:
    until = row.snoozed_until if reason == "snooze" else None
    kind = "camera.muted" if mutes else "camera.unmuted"
    about = {"camera_id": row.id, "camera_name": row.name, "reason": reason}
    tx.record(kind, row.id, {**about, "until": _stamp(until), "by": by, "message": message})
    tx.on_commit.append(partial(log.info, "%s on %r: %s", kind, row.name, message))


def _audited(row: CameraRow) -> dict[str, Any]:
    return {"snoozed_until": _stamp(row.snoozed_until), **stored_settings(row)}


def _stamp(time: datetime | None) -> str | None:
    return time.isoformat().replace("+00:00", "Z") if time else None


def _text(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
