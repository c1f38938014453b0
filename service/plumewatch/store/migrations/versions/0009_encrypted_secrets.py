"""Cameras' URLs and passwords, and channels' settings, are encrypted."""

import json

import sqlalchemy as sa
from alembic import op

from plumewatch.store.secret_columns import KEYS

revision = "0009"
down_revision = "0008"

_CAMERAS = sa.table("cameras", *map(sa.column, ("id", "url", "password")))
_CHANNELS = sa.table("channels", sa.column("id"), sa.column("settings", sa.JSON))


def upgrade() -> None:
    connection = op.get_bind()
    encrypt = KEYS[connection.dialect].encrypt
    cameras = connection.execute(sa.select(_CAMERAS)).all()
    for camera_id, url, password in cameras:
        own = sa.update(_CAMERAS).where(_CAMERAS.c.id == camera_id)
        hidden = None if password is None else encrypt(password)
        connection.execute(own.values(url=encrypt(url), password=hidden))
    channels = connection.execute(sa.select(_CHANNELS)).all()
    for channel_id, settings in channels:
        own = sa.update(_CHANNELS).where(_CHANNELS.c.id == channel_id)
        stored = {"name": settings.get("name"), "encrypted": encrypt(json.dumps(settings))}
        connection.execute(own.values(settings=stored))
    # Old copies of the rows, and of deleted ones, go once this transaction is over.
    if cameras or channels or connection.scalar(sa.text("SELECT count(*) FROM audit")):
        op.execute("INSERT INTO marks (id, value) VALUES ('plain_copies', 1)")
