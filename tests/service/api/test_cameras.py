import json

import pytest
from sqlalchemy import select
from sqlalchemy.orm import Session

from plumewatch.store.database import open_database
from plumewatch.store.folder import sqlite_url
from plumewatch.store.tables import CameraRow

# Cameras here are paused, so nothing connects to this address.
URL = "rtsp://127.0.0.1:9/stream"
SECRET = "hunter2-secret"


def stored(service, camera):
    with Session(open_database(sqlite_url(service.data_dir))) as session:
        query = select(CameraRow.url, CameraRow.username, CameraRow.password)
        return tuple(session.execute(query.where(CameraRow.id == camera)).one())


def test_a_camera_is_added_changed_and_removed(service):
    camera = service.add("file://calm.mp4", " Bay <b>1</b> ")
    path = f"cameras/{camera}"
    assert service.await_state(camera, "online")["name"] == "Bay <b>1</b>"
    assert service.patch(path, name="Bay")["state"] == "online"
    assert service.patch(path, paused=True)["state"] == "paused"
    assert service.http.get(f"/api/v1/{path}/snapshot.jpg").status_code == 503

    with service.events() as events:
        service.patch(path, paused=False, url="file://burning.mp4")
        events.next("alert.opened", camera_id=camera, camera_name="Bay")
    assert service.http.delete(f"/api/v1/{path}").status_code == 204
    for method in ("GET", "PATCH", "DELETE"):
        assert service.http.request(method, f"/api/v1/{path}", json={}).status_code == 404
    assert camera not in service.http.get("/metrics").text


def test_lists_come_in_pages(service):
    cameras = [service.add(URL, paused=True) for _ in range(4)]
    first = service.get("cameras", limit=2)
    second = service.get("cameras", limit=2, cursor=first["next"])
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
def test_a_refusal_names_its_cause_and_repeats_no_password(service, body, words):
    content = body if isinstance(body, str) else json.dumps(body)
    headers = {"Content-Type": "application/json"}
    reply = service.http.post("/api/v1/cameras", content=content, headers=headers)
    assert reply.status_code == 422
    assert words in reply.json()["detail"]
    assert SECRET not in reply.text + service.log()
    assert service.get("cameras")["items"] == []


def test_a_forgotten_content_type_is_explained(service):
    reply = service.http.post("/api/v1/cameras", data={"password": SECRET})
    assert (reply.status_code, "Content-Type" in reply.text) == (422, True)


def test_a_stored_password_is_kept_but_never_sent_to_a_new_host(service):
    camera = service.add(URL, username="a", password=SECRET, paused=True)
    path, elsewhere = f"cameras/{camera}", "rtsp://127.0.0.2:9/stream"
    service.patch(path, url=f"{URL}2")
    reply = service.http.patch(f"/api/v1/{path}", json={"name": "Moved", "url": elsewhere})
    assert reply.status_code == 422
    assert service.get(path)["name"] == "camera"
    assert stored(service, camera) == (f"{URL}2", "a", SECRET)

    service.patch(path, url=elsewhere, password="new")
    assert stored(service, camera) == (elsewhere, "a", "new")
    assert not service.patch(path, password=None)["has_password"]
    service.patch(path, url=URL.replace("//", "//b:c@"))
    assert stored(service, camera) == (URL, "b", "c")


def test_a_masked_url_can_be_sent_back_unchanged(service):
    camera = service.add(f"{URL}?password={SECRET}", paused=True)
    shown = service.get(f"cameras/{camera}")["url"]
    assert shown == f"{URL}?password=***"
    service.patch(f"cameras/{camera}", url=shown)
    assert stored(service, camera)[0].endswith(SECRET)


def test_only_an_admin_gets_the_path_of_a_url(service):
    camera = service.add(f"{URL}/{SECRET}", paused=True)
    made = service.http.post("/api/v1/tokens", json={"name": "gate", "role": "operator"}).json()
    path, guard = f"/api/v1/cameras/{camera}", {"Authorization": f"Bearer {made['token']}"}
    replies = [
        service.http.get("/api/v1/cameras", headers=guard),
        service.http.get(path, headers=guard),
        service.http.patch(path, json={"snooze_s": 0}, headers=guard),
        service.http.post(f"{path}/accept-view", headers=guard),
    ]
    assert [(reply.status_code, SECRET in reply.text) for reply in replies] == [(200, False)] * 4
    assert replies[1].json()["url"] == "rtsp://127.0.0.1:9"
    assert SECRET in service.get(f"cameras/{camera}")["url"]
