import os
import shutil

import psutil
import pytest

from tests.support import scenes
from tests.support.mail import mailbox
from tests.support.network import eventually
from tests.support.service import Service
from tests.support.web import Web

# A scan gets only the processor time that nothing else wants.
pytestmark = pytest.mark.alone


@pytest.fixture
def site(tmp_path, media):
    folder = tmp_path / "media"
    scenes.write_zip(folder, scenes.ground(200, 400, (100, 50, 200, 100))).rename(folder / "a.zip")
    shutil.copy(media / "burning.mp4", folder)
    ruler = scenes.write_ruler(tmp_path / "ruler.onnx")
    return Service(tmp_path, "--media-dir", folder, "--scene-model", ruler)


def add(service, path, **fields):
    return service.http.post("/api/v1/scenes", json={"path": path, **fields})


def scanner(service):
    def find():
        children = psutil.Process(service.process.pid).children()
        return next((child for child in children if "scan" in child.cmdline()), None)

    eventually(find)
    return find()


def test_plumes_reach_the_log_and_the_channels_that_ask(site, tmp_path):
    with site, site.events() as events, Web() as web, mailbox() as (port, mails):
        wanted = ["scene.scanned", "scene.failed"]
        site.channel("webhook", url=f"{web.url}/usual")
        site.channel("webhook", url=f"{web.url}/asks", events=wanted)
        mail = f"mailto://127.0.0.1:{port}?from=a@example.org&to=b@example.org&mode=insecure"
        site.channel("apprise", url=mail, events=wanted)
        reply = add(site, "a.zip", bbox=[12, 48, 13, 49])
        assert reply.status_code == 202
        scene = events.next("scene.scanned", id=reply.json()["id"])["data"]
        assert (scene["product_id"], scene["sensing_time"]) == (scenes.PRODUCT, scenes.TIME)
        assert [plume["properties"]["box"] for plume in scene["plumes"]] == [[0.25, 0.25, 0.5, 0.5]]
        assert site.get(f"scenes/{scene['id']}/plumes.geojson")["features"] == scene["plumes"]

        outside = scenes.write_folder(tmp_path, scenes.ground(8, 8))
        (tmp_path / "media/links").mkdir()
        for band in outside.iterdir():
            (tmp_path / "media/links" / band.name).symlink_to(band)
        failed = add(site, "links").json()["id"]
        assert "leads outside" in events.next("scene.failed", id=failed)["data"]["message"]
        assert site.http.get(f"/api/v1/scenes/{failed}/plumes.geojson").status_code == 409
        for path in ("../bands", str(outside), "nothing"):
            assert add(site, path).status_code == 422
        assert [item["state"] for item in site.get("scenes")["items"]] == ["failed", "scanned"]

        eventually(lambda: len(mails) == 2 and len(web.events("/asks")) == 2)
        assert [event["type"] for event in web.events("/asks")] == wanted
        assert web.events("/usual") == []
        assert "Score 0.90 around latitude 48.68" in mails[0].get_body(("plain",)).get_content()
    assert "Traceback" not in site.log()


def test_a_scan_comes_after_the_cameras_and_outlasts_a_restart(site):
    with site, site.events() as events:
        first, second, third = (add(site, "a.zip").json()["id"] for _ in range(3))
        child = scanner(site)
        eventually(lambda: os.sched_getscheduler(child.pid) == os.SCHED_IDLE)
        child.suspend()
        site.http.delete(f"/api/v1/scenes/{first}").raise_for_status()
        eventually(lambda: site.get(f"scenes/{second}")["state"] == "running")
        child = scanner(site)
        child.suspend()
        site.add("file://burning.mp4")
        events.next("alert.opened")
        assert site.get(f"scenes/{third}")["state"] == "queued"
    assert not child.is_running()
    with site, site.events(since=0) as events:
        events.next("scene.scanned", id=third)
        told = [e["data"]["id"] for e in events.seen if e["type"].startswith("scene.")]
        assert told == [second, third]
