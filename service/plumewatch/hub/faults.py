"""Faults that stand, of cameras and of the service, and their events."""

import logging
import uuid
from functools import partial

from sqlalchemy import select

from plumewatch.cameras.faults import Fault
from plumewatch.hub.records import StandingFault
from plumewatch.store.journal import Journal, Transaction
from plumewatch.store.tables import CameraRow, FaultRow

log = logging.getLogger(__name__)


class Faults:
    """A camera has one fault at most, and the service one for each reason."""

    def __init__(self, journal: Journal) -> None:
        with journal.read() as session:
            self._standing = {_key(row): row for row in session.scalars(select(FaultRow))}

    def of_camera(self, camera_id: str) -> list[StandingFault]:
        row = self._standing.get(camera_id)
        return [StandingFault.model_validate(row)] if row else []

    def set_camera(
        self,
        tx: Transaction,
        camera: CameraRow,
        fault: Fault | None,
        cleared_by: str = "it is watched again",
    ) -> None:
        """A fault of a new reason takes over from the old one, with no recovery in between."""
        if fault:
            self._raise(tx, camera, fault.reason.value, fault.message)
        elif standing := self._standing.get(camera.id):
            self._clear(tx, camera, standing, cleared_by)

    def set_service(self, tx: Transaction, reason: str, message: str | None) -> None:
        """Raise the service's fault of this reason, or with no message clear it."""
        if message:
            self._raise(tx, None, reason, message)
        elif standing := self._standing.get(reason):
            self._clear(tx, None, standing, f"the {reason} works again")

    def _raise(self, tx: Transaction, camera: CameraRow | None, reason: str, message: str) -> None:
        row = FaultRow(id=uuid.uuid4().hex, reason=reason, message=message, since=tx.now)
        row.camera_id = camera.id if camera else None
        standing = self._standing.get(_key(row))
        if standing and standing.reason == reason:
            if standing.message == message:
                return
            row.id, row.since = standing.id, standing.since
        else:
            if standing:
                tx.remove(standing)
            _tell(tx, "fault", camera, row, message)
        tx.put(row)
        tx.afterwards.append(partial(self._standing.update, {_key(row): row}))

    def _clear(
        self, tx: Transaction, camera: CameraRow | None, row: FaultRow, message: str
    ) -> None:
        tx.remove(row)
        tx.afterwards.append(partial(self._standing.pop, _key(row)))
        _tell(tx, "recovered", camera, row, message)


def _key(row: FaultRow) -> str:
    return row.camera_id or row.reason


def _tell(
    tx: Transaction, news: str, camera: CameraRow | None, row: FaultRow, message: str
) -> None:
    kind = f"{'camera' if camera else 'service'}.{news}"
    about = {"camera_id": camera.id, "camera_name": camera.name} if camera else {}
    tx.record(kind, row.id, {**about, "reason": row.reason, "message": message})
    level = logging.WARNING if news == "fault" else logging.INFO
    where = f" on {camera.name!r}" if camera else ""
    tx.afterwards.append(partial(log.log, level, "%s%s: %s", kind, where, message))
