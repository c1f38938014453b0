"""Opening the database, and bringing it up to date."""

import contextlib
import logging
import sqlite3
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url, text
from sqlalchemy.exc import ArgumentError, DBAPIError

from plumewatch.errors import InputError, missing_extra
from plumewatch.store.keys import KEY_FILE, Key
from plumewatch.store.secret_columns import KEYS, check_key

log = logging.getLogger(__name__)

_PLAIN_COPIES = "FROM marks WHERE id = 'plain_copies'"
_NOT_ERASED = "Until a later start, the database's files may hold unencrypted passwords: %s"
# A server that is cut off is noticed in seconds, and not after TCP's quarter of an hour.
_LIBPQ_DEFAULTS = {
    "application_name": "plumewatch",
    "client_encoding": "utf8",
    "connect_timeout": "2",
    "tcp_user_timeout": "3000",
    "keepalives_idle": "2",
    "keepalives_interval": "1",
}


def open_database(url: str | URL, key_file: Path | None = None) -> Engine:
    """An engine on a database with the newest tables. By default SQLite's key is beside it."""
    if key_file is None and str(url).startswith("sqlite"):
        key_file = Path(parse_url(url).database or "").parent / KEY_FILE
    engine = make_engine(url, key_file)
    try:
        with engine.begin() as connection:
            migrate(connection)
    except DBAPIError as error:
        raise unopenable(engine, error) from None
    erase_plain_copies(engine)
    return engine


def make_engine(url: str | URL, key_file: Path | None = None) -> Engine:
    """An unconnected engine. With no `key_file`, only this process can read what it encrypts."""
    engine = _create_engine(parse_url(url))
    KEYS[engine.dialect] = Key(key_file)
    return engine


def parse_url(given: str | URL) -> URL:
    """The parsed URL, or one of an unknown scheme, since the parser's error would quote it."""
    try:
        return make_url(given)
    except (ArgumentError, ValueError):
        return URL.create("unknown")


def _create_engine(url: URL) -> Engine:
    """An engine whose errors quote no parameters, since those hold camera passwords."""
    kind = url.drivername.partition("+")[0]
    if kind == "sqlite":
        return _prepare_sqlite(create_engine(url, hide_parameters=True))
    if kind not in ("postgresql", "postgres"):
        raise InputError(
            "--database-url must look like sqlite:////path/to/file.db "
            "or postgresql://user:password@host/database"
        )
    # The rest of the password would be taken for the host, and be quoted as that.
    if "@" in f"{url.host}{url.database}":
        raise InputError("--database-url: write an @ in the password as %40, and a / as %2F")
    try:
        return create_engine(
            url.set(drivername="postgresql+psycopg", query=_LIBPQ_DEFAULTS | dict(url.query)),
            hide_parameters=True,
            isolation_level="REPEATABLE READ",
            pool_pre_ping=True,
            # Reads that hang on a frozen server must leave a connection for its lock.
            max_overflow=-1,
        )
    except ImportError:
        raise InputError(missing_extra("PostgreSQL", "cluster")) from None


def migrate(connection: Connection) -> None:
    """Read the site's key or make its first, and upgrade the tables in the same transaction."""
    if not check_key(connection):
        KEYS[connection.dialect].read_or_make()
    upgrade_tables(connection)


def upgrade_tables(connection: Connection) -> None:
    """Run the migrations that are due, without a look at the key."""
    config, folder = Config(), Path(__file__).with_name("migrations")
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    config.attributes["connection"] = connection
    try:
        command.upgrade(config, "head")
    except CommandError:
        where = connection.engine.url.database
        raise InputError(f"the database {where} was written by a newer Plumewatch") from None


def erase_plain_copies(engine: Engine) -> None:
    """Rewrite the files in which passwords lay before they were encrypted, if that is still due.

    It takes room, so on a full disk it is left for the next start.
    """
    try:
        with engine.connect() as connection:
            if not connection.scalar(text(f"SELECT count(*) {_PLAIN_COPIES}")):
                return
        with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            # It is closed afterwards, so that no other user of the pool gets its settings.
            connection.detach()
            if engine.dialect.name == "postgresql":
                connection.exec_driver_sql("SET lock_timeout = '1s'")
                # The planner's statistics hold samples of each column.
                connection.exec_driver_sql("VACUUM (FULL, ANALYZE) cameras, channels")
            else:
                connection.exec_driver_sql("VACUUM")
                if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                    log.warning(_NOT_ERASED, "another program is reading it")
                    return
            connection.exec_driver_sql(f"DELETE {_PLAIN_COPIES}")
    except DBAPIError as error:
        log.warning(_NOT_ERASED, cause_of(error))


def read_only(file: Path) -> URL:
    """The URL of a SQLite file, for connections that never write to it."""
    query = {"mode": "ro", "uri": "true"}
    return URL.create("sqlite", database=file.absolute().as_uri(), query=query)


def close_sqlite(engine: Engine) -> None:
    """Move the log into the file, and leave the side files that the next start needs.

    A full disk would have no room for them. SQLite deletes them, but not when it may only read.
    """
    engine.dispose()
    reader = make_engine(read_only(Path(engine.url.database or "")))
    with contextlib.suppress(DBAPIError), reader.connect() as connection:
        connection.exec_driver_sql("PRAGMA schema_version")
    reader.dispose()


def cause_of(error: DBAPIError) -> str:
    """An error's first line. PostgreSQL's further ones may quote a row, with its secrets."""
    return " ".join(str(error.orig).partition("\n")[0].split())


def unopenable(engine: Engine, error: DBAPIError) -> InputError:
    return InputError(f"the database {engine.url.database} cannot be opened: {cause_of(error)}")


def _prepare_sqlite(engine: Engine) -> Engine:
    if engine.url.database in (None, "", ":memory:"):
        raise InputError("--database-url must name a file: alerts have to outlast a restart")
    is_writable = engine.url.query.get("mode") != "ro"
    # SQLite gives its side files the same mode.
    file = Path(engine.url.database or "")
    if is_writable and not file.exists():
        file.touch(0o600)

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        # The driver's own transactions leave out reads and schema changes.
        connection.isolation_level = None
        # Only a stranger can hold the lock, and an alarm must not wait long for one.
        # It must also fail within the time in which the journal can still refuse a change.
        connection.execute("PRAGMA busy_timeout = 400")
        if is_writable:
            connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA secure_delete = ON")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        if connection.get_execution_options().get("isolation_level") != "AUTOCOMMIT":
            connection.exec_driver_sql("BEGIN")

    return engine
