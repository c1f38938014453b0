"""A database that has been lost beside a site's files stops the start, and nothing is changed."""

import os
import shutil
import sqlite3
from contextlib import closing

import psycopg
import pytest

from plumewatch.cli import checks
from plumewatch.errors import InputError
from plumewatch.store.backup import back_up
from plumewatch.store.tables import Table
from tests.support.disk import filled, small_disk
from tests.unit.store.test_secrets import ALL, add_secrets, fill, opened, secrets_of

SNAPSHOT = f"evidence/{'a' * 32}.jpg"


def delete_rows(file):
    with closing(sqlite3.connect(file)) as database, database:
        for name in Table.metadata.tables:
            database.execute(f"DELETE FROM {name}")


def replace_with_a_new_one(file):
    file.unlink()
    with closing(sqlite3.connect(file)) as database:
        database.execute("VACUUM")


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and "-shm" not in path.name)
    return {path: content for path in files if (content := path.read_bytes())}


def assert_refused(folder, url=None):
    before = contents(folder)
    with pytest.raises(InputError, match=r"(backup|dump).*To start anew on purpose") as refusal:
        secrets_of(folder, url)
    (finding,) = checks.database(folder, url, None)
    assert (finding.result, f"{finding.message}. {finding.fix}") == ("FAIL", str(refusal.value))
    assert contents(folder) == before


@pytest.mark.parametrize(
    "lose",
    [
        os.unlink,
        delete_rows,
        replace_with_a_new_one,
        *(lambda file, size=size: os.truncate(file, size) for size in (0, 1, 4096, 50_000)),
        lambda file: file.write_bytes(bytes(file.stat().st_size)),
    ],
)
def test_a_lost_sqlite_file_beside_evidence_is_refused_and_not_backed_up(tmp_path, lose):
    fill(data := tmp_path / "data")
    (data / SNAPSHOT).write_bytes(b"picture")
    lose(data / "plumewatch.db")
    assert_refused(data)
    with pytest.raises(InputError, match="database"):
        back_up(data, data / "plumewatch.db", tmp_path / "backup")


def test_a_new_site_starts_with_a_volume_mounted_for_its_evidence(tmp_path):
    (tmp_path / "evidence/lost+found").mkdir(parents=True)
    assert secrets_of(tmp_path) == ([], [])


def test_a_site_that_never_had_an_alert_is_known_by_its_cameras_views(tmp_path):
    fill(tmp_path)
    (tmp_path / "outlines/c").write_bytes(b"view")
    (tmp_path / "plumewatch.db").unlink()
    assert_refused(tmp_path)
    (tmp_path / "outlines").rename(tmp_path / "moved")
    assert secrets_of(tmp_path) == ([], [])


@pytest.mark.parametrize("lose", [os.unlink, lambda file: os.truncate(file, 0)])
def test_a_log_that_is_left_alone_is_kept(tmp_path, lose):
    with opened(tmp_path / "running") as storage:
        add_secrets(storage)
        for name in ("crashed", "lost"):
            shutil.copytree(tmp_path / "running", tmp_path / name)
    lose(tmp_path / "lost/plumewatch.db")
    assert_refused(tmp_path / "lost")
    assert secrets_of(tmp_path / "crashed") == ALL


@pytest.mark.usefixtures("needs_mount")
def test_a_site_that_was_stopped_opens_on_a_disk_that_has_filled_since(tmp_path):
    with small_disk(data := tmp_path / "data"):
        fill(data)
        assert (data / "plumewatch.db-wal").stat().st_size == 0
        with filled(data):
            assert secrets_of(data) == secrets_of(data) == ALL


def test_an_empty_postgresql_database_is_refused_and_gets_no_tables(tmp_path, postgres):
    url, empty = postgres.new_database(), postgres.new_database()
    fill(tmp_path, url)
    assert_refused(tmp_path, empty)
    with psycopg.connect(empty) as connection:
        assert not connection.execute("SELECT * FROM pg_stat_user_tables").fetchall()
    (tmp_path / SNAPSHOT).write_bytes(b"picture")
    assert secrets_of(tmp_path, url) == ALL
    with psycopg.connect(url) as connection:
        connection.execute(f"TRUNCATE {', '.join(Table.metadata.tables)}")
    assert_refused(tmp_path, url)
