"""Telling a damaged database from one that is only away."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection, Engine
from sqlalchemy.exc import DBAPIError

from plumewatch.errors import InputError

DAMAGED = "the database is damaged; stop the service, and restore the data folder from a backup"
_SQLITE_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_POSTGRESQL_STATES = ("XX001", "XX002")
_PRIMARY_CODE = 0xFF


def is_damage(error: BaseException) -> bool:
    """Whether an error says that stored bytes are wrong, so that trying again cannot help."""
    cause = error.orig if isinstance(error, DBAPIError) else error
    return (
        getattr(cause, "sqlite_errorcode", 0) & _PRIMARY_CODE in _SQLITE_CODES
        or getattr(cause, "sqlstate", None) in _POSTGRESQL_STATES
        # SQLite keeps no checksum, so the end of a long value can be lost without its knowing.
        or isinstance(cause, json.JSONDecodeError)
    )


@contextmanager
def suppress_damage() -> Iterator[None]:
    """Go on after the block if it meets damage. Any other error is raised."""
    try:
        yield
    except Exception as error:
        if not is_damage(error):
            raise


@contextmanager
def naming_damage() -> Iterator[None]:
    """Turn an error that comes of damage into one that says what to do."""
    try:
        yield
    except Exception as error:
        if is_damage(error):
            raise InputError(DAMAGED) from None
        raise


def drop_cached_pages(connection: Connection) -> None:
    """Make SQLite read each page from the disk again, where it may since have changed."""
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("PRAGMA shrink_memory")


def find_damage(engine: Engine) -> bool:
    """Whether a reading of every page of an SQLite database finds one damaged."""
    if engine.dialect.name != "sqlite":
        return False
    with suppress_damage(), engine.connect() as connection:
        drop_cached_pages(connection)
        return bool(connection.exec_driver_sql("PRAGMA quick_check(1)").scalar() != "ok")
    return True
