"""Opening the database, and bringing it up to date."""

import sqlite3
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Connection, Engine, create_engine, event
from sqlalchemy.exc import ArgumentError, DBAPIError

from plumewatch.errors import InputError


def open_database(url: str | URL) -> Engine:
    """An engine on a database with the newest tables."""
    try:
        # Parameters hold camera passwords, and would otherwise be quoted in errors.
        engine = create_engine(url, hide_parameters=True)
    except (ArgumentError, ValueError):
        raise InputError("--database-url must look like sqlite:////path/to/file.db") from None
    except ImportError as error:
        raise InputError(f"--database-url needs the Python package {error.name}") from None
    if engine.dialect.name == "sqlite":
        _prepare_sqlite(engine)
    config = Config()
    folder = Path(__file__).with_name("migrations")
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    where = engine.url.database
    try:
        with engine.begin() as config.attributes["connection"]:
            command.upgrade(config, "head")
    except CommandError:
        raise InputError(f"the database {where} was written by a newer Plumewatch") from None
    except DBAPIError as error:
        raise InputError(f"the database {where} cannot be opened: {error.orig}") from None
    return engine


def _prepare_sqlite(engine: Engine) -> None:
    if engine.url.database in (None, "", ":memory:"):
        raise InputError("--database-url must name a file: alerts have to outlast a restart")
    # It holds camera passwords. SQLite gives its side files the same mode.
    file = Path(engine.url.database or "")
    if not file.exists():
        file.touch(0o600)

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        # The driver's own transactions leave out reads and schema changes.
        connection.isolation_level = None
        # Only a stranger can hold the lock, and an alarm must not wait long for one.
        connection.execute("PRAGMA busy_timeout = 1000")
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA secure_delete = ON")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN")
