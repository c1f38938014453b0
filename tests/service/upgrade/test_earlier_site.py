"""A data folder that commit 90eded7 wrote opens whole.

That service watched an RTSP camera with a login, and was then killed, so its database is nearly
all in SQLite's log. `replies.json` beside the folder has what its API last answered.
"""

import hashlib
import json
import tarfile
from pathlib import Path

import pytest
from sqlalchemy import select
from sqlalchemy.orm import Session

from plumewatch.store.database import open_database
from plumewatch.store.folder import sqlite_url
from plumewatch.store.tables import CameraRow, ChannelRow
from tests.support.hooks import NO_CONNECTIONS, running_first
from tests.support.service import Service, run

SECRETS = (
    *("p@ss#w0rd&+", "camera-url-secret", "hook-url-secret", "hook-password", "relay-on-secret"),
    *("relay-off-secret", "apprise-password", "apprise-path-secret", "broker-password"),
    "whsec_c2lnbmluZy1zZWNyZXQtb2YtdGhlLWhvb2s=",
)
OF_A_DELETED_CAMERA = "deleted-password"
# Deliveries go on, and fail, since connections are mocked.
PROGRESS = {"pending", "failing", "last_result", "events"}


@pytest.fixture
def replies(tmp_path):
    with tarfile.open(Path(__file__).with_name("site-90eded7.tar.xz")) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (file := tmp_path / member.name).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(archive.extractfile(member).read())
    return json.loads((tmp_path / "replies.json").read_text())


def plain_in(folder):
    content = b"".join(path.read_bytes() for path in folder.glob("plumewatch.db*"))
    return {secret for secret in (*SECRETS, OF_A_DELETED_CAMERA) if secret.encode() in content}


def test_it_opens_whole_with_its_passwords_encrypted_and_an_admin_deletes_its_fire(
    tmp_path, replies
):
    service = Service(tmp_path, **running_first(tmp_path, NO_CONNECTIONS))
    token = (service.data_dir / "token").read_text().strip()
    assert plain_in(service.data_dir) == {*SECRETS, OF_A_DELETED_CAMERA}
    with service, service.events(since=0) as events:
        assert service.token == token
        for kind in ("cameras", "channels", "alerts", "tokens", "audit"):
            for old, new in zip(replies[kind], service.get(kind)["items"], strict=True):
                names = old.keys() - PROGRESS
                assert {k: new[k] for k in names} == {k: old[k] for k in names}
                assert set(old.get("events", ())) <= set(new.get("events", ()))
        events.next("stats")
        assert events.stored()[: len(replies["events"])] == replies["events"]
        for path, sha256 in replies["evidence"].items():
            content = service.http.get(f"/api/v1/{path}", headers=replies["operator"]).content
            assert hashlib.sha256(content).hexdigest() == sha256
        for alert_id, scores in replies["scores"].items():
            assert service.get(f"alerts/{alert_id}/scores")["items"] == scores
        for channel in replies["channels"]:
            assert not service.http.post(f"/api/v1/channels/{channel['id']}/test").json()["ok"]
        assert plain_in(service.data_dir) == set()

        false, real = (alert["id"] for alert in replies["alerts"])
        path = f"/api/v1/alerts/{real}"
        callers = (replies["operator"], service.headers, service.headers)
        assert [service.http.delete(path, headers=c).status_code for c in callers] == [
            403,
            204,
            404,
        ]
        assert [alert["id"] for alert in service.get("alerts")["items"]] == [false]
        assert list(service.data_dir.glob(f"evidence/{real}*")) == []
    assert plain_in(service.data_dir) == set()
    assert not [text for text in ("Traceback", *SECRETS) if text in service.log()]
    with Session(open_database(sqlite_url(service.data_dir))) as session:
        cameras = session.execute(select(CameraRow.url, CameraRow.password)).all()
        stored = f"{cameras}{session.scalars(select(ChannelRow.settings)).all()}"
    assert [secret for secret in SECRETS if secret not in stored] == []


def test_without_its_database_it_does_not_start(tmp_path, replies):
    (tmp_path / "data/plumewatch.db").unlink()
    done = run("serve", "--port", 0, "--data-dir", tmp_path / "data")
    assert (done.returncode, "plumewatch backup" in done.stderr) == (1, True)
    assert "Traceback" not in done.stderr
    assert (tmp_path / "data/plumewatch.db-wal").stat().st_size
