"""An RTSP camera goes in, and a fire alert comes out."""

from urllib.parse import quote

from prometheus_client.parser import text_string_to_metric_families

from plumewatch.vision.boxes import overlap
from plumewatch.vision.pictures import decode_picture
from tests.support.footage import ROAD, YARD
from tests.support.mediamtx import PASSWORDS
from tests.support.network import eventually

YARD_FLAMES = (0.47, 0.35, 0.6, 0.6)


def metric(service, name, /, **labels):
    families = text_string_to_metric_families(service.http.get("/metrics").text)
    samples = [sample for family in families for sample in family.samples if sample.name == name]
    (value,) = [sample.value for sample in samples if labels.items() <= sample.labels.items()]
    return value


def only_the_fire_alerts(service, fire_url, quiet_url, quiet_s, **credentials):
    with service.events() as events:
        fire = service.add(fire_url, "burning", **credentials)
        quiet = service.add(quiet_url, "quiet", **credentials)
        opened = events.next("alert.opened")
        # Stored before it was sent, snapshot and all.
        alert = service.get(f"alerts/{opened['data']['id']}")
        snapshot = service.http.get(f"/api/v1/alerts/{alert['id']}/snapshot.jpg")
        service.await_state(quiet, "online")
        events.listen(quiet_s)

    assert (alert["camera_id"], alert["state"]) == (fire, "open")
    live = service.http.get(f"/api/v1/cameras/{fire}/snapshot.jpg")
    assert decode_picture(snapshot.content, "alert").shape == decode_picture(live.content, "").shape
    assert events.of("alert.opened") == [opened]
    assert [event for event in events.stored() if event["data"]["camera_id"] == quiet] == []
    for camera, name in ((fire, "burning"), (quiet, "quiet")):
        assert metric(service, "plumewatch_camera_info", camera_id=camera, name=name) == 1
        assert metric(service, "plumewatch_camera_online", camera_id=camera) == 1
        assert metric(service, "plumewatch_camera_stream_fps", camera_id=camera) > 5
        assert metric(service, "plumewatch_camera_analysed_fps", camera_id=camera) > 0
        assert metric(service, "plumewatch_camera_reconnects_total", camera_id=camera) == 0
    assert metric(service, "plumewatch_alerts_total", label=opened["data"]["label"]) >= 1
    assert metric(service, "plumewatch_frame_to_alert_seconds_count") >= 1
    assert metric(service, "plumewatch_batch_size_count") > 0
    for stage in ("decode", "scale", "queue", "inference", "nms", "judge"):
        assert metric(service, "plumewatch_stage_seconds_sum", stage=stage) > 0
    burning, _ = events.of("stats")[-1]["data"]["cameras"]
    assert burning["mode"] == "watch"

    def rate(camera):
        return service.camera_stats(camera)["analysed_fps"]

    # A road is watched too for some seconds now and then, depending on where its clip was joined.
    eventually(lambda: rate(fire) > 2 * rate(quiet) > 0)
    return opened["data"], events.seen


def test_a_real_fire_alerts_and_a_real_road_does_not(service, publish, shared_data):
    roof = publish(shared_data / "clips/fire/roof.mp4")
    road = publish(shared_data / "clips/quiet/road.mp4")
    only_the_fire_alerts(service, roof.url, road.url, quiet_s=13)


def test_the_demo_footage_behind_a_password(service, publish):
    password = PASSWORDS["guard"]
    assert password == "p@ss#w0rd&+"
    yard, road = publish(YARD, "locked"), publish(ROAD, "locked")
    alert, events = only_the_fire_alerts(
        service, yard.url, road.url, quiet_s=12, username="guard", password=password
    )

    assert alert["label"] == "fire"
    assert overlap(alert["box"], YARD_FLAMES) > 0.5
    shown = [service.log(), service.http.get("/metrics").text, events, service.get("cameras")]
    assert password not in str(shown)
    assert quote(password, safe="") not in str(shown)


def test_other_codecs_and_transports(service, publish, media):
    with service.events() as events:
        cameras = [
            service.add(publish(media / "burning-h265.mp4").url, transport="tcp"),
            service.add(publish(media / "burning.mp4").url, transport="udp"),
        ]
        alerts = [events.next("alert.opened")["data"] for _ in cameras]
    assert {a["camera_id"]: a["label"] for a in alerts} == dict.fromkeys(cameras, "fire")


def test_burning_cameras_share_batches_and_each_alerts_once(service):
    with service.events() as events:
        cameras = {service.add("file://burning.mp4") for _ in range(8)}
        alerted = [events.next("alert.opened")["data"]["camera_id"] for _ in cameras]
    assert set(alerted) == cameras
    eventually(lambda: (service.get("stats")["mean_batch_size"] or 0) > 1.2)
