"""An alert's life, as a subscriber and an operator see it."""

import sqlite3
from contextlib import closing

import psutil
import pytest

from tests.support.network import eventually
from tests.support.service import Service


def test_reminders_acknowledgement_and_resolution(tmp_path, publish, media):
    camera = publish(media / "burning.mp4")
    times = ("--remind-after-s", 2, "--resolve-after-s", 3)
    with Service(tmp_path, *times) as service, service.events() as events:
        service.add(camera.url)
        alert = events.next("alert.opened")["data"]["id"]
        events.next("alert.reminder", id=alert, state="open")

        assert service.patch(f"alerts/{alert}", state="acknowledged")["acknowledged_at"]
        events.next("alert.updated", id=alert, state="acknowledged")

        camera.clip = media / "calm.mp4"
        events.next("alert.resolved", id=alert, state="resolved", resolution="clear")
        eventually(lambda: service.get("stats")["cameras"][0]["mode"] == "patrol")
        reopened = service.http.patch(f"/api/v1/alerts/{alert}", json={"state": "open"})
        assert reopened.status_code == 409

    seqs = [event["seq"] for event in events.stored()]
    assert seqs == list(range(1, len(seqs) + 1))


def test_cameras_alerts_and_the_token_survive_a_kill(tmp_path, media):
    service = Service(tmp_path, "--media-dir", media)
    with service, service.events() as events:
        camera, token = service.add("file://burning.mp4", "Yard"), service.token
        opened = events.next("alert.opened")
        worker = service.worker()
        service.process.kill()
        eventually(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)

    with service, service.events(since=0) as events:
        assert service.token == token
        assert events.next() == opened
        assert service.await_state(camera, "online")["name"] == "Yard"
        eventually(lambda: service.camera_stats(camera)["frames_analysed"] > 20)
        (alert,) = service.get("alerts")["items"]
        assert (alert["id"], alert["state"]) == (opened["data"]["id"], "open")
    assert service.process.returncode == 0


@pytest.mark.parametrize("mishap", ["kill", "suspend"])
def test_a_dead_or_hung_worker_is_reported_and_replaced(tmp_path, media, mishap):
    with Service(tmp_path, "--media-dir", media) as service, service.events() as events:
        camera = service.add("file://burning.mp4")
        events.next("alert.opened")
        getattr(service.worker(), mishap)()
        events.next("service.fault", reason="worker")
        assert service.http.get("/healthz").status_code == 200
        events.next("service.recovered", reason="worker")

        assert service.http.get("/readyz").status_code == 200
        seen = service.camera_stats(camera)["frames_analysed"]
        eventually(lambda: service.camera_stats(camera)["frames_analysed"] > seen + 20)
        assert len(service.get("alerts")["items"]) == 1


def test_an_alarm_goes_out_and_stays_one_while_the_database_is_locked(tmp_path, publish, media):
    stream = publish(media / "calm.mp4")
    with Service(tmp_path) as service, service.events() as events:
        camera = service.add(stream.url)
        service.await_state(camera, "online")
        with closing(sqlite3.connect(service.data_dir / "plumewatch.db")) as stranger:
            stranger.execute("BEGIN IMMEDIATE")
            stream.clip = media / "burning.mp4"
            early = events.next("alert.opened")
            assert (early["stored"], "seq" in early) == (False, False)
            # The hub's own marks may have met the lock before the alarm did.
            eventually(lambda: "store" in [f["reason"] for f in service.get("stats")["faults"]])
            assert service.http.get("/readyz").status_code == 503
            assert service.http.delete(f"/api/v1/cameras/{camera}").status_code == 503

            silenced = service.http.patch(
                f"/api/v1/alerts/{early['data']['id']}", json={"state": "acknowledged"}
            )
            assert silenced.status_code == 202, silenced.text
            assert silenced.json()["state"] == "acknowledged"

            service.worker().kill()
            events.next("service.recovered", reason="worker")
            seen = service.camera_stats(camera)["frames_analysed"]
            eventually(lambda: service.camera_stats(camera)["frames_analysed"] > seen + 20)

        late = events.next("alert.opened")
        assert ("seq" in late, late["data"]) == (True, early["data"])
        events.next("service.recovered", reason="store")
        assert [alert["id"] for alert in service.get("alerts")["items"]] == [early["data"]["id"]]
