"""A drill leaves no trace on what is real."""

from tests.support.network import eventually
from tests.support.service import run


def drill(service, camera, **fields):
    return service.http.post(f"/api/v1/cameras/{camera}/drill", json=fields)


def test_a_real_fire_alerts_during_a_drill_and_after_its_verdict(service, publish, media, tmp_path):
    stream = publish(media / "calm.mp4")
    camera = service.await_state(service.add(stream.url), "online")["id"]
    with service.events() as events:
        assert [drill(service, camera).status_code for _ in range(2)] == [202, 409]
        sample = events.next("drill.opened", camera_id=camera, drill=True)["data"]["id"]
        assert "plumewatch_camera_alerts{" not in service.http.get("/metrics").text
        # The same flames in the same place, so a dismissal that leaked would hide them.
        assert service.patch(f"alerts/{sample}", verdict="false")["dismissed_until"] is None
        eventually(lambda: not service.get("stats")["drills"])
        drill(service, camera).raise_for_status()
        events.next("drill.opened", camera_id=camera, drill=True)
        stream.clip = media / "burning.mp4"
        events.next("alert.opened", camera_id=camera, drill=False, sirens=True)
    assert len(service.get("alerts", camera_id=camera, drill=True)["items"]) == 2
    run("dataset", "--data-dir", service.data_dir, "--out", tmp_path)
    assert not list(tmp_path.rglob(f"{sample}*"))
