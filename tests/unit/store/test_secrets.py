"""Passwords are encrypted, and a missing or wrong key loses nothing."""

import json
import shutil
import sqlite3
import threading
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import psycopg
import pytest
import typer
from alembic import command
from alembic.config import Config
from sqlalchemy import select
from typer.testing import CliRunner

from plumewatch.cli import checks
from plumewatch.cli.forget_secrets import forget_secrets
from plumewatch.clock import Clock
from plumewatch.errors import InputError
from plumewatch.hub.settings import Settings
from plumewatch.hub.startup import open_storage
from plumewatch.offline.dataset import export_judged
from plumewatch.store.backup import back_up
from plumewatch.store.copying import copy_database
from plumewatch.store.database import make_engine, open_database
from plumewatch.store.tables import AuditRow, CameraRow, ChannelRow

URL, PASSWORD = "http://127.0.0.1:9/a?pwd=hunter2-url", "hunter2-é\"'"
CHANNEL = {"name": "Guard", "kind": "apprise", "url": "json://u:hunter2-channel@127.0.0.1:9"}
ALL = [(URL, PASSWORD)], [CHANNEL]


@contextmanager
def opened(folder, url=None, key_file=None, on_standby=lambda: None):
    settings = Settings(data_dir=folder, database_url=url, key_file=key_file)
    with open_storage(settings, threading.Event(), on_standby, Clock()) as (_, journal, _):
        yield journal


def add_secrets(journal):
    with journal.write() as tx:
        camera = CameraRow(id="c", name="Yard", url=URL, username="u", password=PASSWORD)
        camera.transport, camera.paused, camera.verify_tls = "tcp", False, True
        camera.policy, camera.created_at = {"preset": "lookout"}, tx.now
        tx.put(camera)
        tx.put(ChannelRow(id="h", settings=CHANNEL, cursor=0, parked=[], created_at=tx.now))


def fill(*place):
    with opened(*place) as journal:
        add_secrets(journal)


def secrets_of(*place):
    with opened(*place) as journal, journal.read() as session:
        cameras = [tuple(row) for row in session.execute(select(CameraRow.url, CameraRow.password))]
        return cameras, list(session.scalars(select(ChannelRow.settings)))


def files_of(url):
    """The bytes of all the database's files, but for PostgreSQL's log."""
    if url.startswith("sqlite"):
        file = Path(url.removeprefix("sqlite:///"))
        return b"".join(path.read_bytes() for path in file.parent.glob(f"{file.name}*"))
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("CHECKPOINT")
        query = """SELECT pg_read_binary_file(pg_relation_filepath(oid)) FROM pg_class
            WHERE relnamespace = 'public'::regnamespace OR oid >= 16384 AND relkind = 't'"""
        samples = connection.execute("SELECT s::text FROM pg_stats s WHERE schemaname = 'public'")
        return str(samples.fetchall()).encode() + b"".join(
            row[0] for row in connection.execute(query)
        )


def write_plain(url):
    """As revision 0007 did, with a camera that has been deleted since."""
    config, engine = Config(), make_engine(url)
    config.set_main_option("script_location", "plumewatch.store:migrations")
    with engine.begin() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "0007")
        if url.startswith("sqlite"):
            connection.exec_driver_sql("PRAGMA secure_delete = OFF")
        quoted = PASSWORD.replace("'", "''")
        for camera_id, password in (("c", quoted), ("gone", "hunter2" * 2000)):
            connection.exec_driver_sql(
                "INSERT INTO cameras (id, name, url, password, transport, paused, created_at) "
                f"VALUES ('{camera_id}', 'Yard', '{URL}', '{password}', 'tcp', false, '2026-01-01')"
            )
        connection.exec_driver_sql(
            "INSERT INTO channels (id, settings, cursor, parked, created_at) "
            f"VALUES ('h', '{json.dumps(CHANNEL)}', 0, '[]', '2026-01-01')"
        )
        connection.exec_driver_sql("ANALYZE")
        connection.exec_driver_sql("DELETE FROM cameras WHERE id = 'gone'")
    engine.dispose()


def test_no_password_is_plain_and_the_key_is_private(tmp_path, database_url):
    fill(tmp_path / "data", database_url)
    assert b"Yard" in files_of(database_url) and b"hunter2" not in files_of(database_url)
    assert secrets_of(tmp_path / "data", database_url) == ALL
    assert (tmp_path / "data/secret.key").stat().st_mode & 0o777 == 0o600


