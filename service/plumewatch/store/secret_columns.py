"""The columns that hold passwords, which are encrypted with their engine's key."""

import json
from collections.abc import Iterator
from typing import Any
from weakref import WeakKeyDictionary

from sqlalchemy import JSON, Connection, Dialect, Text, TypeDecorator, column, select, table

from plumewatch.store.keys import Key, locked_out

KEYS: WeakKeyDictionary[Dialect, Key] = WeakKeyDictionary()
"""Each engine's key, by its dialect, which is all that a column's type is told of the engine."""
RAW_CAMERAS = table("cameras", *map(column, ("id", "name", "url", "password")))
RAW_CHANNELS = table("channels", column("id"), column("settings", JSON))
ENCRYPTED = "encrypted"
_FIRST_REVISION = "0009"


class SecretText(TypeDecorator[str]):
    """Encrypted text. Equal texts are stored unlike, so no query can filter or sort by it."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return None if value is None else KEYS[dialect].encrypt(value)

    def process_result_value(self, value: str | None, dialect: Dialect) -> str | None:
        return None if value is None else KEYS[dialect].decrypt(value)


class SecretJson(TypeDecorator[dict[str, Any]]):
    """An encrypted object, of which only the name can be read without the key."""

    impl = JSON
    cache_ok = True

    def process_bind_param(self, value: dict[str, Any] | None, dialect: Dialect) -> Any:
        name = (value or {}).get("name")
        return {"name": name, ENCRYPTED: KEYS[dialect].encrypt(json.dumps(value))}

    def process_result_value(self, value: Any, dialect: Dialect) -> Any:
        return json.loads(KEYS[dialect].decrypt(value[ENCRYPTED]))


def check_key(connection: Connection) -> bool:
    """Whether secrets are stored. It raises if the key cannot read them, and writes nothing."""
    key = KEYS[connection.dialect]
    if (token := next(_samples(connection), None)) is None:
        return False
    if problem := key.read():
        raise locked_out(problem)
    key.decrypt(token)
    return True


def is_encrypted(connection: Connection) -> bool:
    """Whether the database's revision is one that encrypts."""
    if not connection.dialect.has_table(connection, "alembic_version"):
        return False
    revision = connection.scalar(select(table("alembic_version", column("version_num"))))
    return bool(revision and revision >= _FIRST_REVISION)


def _samples(connection: Connection) -> Iterator[str]:
    if is_encrypted(connection):
        yield from connection.scalars(select(RAW_CAMERAS.c.url).limit(1)).all()
        for settings in connection.scalars(select(RAW_CHANNELS.c.settings).limit(1)).all():
            yield settings[ENCRYPTED]
