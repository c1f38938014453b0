import sqlite3

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext

from plumewatch.errors import InputError
from plumewatch.store.database import make_engine, open_database
from plumewatch.store.journal import Journal
from plumewatch.store.tables import CameraRow, FaultRow, Table


def test_the_migrations_build_exactly_the_tables(database_url):
    with open_database(database_url).connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Table.metadata) == []
        if connection.dialect.name == "sqlite":
            assert connection.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"


def test_a_database_of_the_first_revision_keeps_its_cameras(database_url):
    url, config = database_url, Config()
    config.set_main_option("script_location", "plumewatch.store:migrations")
    with make_engine(url).begin() as config.attributes["connection"]:
        command.upgrade(config, "0001")
        config.attributes["connection"].exec_driver_sql(
            "INSERT INTO cameras VALUES (1, 'c', 'Yard', 'u', 'u', 'p', 'tcp', false, '2026-01-01')"
        )
    with Journal(open_database(url)).read() as session:
        row = session.get(CameraRow, 1)
    assert (row.name, row.password, row.policy, row.schedule) == ("Yard", "p", {}, None)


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


def test_a_failed_change_has_no_effect_and_a_seq_is_never_reused(database_url):
    engine, done = open_database(database_url), []
    with pytest.raises(ZeroDivisionError), Journal(engine).write() as tx:
        tx.record("alert.opened", "a", {"score": 1})
        tx.on_commit.append(lambda: done.append(True))
        raise ZeroDivisionError
    assert done == []
    for seq in (1, 2):
        journal = Journal(engine)
        with journal.write() as tx:
            tx.record("alert.opened", "a", {})
        assert [event.seq for event in journal.events_after(0, 10)] == [seq]
        with engine.begin() as connection:
            connection.exec_driver_sql("DELETE FROM events")


def test_a_nul_in_a_cameras_message_blocks_nothing(database_url):
    journal = Journal(open_database(database_url))
    with journal.write() as tx:
        tx.put(FaultRow(id="f", reason="unreachable", message="a\0b", since=tx.now))
        tx.record("camera.fault", "f", {"message": "a\0b"})
    assert journal.events_after(0, 10)[0].data == {"message": "a\0b"}
