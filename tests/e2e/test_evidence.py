"""What an alert leaves behind, and what becomes of an operator's verdicts."""

import io
from datetime import datetime

import av
import numpy as np
import pytest

from plumewatch.vision.pictures import decode_picture
from plumewatch_models.data.dataset import Dataset
from plumewatch_models.data.repeats import apply_repeats
from tests.support.browser import play
from tests.support.footage import write_clip, yard_pictures
from tests.support.network import eventually
from tests.support.service import Service, run

CODECS = ("h264", "hevc")


def flame_pixels(picture):
    return int(((picture[..., 0] > 220) & (picture[..., 2] < 120)).sum())


@pytest.mark.needs("chromium")
def test_an_alert_keeps_snapshots_scores_and_a_clip_that_a_browser_plays(
    service, publish, tmp_path
):
    pictures = yard_pictures(0, 2) * 7 + yard_pictures(6, 18)
    clips = {c: write_clip(tmp_path / f"{c}.mp4", pictures, c, b_frames=2) for c in CODECS}
    with service.events() as events:
        codecs = {service.add(publish(clip).url): codec for codec, clip in clips.items()}
        alerts = [events.next("alert.opened")["data"] for _ in codecs]
    assert service.http.get(f"/api/v1/alerts/{alerts[-1]['id']}/clip.mp4").status_code == 503
    for alert in alerts:
        check_evidence(service, alert, codecs.pop(alert["camera_id"]), tmp_path)


def check_evidence(service, alert, codec, tmp_path):
    path = f"/api/v1/alerts/{alert['id']}"
    drawn, clean = (
        decode_picture(service.http.get(f"{path}/snapshot.jpg", params={"clean": c}).content, "it")
        for c in (False, True)
    )
    assert 0.001 < (np.abs(drawn.astype(int) - clean).max(2) > 60).mean() < 0.1

    with av.open(io.BytesIO(service.await_clip(alert["id"], original=True))) as original:
        assert original.streams.video[0].codec_context.name == codec
        frames = [frame.to_ndarray(format="rgb24") for frame in original.decode(video=0)]
    assert 20 <= len(frames) / 15 <= 25
    assert flame_pixels(frames[0]) < 50 < flame_pixels(frames[-1])

    width_px, duration_s = play(service.await_clip(alert["id"]), tmp_path)
    assert (width_px, duration_s in range(20, 26)) == (640, True)
    assert service.http.get(f"{path}/clip.mp4", headers={"Range": "bytes=0-9"}).status_code == 206

    points = service.get(f"alerts/{alert['id']}/scores")["items"]
    opened_at = datetime.fromisoformat(alert["opened_at"])
    ages_s = [(datetime.fromisoformat(p["time"]) - opened_at).total_seconds() for p in points]
    assert ages_s[0] < -5 < 5 < ages_s[-1]
    assert points[0]["fire"] < 0.2 < max(point["fire"] for point in points)


def test_a_camera_that_is_lost_at_once_still_leaves_its_clip(service):
    with service.events() as events:
        camera = service.add("file://burning.mp4")
        alert = events.next("alert.opened", camera_id=camera)["data"]["id"]
    service.http.delete(f"/api/v1/cameras/{camera}")
    with av.open(io.BytesIO(service.await_clip(alert))) as clip:
        assert len(list(clip.decode(video=0))) > 5


def test_verdicts_lead_to_a_zone_and_a_dataset(tmp_path, media):
    with (
        Service(tmp_path, "--media-dir", media, "--dismiss-for-s", 0) as service,
        service.events() as events,
    ):
        camera = service.add("file://burning.mp4", labels=["fire"])
        for verdict in ("harmless", "false", "harmless"):
            alert = events.next("alert.opened")["data"]
            assert service.patch(f"alerts/{alert['id']}", verdict=verdict)["state"] == "resolved"
        (zone,) = service.get(f"cameras/{camera}/suggested-zones")["items"]
        service.patch(f"cameras/{camera}", exclude=[zone["polygon"]])
        eventually(lambda: service.camera_stats(camera)["mode"] == "patrol")
        assert service.camera_stats(camera)["reconnects"] == 0
        assert len(service.get("alerts", verdict="harmless")["items"]) == 2

        other = service.add("file://burning.mp4")
        false_id = events.next("alert.opened", camera_id=other)["data"]["id"]
        service.patch(f"cameras/{other}", paused=True)
        service.patch(f"alerts/{false_id}", verdict="false")
        service.await_clip(false_id)
        done = run("dataset", "--data-dir", service.data_dir, "--out", tmp_path / "judged")
    assert done.returncode == 0, done.stderr
    examples = Dataset(tmp_path / "judged").examples("all")
    boxed = [example for example in examples if not example.is_empty]
    assert [example.unlabelled for example in boxed] == [(0,), (0,)]
    assert boxed[0].objects[0].tolist() == pytest.approx([*alert["box"], 1], abs=0.1)
    # The first camera's false alert is left out, since its clip shows the harmless fire.
    empty = [example.path.stem for example in examples if example.is_empty]
    assert {false_id, f"{false_id}-1"} <= set(empty)
    assert all(name.startswith(false_id) for name in empty)
    assert len(apply_repeats([tmp_path / "judged/repeats.txt"], examples)) >= 30 * len(examples)
