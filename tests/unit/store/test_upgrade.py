"""What an earlier release stored opens whole, and a copy of a site has all that is new."""

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import select, text

from plumewatch.hub.schemas.alerts import Alert
from plumewatch.store.backup import back_up
from plumewatch.store.copying import copy_database
from plumewatch.store.database import make_engine, open_database
from plumewatch.store.folder import DataFolder
from plumewatch.store.forgetting import find_unreadable, forget
from plumewatch.store.journal import Journal
from plumewatch.store.tables import CameraRow, LookAlikeRow, Table

_ROWS_OF_0006 = (
    "INSERT INTO cameras (id, name, url, password, transport, paused, created_at, node_label) "
    "VALUES ('c', 'Yard', 'u', 'p', 'tcp', false, '2026-01-01 00:00:00', 'site=north')",
    "INSERT INTO alerts (id, camera_id, camera_name, label, state, score, box, flames, baseline, "
    "verdict, opened_at, updated_at, announced_at) VALUES ('a', 'c', 'Yard', 'fire', 'open', 0.9, "
    "'[0, 0, 1, 1]', '[]', '{}', 'real', '2026-01-01 00:00:00', '2026-01-01 00:00:00', "
    "'2026-01-01 00:00:00')",
    "INSERT INTO events (type, time, subject_id, data) "
    """VALUES ('alert.opened', '2026-01-01 00:00:00', 'a', '{"state": "open"}')""",
)


def contents(connection, names):
    return {
        name: [dict(row) for row in connection.exec_driver_sql(f"SELECT * FROM {name}").mappings()]
        for name in names
    }


def test_a_database_of_revision_0006_keeps_its_rows_and_its_alerts_are_unverified(database_url):
    config, names = Config(), ("cameras", "alerts", "events")
    config.set_main_option("script_location", "plumewatch.store:migrations")
    with make_engine(database_url).begin() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "0006")
        for statement in _ROWS_OF_0006:
            connection.exec_driver_sql(statement)
        before = contents(connection, names)
    with open_database(database_url).connect() as connection:
        after = contents(connection, names)
        row = connection.execute(select(Table.metadata.tables["alerts"])).one()
        camera = connection.execute(select(CameraRow.url, CameraRow.password)).one()
    assert tuple(camera) == (before["cameras"][0].pop("url"), before["cameras"][0].pop("password"))
    for name in names:
        assert before[name][0].items() <= after[name][0].items()
    alert = Alert.model_validate(row)
    assert (alert.id, alert.verdict, alert.verified) == ("a", "real", False)


def test_a_backup_and_a_copy_have_the_look_alikes_and_what_was_held_back(tmp_path, postgres):
    folder = DataFolder(tmp_path / "data")
    (folder.held_back / "1.jpg").write_bytes(b"crop")
    with Journal(open_database(folder.database_url)).write() as tx:
        row = LookAlikeRow(id="l", camera_id="c", alert_id="a", label="fire", box=[0, 0, 1, 1])
        row.liveliness, row.logit, row.features, row.jpeg = 0.5, 2.0, b"\0\xff", bytes(range(256))
        row.verifier_sha256, row.offered_at, row.learnt_at = "v", tx.now, tx.now
        tx.put(row)
    back_up(folder.path, folder.path / "plumewatch.db", tmp_path / "backup")
    backup, url = DataFolder(tmp_path / "backup"), postgres.new_database()
    assert (backup.held_back / "1.jpg").read_bytes() == b"crop"
    assert copy_database(open_database(backup.database_url), make_engine(url))["look_alikes"] == 1
    with Journal(open_database(url)).read() as session:
        assert session.scalars(select(LookAlikeRow)).one().values() == row.values()


@pytest.mark.parametrize("revision", ["0009", "head"])
def test_a_site_of_any_revision_that_lost_its_key_opens_after_forgetting(tmp_path, revision):
    url, key_file = f"sqlite:///{tmp_path}/a.db", tmp_path / "secret.key"
    config = Config()
    config.set_main_option("script_location", "plumewatch.store:migrations")
    with make_engine(url).begin() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, revision)
        connection.execute(text(_ROWS_OF_0006[0]))
        if revision == "head":
            connection.execute(text("UPDATE cameras SET secret_options = 'of the lost key'"))
    with make_engine(url, key_file).begin() as connection:
        forget(connection, find_unreadable(connection))
    with Journal(open_database(url, key_file)).read() as session:
        camera = session.scalars(select(CameraRow)).one()
    assert (camera.name, camera.password, camera.secret_options) == ("Yard", None, None)
