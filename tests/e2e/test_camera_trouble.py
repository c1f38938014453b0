"""A camera that cannot be watched says why, and the others carry on."""

import io
import re
import socket
import time
from urllib.parse import quote

import av
import pytest

from tests.support.mediamtx import PASSWORDS
from tests.support.network import eventually, free_port
from tests.support.publisher import Publisher
from tests.support.service import Service

WRONG = "wr0ng@/#pass"


@pytest.fixture(scope="module")
def running(tmp_path_factory, media):
    with Service(tmp_path_factory.mktemp("service"), "--media-dir", media) as service:
        yield service


@pytest.fixture
def reused(running):
    """A service with no cameras, for tests that an earlier one's alerts and logins cannot upset."""
    yield running
    for camera in running.get("cameras")["items"]:
        running.http.delete(f"/api/v1/cameras/{camera['id']}").raise_for_status()
    assert "Traceback" not in running.log()


def test_each_fault_names_its_cause_and_no_password(service, rtsp, publish, media):
    locked, plain = publish(media / "calm.mp4", "locked"), publish(media / "calm.mp4")
    stalling = publish(media / "calm.mp4")
    (media / "text.mp4").write_text("not a video")
    secret = {"username": "guard", "password": WRONG}
    with socket.create_server(("127.0.0.1", 0)) as mute, service.events() as events:
        healthy, stalled = service.add(plain.url), service.add(stalling.url)
        service.await_state(stalled, "online")
        stalling.frozen = True
        untrusted = plain.url.replace("rtsp", "rtsps").replace(str(rtsp.port), str(rtsp.tls_port))
        expected = {
            service.add(locked.url, **secret): ("wrong_password", "refused the username"),
            service.add(locked.url): ("wrong_password", "needs a password"),
            service.add(rtsp.url("open-nothing"), **secret): ("wrong_path", "no stream"),
            service.add(f"rtsp://127.0.0.1:{free_port()}/a", **secret): ("unreachable", "refused"),
            service.add(f"rtsp://127.0.0.1:{mute.getsockname()[1]}/a"): ("unreachable", "answer"),
            service.add(service.url.replace("http", "rtsp")): ("unreachable", "RTSP"),
            service.add(untrusted): ("unreachable", "certificate"),
            service.add("file://text.mp4"): ("undecodable", "not a video"),
            stalled: ("stalled", "no video came"),
        }
        for _ in expected:
            events.next("camera.fault")
        for camera, (reason, words) in expected.items():
            (event,) = events.of("camera.fault", camera_id=camera)
            assert event["data"]["reason"] == reason, event
            assert words in event["data"]["message"]
            assert service.get(f"cameras/{camera}")["faults"][0]["reason"] == reason

        assert service.get(f"cameras/{healthy}")["state"] == "online"
        assert service.http.get("/readyz").status_code == 200
        assert service.http.get(f"/api/v1/cameras/{stalled}/snapshot.jpg").status_code == 503
        stalling.frozen = False
        events.next("camera.recovered", camera_id=stalled)

    shown = [service.log(), service.http.get("/metrics").text, events.seen, service.get("cameras")]
    assert WRONG not in str(shown)
    assert quote(WRONG, safe="") not in str(shown)


def test_a_wrong_password_is_not_hammered_and_a_new_one_is_tried_at_once(
    service, rtsp, publish, media
):
    def connections():
        return len(re.findall(r"\[conn [^]]+\] opened", rtsp.log()))

    url = publish(media / "calm.mp4", "locked").url
    with service.events() as events:
        camera = service.add(url, username="guard", password=WRONG)
        events.next("camera.fault", camera_id=camera)
        before = connections()
        events.listen(4)
        assert connections() == before > 0
        # A recorder's other cameras: each attempt is two connections, the first with no password.
        for other in [service.add(url, username="guard", password=WRONG) for _ in range(8)]:
            assert service.await_state(other, "fault")["faults"][0]["reason"] == "wrong_password"
        assert connections() - before <= 4

        service.patch(f"cameras/{camera}", password=PASSWORDS["guard"])
        events.next("camera.recovered", 30, camera_id=camera, reason="wrong_password")


