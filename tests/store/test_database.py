import sqlite3

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from plumewatch.errors import InputError
from plumewatch.store.database import open_database
from plumewatch.store.journal import Journal
from plumewatch.store.tables import Table


def test_the_migrations_build_exactly_the_tables(tmp_path):
    with open_database(f"sqlite:///{tmp_path}/a.db").connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Table.metadata) == []
        assert connection.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"


def test_a_newer_or_damaged_database_is_refused_and_left_alone(tmp_path):
    newer, damaged = tmp_path / "newer.db", tmp_path / "damaged.db"
    open_database(f"sqlite:///{newer}").dispose()
    with sqlite3.connect(newer) as connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    damaged.write_text("not a database" * 100)
    with pytest.raises(InputError, match="newer Plumewatch"):
        open_database(f"sqlite:///{newer}")
    with pytest.raises(InputError, match="not a database"):
        open_database(f"sqlite:///{damaged}")
    assert damaged.read_text() == "not a database" * 100


def test_a_failed_change_tells_nobody_and_a_seq_is_never_reused(tmp_path):
    engine = open_database(f"sqlite:///{tmp_path}/a.db")
    journal, told = Journal(engine), []
    journal.on_stored = lambda events: told.append((events[0].seq, journal.last_seq()))
    with pytest.raises(ZeroDivisionError), journal.write() as tx:
        tx.record("alert.opened", "a", {"score": 1})
        tx.afterwards.append(lambda: told.append("afterwards"))
        raise ZeroDivisionError
    for _ in range(2):
        with journal.write() as tx:
            tx.record("alert.opened", "a", {})
        with engine.begin() as connection:
            connection.exec_driver_sql("DELETE FROM events")
    assert told == [(1, 1), (2, 2)]
