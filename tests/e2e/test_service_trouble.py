"""The service's own troubles: it says so, and alarms still go out."""

import os
import time
from contextlib import ExitStack

import cv2
import numpy as np
import pytest

from plumewatch.vision.pictures import resize
from plumewatch_models.data.conditions import grain
from tests.support.disk import failing_disk, filled, small_disk
from tests.support.footage import write_clip, yard_pictures
from tests.support.hooks import running_first
from tests.support.network import eventually
from tests.support.service import Service, run
from tests.support.web import Web

CRASH_ON_TINY_PICTURES = """
import ctypes, sys

if "--multiprocessing-fork" in sys.orig_argv:
    from plumewatch.cameras.decoding import Decoder

    decode = Decoder.decode
    Decoder.decode = lambda d, p: ctypes.string_at(0) if d._context.width == 64 else decode(d, p)
"""
SLOW_DETECTOR = """
import time
from plumewatch.vision.detector import Detector

infer = Detector.infer
Detector.infer = lambda *arguments: time.sleep(1) or infer(*arguments)
"""


def test_a_camera_that_crashes_the_decoder_is_isolated(tmp_path, media):
    write_clip(media / "tiny.mp4", [resize(picture, 64, 64) for picture in yard_pictures(0, 2)])
    hook = running_first(tmp_path, CRASH_ON_TINY_PICTURES)
    with Service(tmp_path, "--media-dir", media, **hook) as service, service.events() as events:
        innocent, guilty = service.add("file://burning.mp4"), service.add("file://tiny.mp4")
        events.next("camera.fault", camera_id=guilty, reason="crashes_decoder")
        events.next("service.recovered", reason="worker")
        eventually(lambda: service.get("alerts", camera_id=innocent)["items"])
        events.listen(3)
        assert service.log().count("The worker crashed in") == 3
        # It stands until every camera is watched or has a fault of its own.
        assert len(events.of("service.fault", reason="worker")) == 1
        assert events.of("camera.fault", camera_id=innocent) == []
        service.patch(f"cameras/{guilty}", url="file://calm.mp4")
        events.next("camera.recovered", camera_id=guilty)


@pytest.mark.alone
@pytest.mark.parametrize("mishap", ["kill", "suspend"])
def test_cameras_are_watched_again_within_15_s_and_the_heartbeat_pauses(
    tmp_path, publish, media, mishap
):
    with (
        Web() as monitor,
        Service(tmp_path, "--heartbeat-url", monitor.url, "--heartbeat-s", 1) as service,
    ):
        time.sleep(2)
        assert monitor.calls == []
        camera = service.add(publish(media / "calm.mp4").url)
        eventually(lambda: monitor.calls)
        with service.events() as events:
            getattr(service.worker(), mishap)()
            began_at = time.monotonic()
            events.next("service.fault", reason="worker")
            lost_at = time.monotonic()
            events.next("service.recovered", reason="worker")
            back_at = time.monotonic()
        eventually(lambda: monitor.calls[-1].at > back_at)
        service.await_state(camera, "online")
        # The promise, and half as much again for a busy machine.
        assert time.monotonic() - began_at < 22
        assert not any(lost_at + 0.2 < call.at < back_at - 0.2 for call in monitor.calls)


@pytest.mark.usefixtures("needs_mount")
def test_on_a_full_disk_it_restarts_and_alarms_still_go_out_and_are_stored_later(
    tmp_path, publish, media
):
    stream, service = publish(media / "calm.mp4"), Service(tmp_path)
    with small_disk(service.data_dir), Web() as receiver, ExitStack() as full:
        with service, service.events() as events:
            service.channel("webhook", url=receiver.url, events=["alert.opened"])
            service.await_state(service.add(stream.url), "online")
            full.enter_context(filled(service.data_dir))
            events.next("service.fault", reason="disk")
            assert "disk is full" in service.http.get("/readyz").text
            service.process.kill()
        with service, service.events() as events:
            stream.clip = media / "burning.mp4"
            assert eventually(receiver.events)[0]["stored"] is False

            full.close()
            events.next("service.recovered", reason="disk")
            eventually(lambda: service.get("alerts")["items"])
            events.listen(2)
            assert len(receiver.events()) == 1