def test_passwords_reach_the_camera_as_typed(reused, publish, media):
    url, password = publish(media / "calm.mp4", "locked").url, PASSWORDS["guard"]
    cameras = [
        reused.add(url, username="odd", password=PASSWORDS["odd"]),
        reused.add(url.replace("://", f"://guard:{password}@")),
        reused.add(url.replace("://", f"://guard:{quote(password, '')}@")),
    ]
    assert [reused.await_state(camera, "online")["url"] for camera in cameras] == [url] * 3


def test_a_lost_camera_is_reconnected_and_keeps_its_one_alert(reused, rtsp, media):
    url, clip = rtsp.url("open-comes-and-goes"), media / "burning.mp4"
    with reused.events() as events:
        with Publisher(clip, url):
            camera = reused.add(url)
            alert = events.next("alert.opened", camera_id=camera)["data"]
        events.next("camera.fault", camera_id=camera)
        with Publisher(clip, url):
            events.next("camera.recovered", camera_id=camera)
            seen = reused.camera_stats(camera)["frames_analysed"]
            eventually(lambda: reused.camera_stats(camera)["frames_analysed"] > seen + 20)

    assert [(a["id"], a["state"]) for a in reused.get("alerts", camera_id=camera)["items"]] == [
        (alert["id"], "open")
    ]
    assert reused.camera_stats(camera)["reconnects"] >= 1


def test_a_wrong_clock_changes_nothing_and_a_stream_that_falls_behind_is_a_fault(
    reused, rtsp, media
):
    with (
        Publisher(media / "burning.mp4", rtsp.url("open-slow-clock"), clock=0.1) as slow_clock,
        Publisher(media / "calm.mp4", rtsp.url("open-fast-clock"), clock=10) as fast_clock,
        Publisher(media / "calm.mp4", rtsp.url("open-late"), speed=0.25) as late,
        reused.events() as events,
    ):
        burning, calm, behind = (reused.add(p.url) for p in (slow_clock, fast_clock, late))
        alert = events.next("alert.opened", camera_id=burning)["data"]
        events.next("camera.fault", 20, camera_id=behind, reason="behind")
        with av.open(io.BytesIO(reused.await_clip(alert["id"]))) as clip:
            frames = list(clip.decode(video=0))
        assert frames[-1].time - frames[0].time == pytest.approx(len(frames) / 15, abs=1.5)
        eventually(lambda: reused.camera_stats(behind)["reconnects"])
        assert reused.get(f"cameras/{behind}")["faults"][0]["reason"] == "behind"
        # A patrol looks every 2 s, and by the timestamps this one would look five times a second.
        assert reused.camera_stats(calm)["frames_analysed"] < 40
        assert [reused.get(f"cameras/{c}")["state"] for c in (burning, calm)] == ["online"] * 2


def test_removed_cameras_leave_no_threads_or_sockets(service, publish, media):
    url, worker = publish(media / "calm.mp4").url, service.worker()
    eventually(lambda: not worker.net_connections("tcp"))
    # A worker starts the last of its own threads just after it has said that it is ready.
    time.sleep(2)
    threads = worker.num_threads()
    cameras = [service.add(url) for _ in range(5)]
    for camera in cameras:
        service.await_state(camera, "online")
    assert len(worker.net_connections("tcp")) == 5
    service.patch(f"cameras/{cameras[0]}", paused=True)
    for camera in cameras[1:]:
        service.http.delete(f"/api/v1/cameras/{camera}")
    eventually(lambda: worker.num_threads() <= threads and not worker.net_connections("tcp"))


def test_a_playlist_in_the_media_folder_opens_nothing_else(reused, media):
    (media / "list.mp4").write_text("ffconcat version 1.0\nfile calm.mp4\n")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        segment = f"http://127.0.0.1:{listener.getsockname()[1]}/a.ts"
        (media / "list.m3u8").write_text(
            f"#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{segment}\n#EXT-X-ENDLIST\n"
        )
        for name in ("list.mp4", "list.m3u8"):
            camera = reused.await_state(reused.add(f"file://{name}"), "fault")
            assert camera["faults"][0]["reason"] == "undecodable"
        with pytest.raises(BlockingIOError):
            listener.accept()
