"""Cameras as they really come, each of which must be watched."""

import base64
import hashlib
import itertools
import re
import shutil
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress

import pytest

from plumewatch.cameras.streams import open_file
from plumewatch.vision.pictures import decode_picture, encode_jpeg, resize
from tests.support.footage import write_clip, yard_pictures
from tests.support.mediamtx import PASSWORDS, MediaMtx
from tests.support.network import eventually
from tests.support.publisher import Publisher
from tests.support.relay import relayed
from tests.support.web import Web, begin

pytestmark = pytest.mark.needs("ffmpeg")


@contextmanager
def ffmpeg(*arguments, **options):
    process = subprocess.Popen(
        ["ffmpeg", "-v", "error", "-nostdin", "-re", "-stream_loop", "-1", *map(str, arguments)],
        **options,
    )
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def alerts(service, url, **fields):
    with service.events() as events:
        camera = service.add(url, **fields)
        events.next("alert.opened", camera_id=camera)
    return camera


@pytest.fixture(scope="module")
def jpegs():
    return [encode_jpeg(picture) for picture in yard_pictures(10, 4)[::3]]


@pytest.mark.parametrize(
    "options",
    [
        "-c:v mjpeg -huffman default -force_duplicated_matrix 1 -pix_fmt yuvj420p -r 5",
        "-f lavfi -i sine -c:v copy -c:a pcm_mulaw -ar 8000",
        "-c:v copy -bsf:v setts=ts=TS+gte(N\\,20)*900/TB",
        "-c:v copy -bsf:v noise=drop=eq(mod(n\\,45)\\,40)",
    ],
    ids=["mjpeg", "with sound", "a jump in timestamps", "lost packets"],
)
def test_rtsp_streams(service, rtsp, media, options, request):
    url = rtsp.url(f"open-{request.node.callspec.id.replace(' ', '-')}")
    with ffmpeg(
        "-i", media / "burning.mp4", *options.split(), "-rtsp_transport", "tcp", "-f", "rtsp", url
    ):
        alerts(service, url)


def test_a_metadata_track_before_the_video(service, publish, media):
    track = (
        b"m=application 0 RTP/AVP 107\r\na=rtpmap:107 vnd.onvif.metadata/90000\r\na=control:m\r\n"
    )
    with relayed(publish(media / "burning.mp4").url, first_track=track) as url:
        alerts(service, url)


def test_lost_rtp_packets_spoil_frames_and_neither_the_link_nor_the_alarm(service, publish, media):
    with relayed(publish(media / "burning.mp4").url, loses_one_in=97) as url:
        camera = alerts(service, url)

        def counts():
            return next(c for c in service.get("stats")["cameras"] if c["id"] == camera)

        eventually(lambda: counts()["frames_damaged"])
        assert counts()["reconnects"] == 0


def test_a_stream_of_sound_alone_and_an_unknown_codec_say_so(service, rtsp):
    description = "v=0\r\ns=x\r\nt=0 0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 SVAC/90000\r\n"
    with (
        ffmpeg(
            "-f",
            "lavfi",
            "-i",
            "sine",
            "-c:a",
            "pcm_mulaw",
            "-ar",
            8000,
            "-rtsp_transport",
            "tcp",
            "-f",
            "rtsp",
            rtsp.url("locked-sound"),
        ),
        scripted(description) as odd,
    ):
        eventually(lambda: "locked-sound" in rtsp.log())
        for url, reason in ((rtsp.url("locked-sound"), "no_video"), (odd, "unsupported_codec")):
            assert (
                service.await_state(
                    service.add(url, username="guard", password=PASSWORDS["guard"]), "fault"
                )["faults"][0]["reason"]
                == reason
            )