@pytest.mark.needs("mkfs.ext4")
@pytest.mark.skipif(not os.access("/dev/loop-control", os.W_OK), reason="needs a loop device")
def test_a_disk_that_turns_read_only_is_a_fault_and_alarms_still_go_out(tmp_path, publish, media):
    stream, service = publish(media / "calm.mp4"), Service(tmp_path)
    with failing_disk(service.data_dir) as fail, Web() as receiver, service:
        service.channel("webhook", url=receiver.url, events=["alert.opened"])
        service.await_state(service.add(stream.url), "online")
        with service.events() as events:
            fail()
            assert "Read-only" in events.next("service.fault", reason="disk")["data"]["message"]
        stream.clip = media / "burning.mp4"
        (alarm,) = eventually(receiver.events)
        reply = service.http.patch(
            f"/api/v1/alerts/{alarm['data']['id']}", json={"state": "acknowledged"}
        )
        assert (alarm["stored"], reply.status_code) == (False, 202)


@pytest.mark.alone
def test_a_backup_of_a_running_service_serves_and_sigterm_is_quick_whatever_hangs(tmp_path, media):
    with (
        Service(tmp_path, "--media-dir", media) as service,
        service.events() as events,
        Web(lambda *_: time.sleep(30)) as hangs,
    ):
        service.channel("webhook", url=hangs.url)
        service.add(hangs.url)
        service.add("file://burning.mp4")
        alert = events.next("alert.opened")["data"]["id"]
        copied = run("backup", "--data-dir", service.data_dir, "--out", tmp_path / "copy/data")
        assert copied.returncode == 0, copied.stderr
        began_at = time.monotonic()
        service.process.terminate()
        assert (service.process.wait(), time.monotonic() - began_at < 5) == (0, True)
    with Service(tmp_path / "copy", "--media-dir", media) as restored:
        assert (restored.token, len(restored.get("cameras")["items"])) == (service.token, 2)
        assert restored.http.get(f"/api/v1/alerts/{alert}/snapshot.jpg").status_code == 200


def test_a_blurred_camera_is_a_fault_and_still_alarms_until_its_view_is_accepted(
    service, publish, tmp_path
):
    rng, clips = np.random.default_rng(0), []
    for number, (start_s, blur_px) in enumerate(((0, 0.1), (0, 6), (10, 4))):
        pictures = [
            grain(cv2.GaussianBlur(p, (0, 0), blur_px), 3, rng)
            for p in (yard_pictures(start_s, 2) * 2)[::3]
        ]
        clips.append(write_clip(tmp_path / f"{number}.mp4", pictures, fps=5))
    stream = publish(clips[0])
    with service.events() as events:
        camera = service.add(stream.url)
        service.await_state(camera, "online")
        stream.clip = clips[1]
        events.next("camera.fault", 60, camera_id=camera, reason="out_of_focus")
        stream.clip = clips[2]
        events.next("alert.opened", camera_id=camera)
        assert service.get(f"cameras/{camera}")["state"] == "fault"
        service.http.post(f"/api/v1/cameras/{camera}/accept-view").raise_for_status()
        events.next("camera.recovered", camera_id=camera, reason="out_of_focus")
        assert events.of("alert.resolved", camera_id=camera) == []


def test_a_covered_camera_does_not_give_the_all_clear(tmp_path, publish, media):
    stream = publish(media / "burning.mp4")
    black = write_clip(tmp_path / "black.mp4", [np.zeros((360, 640, 3), np.uint8)] * 30)
    # Two keyframes: with one, each look would see the very same picture, as on a frozen camera.
    calm = write_clip(tmp_path / "calm.mp4", yard_pictures(0, 3) + yard_pictures(0, 1))
    with Service(tmp_path, "--resolve-after-s", 6) as service, service.events() as events:
        service.add(stream.url)
        events.next("alert.opened")
        stream.clip = black
        events.next("camera.fault", 60, reason="too_dark")
        assert events.of("alert.resolved") == []
        stream.clip = calm
        events.next("alert.resolved", 60)


def test_overload_fails_readiness(tmp_path, media):
    hook = running_first(tmp_path, SLOW_DETECTOR)
    with Service(tmp_path, "--media-dir", media, **hook) as service, service.events() as events:
        service.add("file://burning.mp4")
        events.next("service.fault", reason="overload")
        assert "overloaded" in service.http.get("/readyz").text


def test_a_new_worker_is_no_all_clear_for_a_camera_that_went_silent(service, publish, media):
    stream = publish(media / "calm.mp4")
    camera = service.await_state(service.add(stream.url), "online")["id"]
    with service.events() as events:
        stream.frozen = True
        service.worker().kill()
        events.next("service.recovered", reason="worker")
    assert events.of("camera.fault", camera_id=camera, reason="stalled")
