"""The way on for a site that has lost its key."""

from dataclasses import dataclass

from sqlalchemy import Connection, delete, insert, select, update

from plumewatch.clock import Clock
from plumewatch.errors import ConflictError
from plumewatch.store.database import upgrade_tables
from plumewatch.store.journal import Transaction
from plumewatch.store.leader_lock import TRY_LOCK
from plumewatch.store.secret_columns import (
    ENCRYPTED,
    KEYS,
    RAW_CAMERAS,
    RAW_CHANNELS,
    is_encrypted,
)
from plumewatch.store.tables import AuditRow, CameraRow, ChannelRow, FaultRow

# No host has this name, so its camera has a fault until it is given its URL.
_NO_URL = "rtsp://enter-the-url-again.invalid/"


@dataclass(frozen=True)
class Unreadable:
    """The names, by id, of the cameras and channels that a key cannot decrypt."""

    cameras: dict[str, str]
    channels: dict[str, str]


def find_unreadable(connection: Connection) -> Unreadable:
    """What the connection's key cannot decrypt."""
    key = KEYS[connection.dialect]
    if not is_encrypted(connection):
        return Unreadable({}, {})
    key.read()
    return Unreadable(
        {
            row.id: row.name
            for row in connection.execute(select(RAW_CAMERAS))
            if not all(map(key.fits, filter(None, (row.url, row.password))))
        },
        {
            row.id: row.settings["name"]
            for row in connection.execute(select(RAW_CHANNELS))
            if not key.fits(row.settings[ENCRYPTED])
        },
    )


def forget(connection: Connection, lost: Unreadable) -> None:
    """Delete these channels, and take these cameras' URLs and passwords. All else stays."""
    if connection.dialect.name == "postgresql" and not connection.scalar(TRY_LOCK):
        raise ConflictError("a hub is running on that database")
    KEYS[connection.dialect].read_or_make()
    # Without its key, the site could not be started, and so not be upgraded either.
    upgrade_tables(connection)
    for camera_id in lost.cameras:
        own = update(CameraRow).where(CameraRow.id == camera_id)
        connection.execute(
            own.values(url=_NO_URL, username=None, password=None, secret_options=None)
        )
    connection.execute(delete(ChannelRow).where(ChannelRow.id.in_(lost.channels)))
    connection.execute(delete(FaultRow).where(FaultRow.channel_id.in_(lost.channels)))
    tx = Transaction(Clock())
    for action, names in (("camera.changed", lost.cameras), ("channel.deleted", lost.channels)):
        for subject_id, name in names.items():
            tx.audit("forget-secrets", action, subject_id, f"{name}, whose key was lost")
    for entry in tx.rows.values():
        connection.execute(insert(AuditRow), entry)
