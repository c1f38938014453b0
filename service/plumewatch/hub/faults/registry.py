"""Faults that stand, of cameras and of the service, and their events."""

import logging
import uuid
from collections.abc import Callable, Mapping
from functools import partial

from sqlalchemy import select

from plumewatch.cameras.faults import Fault, Reason
from plumewatch.hub.faults.debouncer import Debouncer
from plumewatch.hub.schemas.common import StandingFault
from plumewatch.judgement.tamper import MESSAGES, TamperKind
from plumewatch.store.journal import Journal, Transaction
from plumewatch.store.tables import CameraRow, FaultRow

log = logging.getLogger(__name__)

_LINK = "link"
_PICTURE = "picture"
_Key = tuple[str | None, str]
"""A camera and `_LINK` or `_PICTURE`; or else a channel or nothing, and the service's reason."""


class Faults:
    """The faults that stand. A camera has one of its link and one of its picture at most."""

    def __init__(self, journal: Journal, node_of: Callable[[str], str | None]) -> None:
        self._node_of = node_of
        with journal.read() as session:
            self._standing = {_key(row): row for row in session.scalars(select(FaultRow))}
        self._debouncers = {
            row.camera_id: Debouncer(Fault(Reason(row.reason), row.message))
            for (_, kind), row in self._standing.items()
            if row.camera_id and kind == _LINK
        }

    def of_camera(self, camera_id: str) -> list[StandingFault]:
        rows = (self._standing.get((camera_id, kind)) for kind in (_LINK, _PICTURE))
        return [StandingFault.model_validate(row) for row in rows if row]

    def has_any(self, camera_id: str) -> bool:
        return (camera_id, _LINK) in self._standing or (camera_id, _PICTURE) in self._standing

    def of_service(self) -> list[StandingFault]:
        rows = self._standing.copy().values()
        return [StandingFault.model_validate(row) for row in rows if not row.camera_id]

    def picture_fault(self, camera_id: str) -> TamperKind | None:
        row = self._standing.get((camera_id, _PICTURE))
        return TamperKind(row.reason) if row else None

    def reported_link(self, camera_id: str) -> Fault | None:
        """The last fault that was reported of a camera's link, unless it has been well since."""
        debouncer = self._debouncers.get(camera_id)
        return debouncer.reported if debouncer else None

    def expect_news(self, camera_id: str) -> None:
        self._debouncers.setdefault(camera_id, Debouncer()).expect_news()

    def set_link(self, tx: Transaction, camera: CameraRow, fault: Fault | None) -> None:
        """Report a camera's link. A new reason replaces the old, with no recovery in between."""
        self._debouncers.setdefault(camera.id, Debouncer()).report(fault, tx.monotonic_s)
        self._follow_debouncer(tx, camera)

    def settle(self, tx: Transaction, cameras: Mapping[str, CameraRow]) -> None:
        """Announce the recoveries and the new reasons that have lasted."""
        for camera_id, debouncer in self._debouncers.items():
            if debouncer.is_pending and camera_id in cameras and not cameras[camera_id].paused:
                debouncer.settle(tx.monotonic_s)
                self._follow_debouncer(tx, cameras[camera_id])

    def set_picture(self, tx: Transaction, camera: CameraRow, tamper: TamperKind | None) -> None:
        if tamper:
            self._raise(tx, camera, FaultRow(reason=tamper.value, message=MESSAGES[tamper]))
        else:
            self._clear(tx, camera, (camera.id, _PICTURE), "its picture is sound again")

    def close_camera(self, tx: Transaction, camera: CameraRow) -> None:
        for kind in (_LINK, _PICTURE):
            self._clear(tx, camera, (camera.id, kind), "the camera was deleted")
        tx.on_commit.append(partial(self._debouncers.pop, camera.id, None))

    def set_service(
        self,
        tx: Transaction,
        reason: str,
        message: str | None,
        channel_id: str | None = None,
        *,
        anew: bool = False,
    ) -> None:
        """Raise the service's fault of this reason, or with no message clear it.

        `anew` announces it though one of that reason stands, which it then replaces.
        """
        if message:
            row = FaultRow(reason=reason, message=message, channel_id=channel_id)
            self._raise(tx, None, row, anew)
        else:
            self._clear(tx, None, (channel_id, reason), None)

    def clear_service(self, tx: Transaction, reason: str, message: str | None) -> None:
        """End the service's fault of this reason, if one stands, perhaps in words of its own."""
        self._clear(tx, None, (None, reason), message)

    def _follow_debouncer(self, tx: Transaction, camera: CameraRow) -> None:
        if fault := self._debouncers[camera.id].told:
            self._raise(tx, camera, FaultRow(reason=fault.reason.value, message=fault.message))
        else:
            self._clear(tx, camera, (camera.id, _LINK), "it is watched again")

    def _raise(
        self, tx: Transaction, camera: CameraRow | None, row: FaultRow, anew: bool = False
    ) -> None:
        row.id, row.since, row.camera_id = uuid.uuid4().hex, tx.now, camera.id if camera else None
        standing = self._standing.get(_key(row))
        if standing and standing.reason == row.reason and not anew:
            if standing.message == row.message:
                return
            row.id, row.since = standing.id, standing.since
        else:
            if standing:
                tx.remove(standing)
            self._announce(tx, "fault", camera, row, row.message)
        tx.put(row)
        tx.on_commit.append(partial(self._standing.update, {_key(row): row}))

    def _clear(self, tx: Transaction, camera: CameraRow | None, key: _Key, why: str | None) -> None:
        if row := self._standing.get(key):
            tx.remove(row)
            tx.on_commit.append(partial(self._standing.pop, key))
            self._announce(tx, "recovered", camera, row, why or f"this is over: {row.message}")

    def _announce(
        self, tx: Transaction, news: str, camera: CameraRow | None, row: FaultRow, message: str
    ) -> None:
        kind = f"{'camera' if camera else 'service'}.{news}"
        about = {"camera_id": camera.id, "camera_name": camera.name} if camera else {}
        node = self._node_of(camera.id) if camera else None
        about |= {"node": node} if node else {}
        about |= {"channel_id": row.channel_id} if row.channel_id else {}
        tx.record(kind, row.id, {**about, "reason": row.reason, "message": message})
        level = logging.WARNING if news == "fault" else logging.INFO
        where = f" on {camera.name!r}" if camera else ""
        tx.on_commit.append(partial(log.log, level, "%s%s: %s", kind, where, message))


def _key(row: FaultRow) -> _Key:
    if row.camera_id:
        return row.camera_id, _PICTURE if row.reason in MESSAGES else _LINK
    return row.channel_id, row.reason
