"""Faults that stand, of cameras and of the service, and their events."""

import logging
import uuid
from functools import partial

from sqlalchemy import select

from plumewatch.cameras.faults import Fault
from plumewatch.store.journal import Transaction
from plumewatch.store.tables import CameraRow, FaultRow

log = logging.getLogger(__name__)


def set_camera_fault(
    tx: Transaction, camera: CameraRow, fault: Fault | None, cleared_by: str = "it is watched again"
) -> None:
    """Make `fault` the camera's only one. A new reason takes over with no recovery in between."""
    standing = tx.scalar(select(FaultRow).where(FaultRow.camera_id == camera.id))
    if standing and fault and standing.reason == fault.reason:
        standing.message = fault.message
        return
    about = {"camera_id": camera.id, "camera_name": camera.name}
    if standing:
        tx.delete(standing)
    if fault:
        _raise(tx, "camera", fault.reason.value, fault.message, about)
    elif standing:
        _tell(tx, "camera.recovered", standing, cleared_by, about)


def set_service_fault(tx: Transaction, reason: str, message: str | None) -> None:
    """Raise the service's fault of this reason, or with no message clear it."""
    same = select(FaultRow).where(FaultRow.camera_id.is_(None), FaultRow.reason == reason)
    standing = tx.scalar(same)
    if standing and message:
        standing.message = message
    elif message:
        _raise(tx, "service", reason, message, {})
    elif standing:
        tx.delete(standing)
        _tell(tx, "service.recovered", standing, f"the {reason} works again", {})


def _raise(tx: Transaction, scope: str, reason: str, message: str, about: dict[str, str]) -> None:
    row = FaultRow(
        id=uuid.uuid4().hex,
        camera_id=about.get("camera_id"),
        reason=reason,
        message=message,
        since=tx.now,
    )
    tx.add(row)
    _tell(tx, f"{scope}.fault", row, message, about)


def _tell(tx: Transaction, kind: str, row: FaultRow, message: str, about: dict[str, str]) -> None:
    tx.record(kind, row.id, {**about, "reason": row.reason, "message": message})
    level = logging.WARNING if kind.endswith(".fault") else logging.INFO
    name = f" on {about['camera_name']!r}" if about else ""
    tx.afterwards.append(partial(log.log, level, "%s%s: %s", kind, name, message))