def test_an_upgrade_encrypts_what_is_stored_and_leaves_no_plain_copy(tmp_path, database_url):
    write_plain(database_url)
    # An export must not encrypt under the feet of a running earlier release.
    with pytest.raises(InputError, match="no alert"):
        export_judged(database_url, tmp_path, tmp_path / "set")
    assert b"hunter2" in files_of(database_url)
    with opened(tmp_path / "data", database_url):
        assert b"hunter2" not in files_of(database_url)
    assert secrets_of(tmp_path / "data", database_url) == ALL


def test_plain_copies_that_cannot_be_erased_yet_go_at_the_next_start(tmp_path, caplog):
    write_plain(url := f"sqlite:///{tmp_path}/a.db")
    with closing(sqlite3.connect(tmp_path / "a.db", isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM cameras").fetchall()
        assert secrets_of(tmp_path / "data", url) == ALL
        assert "may hold unencrypted passwords" in caplog.text
        reader.execute("COMMIT")
        with opened(tmp_path / "data", url):
            assert b"hunter2" not in files_of(url)


def test_a_key_that_cannot_be_written_leaves_the_database_as_it_was(tmp_path):
    write_plain(url := f"sqlite:///{tmp_path}/a.db")
    with pytest.raises(InputError, match="cannot be made"):
        open_database(url, tmp_path / "no/folder/key")
    assert secrets_of(tmp_path / "data", url) == ALL


def test_a_missing_or_wrong_key_is_refused_and_never_replaced(tmp_path, database_url):
    fill(tmp_path, database_url)
    key = tmp_path / "secret.key"
    kept = key.rename(tmp_path / "elsewhere")
    for content, why in ((None, "is missing"), ("", "fewer than 32"), ("x" * 64, "does not fit")):
        if content is not None:
            key.write_text(content)
        with pytest.raises(InputError, match=f"{why}.*forget-secrets"):
            secrets_of(tmp_path, database_url)
        with pytest.raises(InputError, match=why):
            open_database(database_url, key)
        (finding,) = checks.database(tmp_path, database_url, None)
        assert (finding.result, why in finding.message) == ("FAIL", True)
        assert (key.read_text() if key.exists() else None) == content
    assert secrets_of(tmp_path, database_url, kept) == ALL
    assert [finding.result for finding in checks.database(tmp_path, database_url, kept)] == ["ok"]


def test_a_site_without_its_key_goes_on_with_all_but_its_secrets(tmp_path, database_url):
    app = typer.Typer()
    app.command()(forget_secrets)

    def run(typed):
        options = ["--data-dir", str(tmp_path), "--database-url", database_url]
        return CliRunner().invoke(app, options, typed)

    fill(tmp_path, database_url)
    assert "nothing was changed" in run("y\n").output
    kept = (tmp_path / "secret.key").rename(tmp_path / "elsewhere")
    assert (run("n\n").exit_code, secrets_of(tmp_path, database_url, kept)) == (1, ALL)
    done = run("y\n")
    assert (done.exit_code, "Yard" in done.output, "Guard" in done.output) == (0, True, True)
    with opened(tmp_path, database_url) as journal, journal.read() as session:
        camera = session.scalars(select(CameraRow)).one()
        assert (camera.name, camera.policy, camera.password) == (
            "Yard",
            {"preset": "lookout"},
            None,
        )
        assert session.scalars(select(ChannelRow)).all() == []
        assert session.scalars(select(AuditRow.subject_id)).all() == ["c", "h"]


def test_a_backup_holds_the_key_wherever_that_is_and_a_copy_uses_it(tmp_path, postgres):
    data, key, out = tmp_path / "data", tmp_path / "key", tmp_path / "backup"
    fill(data, None, key)
    with pytest.raises(InputError, match="is missing"):
        back_up(data, data / "plumewatch.db", out)
    back_up(data, data / "plumewatch.db", out, key)
    shutil.rmtree(data), key.unlink()
    assert secrets_of(out) == ALL
    url, source = postgres.new_database(), open_database(f"sqlite:///{out}/plumewatch.db")
    copy_database(source, make_engine(url, out / "secret.key"))
    assert b"hunter2" not in files_of(url)
    assert secrets_of(out, url) == ALL


def test_a_standby_shares_the_key_and_one_with_another_fails_before_it_is_needed(
    tmp_path, postgres
):
    url = postgres.new_database()
    with ExitStack() as first:
        journal = first.enter_context(opened(tmp_path, url))
        with pytest.raises(InputError, match="other is missing"):
            secrets_of(tmp_path, url, tmp_path / "other", lambda: add_secrets(journal))
        assert not (tmp_path / "other").exists()
        assert secrets_of(tmp_path, url, None, first.close) == ALL
