"""The real service with a made-up verifier that rejects, agrees, fails or is missing."""

import pytest
from prometheus_client.parser import text_string_to_metric_families

from plumewatch.vision.pictures import decode_picture, encode_jpeg
from tests.support.network import eventually
from tests.support.service import Service
from tests.support.verifiers import ACCEPTS, REJECTS, write_verifier


def total(service, name, **labels):
    families = text_string_to_metric_families(service.http.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    own = (s for s in samples if s.name == f"plumewatch_{name}")
    return sum(s.value for s in own if labels.items() <= s.labels.items())


def detect(service, picture):
    reply = service.http.post("/api/v1/detect?min_score=0.001", content=encode_jpeg(picture))
    return reply.raise_for_status().json()["detections"]


def test_what_is_rejected_is_kept_with_its_crop_and_counted(tmp_path, media, fire_picture):
    verifier = write_verifier(tmp_path, REJECTS)
    with Service(tmp_path, "--media-dir", media, "--verifier", verifier) as service:
        camera = service.add("file://burning.mp4", "Yard")
        held = eventually(lambda: service.get("held-back", camera_id=camera)["items"])[-1]
        assert service.get("alerts")["items"] == []
        assert (held["camera_name"], held["reason"]) == ("Yard", "verifier")
        assert held["probability"] < 0.01 < held["score"]
        crop = service.http.get(f"/api/v1/held-back/{held['id']}/crop.jpg")
        assert max(decode_picture(crop.content, "crop").shape) == 256
        assert service.http.get("/api/v1/held-back/0/crop.jpg").status_code == 404
        assert total(service, "held_back_total", reason="verifier") >= 1
        eventually(lambda: total(service, "verifier_calls_total", outcome="answered"))
        assert total(service, "stage_seconds_count", stage="verify") >= 1
        assert service.get("stats")["verifier"] == verifier.name
        found = detect(service, fire_picture)
        assert ["verified" in each for each in found[:4]] == [True, True, True, False]
    assert "Traceback" not in service.log()


@pytest.mark.parametrize("kind", ["missing", "failing"])
def test_without_an_answer_a_fire_alerts_unverified(tmp_path, media, fire_picture, kind):
    verifier = write_verifier(tmp_path, REJECTS, overflows=True)
    if kind == "missing":
        verifier.unlink()
    service = Service(tmp_path, "--media-dir", media, "--verifier", verifier)
    with service, service.events() as events:
        if kind == "missing":
            fault = events.next("service.fault", reason="verifier")["data"]
            assert "No such file" in fault["message"]
            assert total(service, "service_fault", reason="verifier") == 1
        service.add("file://burning.mp4")
        assert events.next("alert.opened")["data"]["verified"] is False
        assert service.http.get("/readyz").status_code == 200
        assert not any("verified" in each for each in detect(service, fire_picture))
        if kind == "failing":
            eventually(lambda: total(service, "verifier_calls_total", outcome="failed"))
    assert "Traceback" not in service.log()


def test_a_learnt_look_alike_stays_quiet_after_a_restart_until_it_is_undone(tmp_path, media):
    options = ["--verifier", write_verifier(tmp_path, ACCEPTS), "--dismiss-for-s", 0]
    with (service := Service(tmp_path, "--media-dir", media, *options)), service.events() as events:
        camera = service.add("file://burning.mp4", labels=["fire"])
        alert = events.next("alert.opened")["data"]
        assert alert["verified"] is True
        service.patch(f"cameras/{camera}", paused=True)
        service.patch(f"alerts/{alert['id']}", verdict="false")
        offers = service.get("look-alikes", alert_id=alert["id"], state="offered")["items"]
        paths = [f"/api/v1/look-alikes/{offer['id']}" for offer in offers]
        assert {service.http.post(f"{path}/learn").json()["state"] for path in paths} == {"learnt"}
    with service, service.events() as events:
        service.patch(f"cameras/{camera}", paused=False)
        held = eventually(lambda: service.get("held-back")["items"])
        assert (held[0]["reason"], len(service.get("alerts")["items"])) == ("look_alike", 1)
        assert {service.http.delete(path).status_code for path in paths} == {204}
        assert events.next("alert.opened")["data"]["camera_id"] == camera
    assert "Traceback" not in service.log()
