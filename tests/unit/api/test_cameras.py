import json

import pytest
from sqlalchemy import select
from sqlalchemy.orm import Session

from plumewatch.store.database import open_database
from plumewatch.store.folder import sqlite_url
from plumewatch.store.tables import CameraRow

URL = "rtsp://127.0.0.1:9/stream"
SECRET = "hunter2-secret"


def stored(site, camera):
    with Session(open_database(sqlite_url(site.settings.data_dir))) as session:
        query = select(CameraRow.url, CameraRow.username, CameraRow.password)
        return tuple(session.execute(query.where(CameraRow.id == camera)).one())


def test_lists_come_in_pages(api):
    cameras = [api.add(URL, paused=True) for _ in range(4)]
    first = api.get("cameras", limit=2)
    second = api.get("cameras", limit=2, cursor=first["next"])
    assert [camera["id"] for camera in first["items"] + second["items"]] == cameras
    assert second["next"] is None


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({"url": URL, "username": "a", "password": SECRET}, "name: Field required"),
        ({"name": " ", "url": f"rtsp://a:{SECRET}@127.0.0.1"}, "name:"),
        ({"name": "a\nb", "url": URL}, "name:"),
        ({"name": "a", "url": f"ftp://a:{SECRET}@127.0.0.1"}, "must start with"),
        ({"name": "a", "url": f"rtsp://a:{SECRET}/x@127.0.0.1"}, "'/'"),
        ({"name": "a", "url": "file:///etc/passwd"}, "--media-dir"),
        ({"name": "a", "url": URL, "pasword": SECRET}, "pasword: Extra"),
        ({"name": "a", "url": URL, "password": [SECRET]}, "password:"),
        ({"name": "\ud800", "url": URL}, "name:"),
        ([SECRET], "body:"),
        (f'{{"password": "{SECRET}",', "not valid JSON"),
    ],
)
def test_a_refusal_names_its_cause_and_repeats_no_password(shared_api, caplog, body, words):
    content = body if isinstance(body, str) else json.dumps(body)
    headers = {"Content-Type": "application/json"}
    reply = shared_api.http.post("/api/v1/cameras", content=content, headers=headers)
    assert reply.status_code == 422
    assert words in reply.json()["detail"]
    assert SECRET not in reply.text + caplog.text
    assert shared_api.get("cameras")["items"] == []


def test_a_forgotten_content_type_is_explained(shared_api):
    reply = shared_api.http.post("/api/v1/cameras", data={"password": SECRET})
    assert (reply.status_code, "Content-Type" in reply.text) == (422, True)


def test_a_stored_password_is_kept_but_never_sent_to_a_new_host(api, site):
    camera = api.add(URL, username="a", password=SECRET, paused=True)
    path, elsewhere = f"cameras/{camera}", "rtsp://127.0.0.2:9/stream"
    api.patch(path, url=f"{URL}2")
    reply = api.http.patch(f"/api/v1/{path}", json={"name": "Moved", "url": elsewhere})
    assert reply.status_code == 422
    assert api.get(path)["name"] == "camera"
    assert stored(site, camera) == (f"{URL}2", "a", SECRET)

    api.patch(path, url=elsewhere, password="new")
    assert stored(site, camera) == (elsewhere, "a", "new")
    assert not api.patch(path, password=None)["has_password"]
    api.patch(path, url=URL.replace("//", "//b:c@"))
    assert stored(site, camera) == (URL, "b", "c")


def test_a_masked_url_can_be_sent_back_unchanged(api, site):
    camera = api.add(f"{URL}?password={SECRET}", paused=True)
    shown = api.get(f"cameras/{camera}")["url"]
    assert shown == f"{URL}?password=***"
    api.patch(f"cameras/{camera}", url=shown)
    assert stored(site, camera)[0].endswith(SECRET)


def test_only_an_admin_gets_the_path_of_a_url(api):
    camera = api.add(f"{URL}/{SECRET}", paused=True)
    made = api.http.post("/api/v1/tokens", json={"name": "gate", "role": "operator"}).json()
    path, guard = f"/api/v1/cameras/{camera}", {"Authorization": f"Bearer {made['token']}"}
    replies = [
        api.http.get("/api/v1/cameras", headers=guard),
        api.http.get(path, headers=guard),
        api.http.patch(path, json={"snooze_s": 0}, headers=guard),
        api.http.post(f"{path}/accept-view", headers=guard),
    ]
    assert [(reply.status_code, SECRET in reply.text) for reply in replies] == [(200, False)] * 4
    assert replies[1].json()["url"] == "rtsp://127.0.0.1:9"
    assert SECRET in api.get(f"cameras/{camera}")["url"]
