"""Each camera's look-alikes: offered by a `false` verdict, and learnt once an admin agrees."""

import uuid
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from functools import partial

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import undefer

from plumewatch.errors import ConflictError, NotFoundError
from plumewatch.hub.alerts.offers import Offer, is_repeat
from plumewatch.hub.pages import read_page
from plumewatch.hub.schemas.alerts import Alert
from plumewatch.hub.schemas.common import Page
from plumewatch.hub.schemas.look_alikes import LookAlike, LookAlikeFilter
from plumewatch.judgement.appearances import Appearance
from plumewatch.judgement.tracks import same_place
from plumewatch.store.journal import Journal, Transaction
from plumewatch.store.tables import LookAlikeRow
from plumewatch.vision.boxes import Box

# The offered and the learnt are counted apart for these limits.
MOST_FOR_A_CAMERA = 20
MOST_IN_ALL = 5000
_FEATURE = np.dtype("<f4")
_PRUNED_AT_ONCE = 100
_UNKNOWN = "there is no such look-alike"


class LookAlikes:
    """The site's look-alikes. They are in memory too, so that undoing one needs no database."""

    def __init__(
        self,
        journal: Journal,
        verifier_sha256: str | None,
        tell_worker: Callable[[str, tuple[Appearance, ...]], object],
    ) -> None:
        self._journal, self._sha256, self._tell_worker = journal, verifier_sha256, tell_worker
        self._by_camera: dict[str, dict[str, LookAlikeRow]] = {}
        """Each camera's look-alikes by id, oldest first, without their crops."""
        with journal.read() as session:
            for row in session.scalars(select(LookAlikeRow).order_by(LookAlikeRow.number)):
                self._remember(row)

    def count(self, *, learnt: bool) -> int:
        return len(_in_state(self._all(), learnt=learnt))

    def page(self, cursor: int | None, limit: int, only: LookAlikeFilter) -> Page[LookAlike]:
        """A page of the look-alikes that match the filter, newest first."""
        ids = only.model_dump(include={"camera_id", "alert_id"}, exclude_none=True)
        wanted = [getattr(LookAlikeRow, name) == value for name, value in ids.items()]
        if only.state:
            is_offered = LookAlikeRow.learnt_at.is_(None)
            wanted.append(is_offered if only.state == "offered" else ~is_offered)
        return read_page(self._journal, LookAlikeRow, self._show, cursor, limit, *wanted)

    def get(self, look_alike_id: str) -> LookAlike:
        return self._show(self._read(look_alike_id))

    def crop(self, look_alike_id: str) -> bytes:
        return self._read(look_alike_id).jpeg

    def known_to_worker(self, camera_id: str) -> tuple[Appearance, ...]:
        """The appearances that the camera has learnt to keep quiet about."""
        learnt = _in_state(self._of(camera_id), learnt=True)
        return tuple(_appearance(e) for e in learnt if e.verifier_sha256 == self._sha256)

    def offer(self, tx: Transaction, alert: Alert, offers: Sequence[Offer]) -> None:
        """Keep a false alert's appearances for an admin. The oldest offers make room."""
        own = self._of(alert.camera_id)
        if self._sha256 is None or any(entry.alert_id == alert.id for entry in own):
            return
        # An operator who calls the same lamp false each night must not have it offered each time.
        known = [_appearance(entry) for entry in own if entry.verifier_sha256 == self._sha256]
        new = [o for o in offers if not any(is_repeat(o.appearance, other) for other in known)]
        surplus = _offers_beyond(own, MOST_FOR_A_CAMERA - len(new))
        others = (entry for entry in self._all() if entry not in surplus)
        self._remove(tx, [*surplus, *_offers_beyond(others, MOST_IN_ALL - len(new))])
        for offer in new:
            seen = offer.appearance
            row = LookAlikeRow(id=uuid.uuid4().hex, camera_id=alert.camera_id, alert_id=alert.id)
            row.label, row.box, row.liveliness = seen.label, seen.box, seen.liveliness
            row.logit, row.features = seen.logit, np.array(seen.features, _FEATURE).tobytes()
            row.verifier_sha256, row.jpeg, row.offered_at = self._sha256, offer.jpeg, tx.now
            self._put(tx, row)

    def learn(self, look_alike_id: str, by: str) -> LookAlike:
        """Accept an offer, so that its thing stays quiet. Doing so again changes nothing."""
        row = self._read(look_alike_id).copy()
        with self._journal.write() as tx:
            entry = self._require(row.id)
            if entry.learnt_at:
                return self._show(entry)
            if row.verifier_sha256 != self._sha256:
                raise ConflictError("the verifier that saw this is not in use, so it has no effect")
            for entries, most, whose in (
                (self._of(row.camera_id), MOST_FOR_A_CAMERA, "a camera"),
                (self._all(), MOST_IN_ALL, "a service"),
            ):
                if len(_in_state(entries, learnt=True)) >= most:
                    raise ConflictError(f"{whose} learns {most} look-alikes at most: undo one")
            row.learnt_at, row.learnt_by = tx.now, by
            tx.audit(by, "look_alike.learnt", row.id, _about(row))
            self._put(tx, row)
            tx.on_commit.append(partial(self._update_worker, row.camera_id))
        return self._show(row)

    def delete(self, look_alike_id: str, by: str) -> None:
        """Decline an offer, or undo what was learnt."""
        with self._journal.write() as tx:
            entry = self._require(look_alike_id)
            if not entry.learnt_at:
                tx.audit(by, "look_alike.declined", entry.id, _about(entry))
            self._undo(tx, [entry], by, "")

    def follow_verdict(self, tx: Transaction, alert: Alert, extent: Box) -> None:
        """Undo what an alert's new verdict contradicts. `extent` is around all its places."""
        own, by = self._of(alert.camera_id), alert.changed_by or ""
        if alert.verdict == "real":
            there = [e for e in own if e.alert_id == alert.id or same_place(_box(e), extent)]
            self._undo(tx, there, by, f", since alert {alert.id} in its place is real")
        elif alert.verdict != "false":
            its = [entry for entry in own if entry.alert_id == alert.id]
            self._undo(tx, its, by, ", since that alert's verdict no longer stands")

    def close_camera(self, tx: Transaction, camera_id: str) -> None:
        """Delete the look-alikes of a camera that is being deleted."""
        self._remove(tx, self._of(camera_id))

    def close_alert(self, tx: Transaction, alert: Alert) -> None:
        """Delete the offers of an alert that is being deleted. What was learnt of it stays."""
        offers = _in_state(self._of(alert.camera_id), learnt=False)
        self._remove(tx, [entry for entry in offers if entry.alert_id == alert.id])

    def prune(self, is_old: Callable[[datetime], bool]) -> int:
        """Delete and count the old offers that nobody has taken up. What is learnt has no end."""
        old = [e for e in _in_state(self._all(), learnt=False) if is_old(e.offered_at)]
        count = 0
        for first in range(0, len(old), _PRUNED_AT_ONCE):
            with self._journal.write() as tx:
                part = old[first : first + _PRUNED_AT_ONCE]
                still = [entry for entry in part if entry in self._of(entry.camera_id)]
                self._remove(tx, still)
            count += len(still)
        return count

    def _of(self, camera_id: str) -> list[LookAlikeRow]:
        return list(self._by_camera.get(camera_id, {}).copy().values())

    def _all(self) -> list[LookAlikeRow]:
        return [entry for camera_id in self._by_camera.copy() for entry in self._of(camera_id)]

    def _require(self, look_alike_id: str) -> LookAlikeRow:
        for entries in self._by_camera.values():
            if entry := entries.get(look_alike_id):
                return entry
        raise NotFoundError(_UNKNOWN)

    def _read(self, look_alike_id: str) -> LookAlikeRow:
        query = select(LookAlikeRow).where(LookAlikeRow.id == look_alike_id)
        with self._journal.read() as session:
            if row := session.scalar(query.options(undefer(LookAlikeRow.jpeg))):
                return row
        raise NotFoundError(_UNKNOWN)

    def _put(self, tx: Transaction, row: LookAlikeRow) -> None:
        tx.put(row)
        without_crop = LookAlikeRow(**row.values() | {"jpeg": b""})
        tx.on_commit.append(partial(self._remember, without_crop))

    def _undo(self, tx: Transaction, entries: Sequence[LookAlikeRow], by: str, why: str) -> None:
        self._remove(tx, entries)
        learnt = _in_state(entries, learnt=True)
        for entry in learnt:
            tx.audit(by, "look_alike.undone", entry.id, _about(entry) + why)
        if learnt:
            tx.on_commit.append(partial(self._update_worker, learnt[0].camera_id))

    def _remove(self, tx: Transaction, entries: Iterable[LookAlikeRow]) -> None:
        for entry in entries:
            tx.remove(entry)
            tx.on_commit.append(partial(self._forget, entry))

    def _remember(self, entry: LookAlikeRow) -> None:
        self._by_camera.setdefault(entry.camera_id, {})[entry.id] = entry

    def _forget(self, entry: LookAlikeRow) -> None:
        del self._by_camera[entry.camera_id][entry.id]
        if not self._by_camera[entry.camera_id]:
            del self._by_camera[entry.camera_id]

    def _update_worker(self, camera_id: str) -> None:
        self._tell_worker(camera_id, self.known_to_worker(camera_id))

    def _show(self, row: LookAlikeRow) -> LookAlike:
        state = "learnt" if row.learnt_at else "offered"
        own = {"state": state, "outdated": row.verifier_sha256 != self._sha256}
        stored = {name: getattr(row, name) for name in LookAlike.model_fields.keys() - own}
        return LookAlike.model_validate(stored | own)


def _box(entry: LookAlikeRow) -> Box:
    x1, y1, x2, y2 = entry.box
    return x1, y1, x2, y2


def _appearance(entry: LookAlikeRow) -> Appearance:
    features = tuple(np.frombuffer(entry.features, _FEATURE).tolist())
    return Appearance(entry.label, _box(entry), entry.liveliness, entry.logit, features)


def _in_state(entries: Iterable[LookAlikeRow], *, learnt: bool) -> list[LookAlikeRow]:
    return [entry for entry in entries if (entry.learnt_at is not None) == learnt]


def _offers_beyond(entries: Iterable[LookAlikeRow], most: int) -> list[LookAlikeRow]:
    """The oldest offers, without which `most` are left."""
    offers = sorted(_in_state(entries, learnt=False), key=lambda entry: entry.offered_at)
    return offers[: max(0, len(offers) - most)]


def _about(entry: LookAlikeRow) -> str:
    return f"{entry.label} on camera {entry.camera_id}, from alert {entry.alert_id}"
