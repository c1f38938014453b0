"""Copying a SQLite site into PostgreSQL."""

from sqlalchemy import Connection, Engine, func, insert, select, text
from sqlalchemy.exc import DBAPIError

from plumewatch.errors import ConflictError, InputError
from plumewatch.store.database import cause_of, migrate
from plumewatch.store.leader_lock import TRY_LOCK
from plumewatch.store.tables import Table

_ROWS_AT_ONCE = 1000


def copy_database(source: Engine, target: Engine) -> dict[str, int]:
    """Copy all or nothing, with the same ids and seqs, and count each table's rows."""
    try:
        with source.connect() as old, target.begin() as new:
            if not new.scalar(TRY_LOCK):
                raise ConflictError("a hub is running on that database")
            migrate(new)
            return {name: _copy(name, old, new) for name in Table.metadata.tables}
    except DBAPIError as error:
        raise InputError(f"nothing was copied: {cause_of(error)}") from None
    finally:
        target.dispose()


def _copy(name: str, old: Connection, new: Connection) -> int:
    table, count = Table.metadata.tables[name], 0
    if new.scalar(select(func.count()).select_from(table)):
        raise ConflictError("that database has been used by Plumewatch: give a new, empty one")
    for rows in old.execute(select(table)).mappings().partitions(_ROWS_AT_ONCE):
        new.execute(insert(table), [dict(row) for row in rows])
        count += len(rows)
    # It goes on after the highest that was ever given, which pruning may have deleted.
    highest = old.scalar(text("SELECT seq FROM sqlite_sequence WHERE name = :name"), {"name": name})
    if highest and table.autoincrement_column is not None:
        sequence = func.pg_get_serial_sequence(name, table.autoincrement_column.name)
        new.execute(select(func.setval(sequence, highest)))
    return count