@contextmanager
def scripted(description="", location=None):
    """An RTSP server that says yes to everything and sends no video, or else redirects."""

    def talk(link):
        with suppress(OSError), link, link.makefile("rb") as lines:
            while head := b"".join(itertools.takewhile(bytes.strip, lines)).decode():
                body = description if head.startswith("DESCRIBE") else ""
                status = f"302 Moved\r\nLocation: {location}" if location else "200 OK"
                number = re.search(r"CSeq: (\d+)", head)[1]
                link.sendall(
                    f"RTSP/1.0 {status}\r\nCSeq: {number}\r\nSession: 1\r\n"
                    "Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n"
                    f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
                )

    def serve():
        with suppress(OSError):
            while True:
                threading.Thread(target=talk, args=listener.accept()[:1], daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield f"rtsp://127.0.0.1:{listener.getsockname()[1]}/a"
        listener.shutdown(socket.SHUT_RDWR)


def test_a_redirect_is_followed(service, publish, media):
    with scripted(location=publish(media / "calm.mp4").url) as url:
        service.await_state(service.add(url), "online")


def test_digest_auth_and_a_certificate_of_the_cameras_own(service, tmp_path, media):
    with (
        MediaMtx(tmp_path, digest=True) as server,
        Publisher(media / "calm.mp4", server.url("locked")),
    ):
        login = {"username": "guard", "password": "plain"}
        secure = f"rtsps://127.0.0.1:{server.tls_port}/locked"
        for url, trust in (
            (server.url("locked"), {}),
            (secure, {"ca_certificate": server.authority}),
            (secure, {"verify_tls": False}),
        ):
            service.await_state(service.add(url, **login, **trust), "online")
        fault = service.await_state(service.add(secure, **login), "fault")["faults"][0]
        assert "certificate is not trusted" in fault["message"]


def test_4k_portrait_and_a_change_of_size_and_codec(service, rtsp, tmp_path):
    def shown():
        reply = service.http.get(f"/api/v1/cameras/{camera}/snapshot.jpg")
        return reply.is_success and decode_picture(reply.content, "it").shape[:2]

    calm, url = yard_pictures(0, 1)[0], rtsp.url("open-changing")
    shapes = [(2160, 3840), (640, 360), (240, 320)]
    clips = [
        write_clip(tmp_path / f"{n}.ts", [resize(calm, *shape)] * 4, codec, fps=2)
        for n, (shape, codec) in enumerate(zip(shapes, ("h264", "h264", "hevc"), strict=True))
    ]
    with Publisher(clips[0], url) as publisher:
        camera = service.add(url)
        eventually(lambda: shown() == shapes[0])
        publisher.clip = clips[1]
        eventually(lambda: shown() == shapes[1])
        assert service.camera_stats(camera)["reconnects"] == 0
    with Publisher(clips[2], url):
        eventually(lambda: shown() == shapes[2])


def test_a_stream_without_timestamps_is_timed_by_its_arrival(service, tmp_path):
    """Its header says 15 frames a second, and it sends three."""
    with open_file(write_clip(tmp_path / "a.h264", yard_pictures(0, 2)), trusted=True) as stream:
        packets = [bytes(packet.data) for packet in stream.packets()]

    def answer(request, _):
        begin(request, 200)
        for number, data in enumerate(itertools.cycle(packets)):
            request.wfile.write(data)
            time.sleep(1 / 3 * (number > 60))

    with Web(answer) as web:
        camera = service.add(web.url)
        service.await_state(camera, "online")
        time.sleep(3)
        before = service.camera_stats(camera)["frames_analysed"]
        eventually(lambda: service.camera_stats(camera)["frames_analysed"] >= before + 3, 15)


def test_http_flv_with_its_password_in_the_query(service, media):
    def answer(request, _):
        begin(request, 200, Content_Type="video/x-flv")
        with ffmpeg(
            "-i", media / "burning.mp4", "-c", "copy", "-f", "flv", "-", stdout=subprocess.PIPE
        ) as process:
            while data := process.stdout.read1():
                request.wfile.write(data)

    with Web(answer) as web:
        camera = alerts(service, f"{web.url}/flv?user=admin&password=hush")
        assert "hush" not in str([service.get(f"cameras/{camera}"), service.log()])
        service.http.delete(f"/api/v1/cameras/{camera}")


def test_http_mjpeg_behind_basic_auth_and_then_stalled(service, jpegs):
    flowing = threading.Event()

    def answer(request, _):
        if request.headers["Authorization"] != f"Basic {base64.b64encode(b'me:p@ss').decode()}":
            begin(request, 401, WWW_Authenticate='Basic realm="camera"')
            return
        begin(request, 200, Content_Type="multipart/x-mixed-replace; boundary=frame")
        for jpeg in itertools.cycle(jpegs):
            flowing.wait()
            head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
            request.wfile.write(head.encode() + jpeg + b"\r\n")
            time.sleep(0.2)

    flowing.set()
    with Web(answer) as web, service.events() as events:
        camera = alerts(service, web.url, username="me", password="p@ss")
        wrong = service.add(web.url, username="me", password="other")
        flowing.clear()
        events.next("camera.fault", camera_id=wrong, reason="wrong_password")
        events.next("camera.fault", camera_id=camera, reason="stalled")
    flowing.set()


def test_a_polled_snapshot_behind_digest_auth_and_a_web_page_that_is_none(service, jpegs):
    pictures = itertools.cycle(jpegs[::3])

    def md5(*parts):
        return hashlib.md5(":".join(parts).encode()).hexdigest()

    def answer(request, _):
        right = md5(md5("me", "camera", "p@ss"), "once", md5("GET", "/still.jpg"))
        if request.path == "/":
            begin(request, 200, Content_Type="text/html")
            request.wfile.write(b"<html>Sign in</html>")
        elif right in request.headers.get("Authorization", ""):
            begin(request, 200)
            request.wfile.write(next(pictures))
        else:
            begin(request, 401, WWW_Authenticate='Digest realm="camera", nonce="once"')

    with Web(answer) as web:
        alerts(service, f"{web.url}/still.jpg", username="me", password="p@ss")
        assert not any(
            call.headers.get("authorization", "").startswith("Basic") for call in web.calls
        )
        assert (
            service.await_state(service.add(web.url), "fault")["faults"][0]["reason"] == "no_video"
        )


def test_a_probe_tells_the_cause_or_the_cost_and_saves_nothing(service, publish, media, tmp_path):
    def probe(url, **fields):
        return service.http.post("/api/v1/cameras/probe", json={"url": url, **fields}).json()

    locked = publish(media / "calm.mp4", "locked").url
    assert probe(locked)["fault"]["reason"] == "wrong_password"
    good = probe(locked, username="guard", password=PASSWORDS["guard"])
    assert (good["codec"], good["width"], good["advice"], good["fault"]) == (
        "h264",
        640,
        None,
        None,
    )
    assert (good["keyframe_gap_s"], good["fps"]) == pytest.approx((2, 15), rel=0.1)
    assert decode_picture(base64.b64decode(good["picture"].partition(",")[2]), "it").shape == (
        360,
        640,
        3,
    )

    write_clip(media / "smart.mp4", yard_pictures(0, 12), keyframe_gap_s=10)
    smart = probe("file://smart.mp4")
    assert (smart["keyframe_gap_s"], "to 30 frames" in smart["advice"]) == (10, True)
    assert smart["patrol_core_share"] == smart["watch_core_share"] > 0
    assert service.get("cameras")["items"] == []


def test_a_keyframe_a_minute_is_no_fault_and_a_fire_between_two_is_seen(service, rtsp, tmp_path):
    pictures = yard_pictures(0, 2)[::3] * 10 + yard_pictures(6, 16)[::3]
    clip, url = (
        write_clip(tmp_path / "smart.mp4", pictures, fps=5, keyframe_gap_s=60),
        rtsp.url("open-smart"),
    )
    with Publisher(clip, url) as publisher, service.events() as events:
        camera = service.add(url)
        eventually(lambda: "open-smart" in "".join(re.findall("is reading from.*", rtsp.log())))
        # From its start again, as a camera sends a keyframe to a new viewer.
        publisher.clip = shutil.copy(clip, tmp_path / "again.mp4")
        events.next("alert.opened", camera_id=camera)
        assert events.of("camera.fault", camera_id=camera) == []
