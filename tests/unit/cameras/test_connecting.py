"""Cameras with odd habits, played by mocks on loopback."""

import itertools
import ssl
import threading
import time
from contextlib import ExitStack
from functools import partial

import numpy as np
import pytest
import trustme

from plumewatch import net
from plumewatch.cameras import decoding
from plumewatch.cameras.address import Address
from plumewatch.cameras.faults import Reason, StreamError
from plumewatch.cameras.probe import ProbeResult, check_login, probe
from plumewatch.cameras.reader import Reader, connect
from plumewatch.cameras.redirects import redirected
from plumewatch.cameras.retry import PasswordGate
from plumewatch.cameras.rtsp_login import answer_challenge
from plumewatch.cameras.sampler import Pace
from plumewatch.cameras.source import Source, Transport
from plumewatch.cameras.streams import READ_TIMEOUT_S
from plumewatch.vision.pictures import encode_jpeg
from tests.support.footage import write_clip
from tests.support.network import eventually
from tests.support.rtsp_camera import PASSWORD, USERNAME, RtspCamera
from tests.support.web import Web, begin

PICTURE = np.full((48, 64, 3), (200, 90, 40), np.uint8)
JPEG = encode_jpeg(PICTURE)
OTHER_HOST = "127.0.0.2"


@pytest.fixture(scope="module")
def camera(tmp_path_factory):
    path = tmp_path_factory.mktemp("camera") / "small.h264"
    return partial(RtspCamera, write_clip(path, [PICTURE] * 4, fps=25, keyframe_gap_s=0.16))


def source(url, password=PASSWORD, **fields):
    return Source(Address.parse(url, USERNAME, password), **fields)


def works(source):
    found = probe(source, None)
    assert isinstance(found, ProbeResult), found
    return (found.height, found.width) == PICTURE.shape[:2]


def on(method, answer):
    return lambda request: answer if request.method == method else None


@pytest.mark.parametrize("frees_after_s", [0.02, 0.6])
def test_a_camera_that_takes_one_connection(camera, frees_after_s):
    with camera(locked=True, frees_after_s=frees_after_s) as mock:
        assert works(source(mock.url))


def test_a_camera_that_does_not_answer_a_teardown_is_not_waited_for(camera):
    over = threading.Event()

    def silent(request):
        if request.method == "TEARDOWN":
            over.wait(30)

    with camera(instead=silent) as mock:
        began_at = time.monotonic()
        fault, took_s = check_login(source(mock.url)), time.monotonic() - began_at
        over.set()
    assert fault is None
    assert took_s < READ_TIMEOUT_S


def test_a_wrong_password_is_sent_once(camera):
    with camera(locked=True) as mock:
        assert check_login(source(mock.url, "mistyped")).reason is Reason.WRONG_PASSWORD
        assert mock.refusals == 1


@pytest.mark.parametrize("method", ["OPTIONS", "DESCRIBE", "SETUP"])
def test_a_redirect_takes_no_password_to_another_host(camera, method):
    with (
        camera(host=OTHER_HOST) as target,
        camera(locked=True, instead=on(method, f"302 Moved\r\nLocation: {target.url}")) as mock,
    ):
        assert works(source(mock.url))
        target.locked = True
        assert "needs a password" in check_login(source(mock.url)).message
        assert not any("Authorization" in request.headers for request in target.requests)


@pytest.mark.parametrize("method", ["OPTIONS", "DESCRIBE", "SETUP"])
@pytest.mark.parametrize("name", [OTHER_HOST, "localhost"], ids=["address", "name"])
def test_a_redirect_is_checked_as_a_typed_address_is(camera, monkeypatch, method, name):
    """An address on loopback stands in for a forbidden one."""
    forbidden, own = (OTHER_HOST, "127.0.0.1") if name == OTHER_HOST else ("127.0.0.1", OTHER_HOST)
    monkeypatch.setattr(net, "is_forbidden", lambda host: host == forbidden)
    monkeypatch.setattr("plumewatch.cameras.retry._FREEING_S", 0)
    with camera(host=forbidden) as target:
        moved = on(method, f"302 Moved\r\nLocation: {target.url.replace(forbidden, name)}")
        with camera(host=own, locked=True, instead=moved) as mock:
            assert "link-local" in check_login(source(mock.url)).message
        assert target.requests == []


def test_a_redirect_within_a_camera_that_takes_one_connection_keeps_the_login(camera):
    def moved(request):
        if request.method == "DESCRIBE" and request.url.endswith("/live"):
            return f"302 Moved\r\nLocation: {request.url}/main"
        return None

    with camera(locked=True, frees_after_s=0.02, instead=moved) as mock:
        assert works(source(mock.url))


def test_a_redirect_that_only_ffmpeg_gets_takes_no_password_along(camera):
    describes = itertools.count()

    def moved(request):
        later = request.method == "DESCRIBE" and next(describes)
        return f"302 Moved\r\nLocation: {target.url}" if later else None

    with camera(host=OTHER_HOST, locked=True) as target, camera(locked=True, instead=moved) as mock:
        check_login(source(mock.url))
    assert {"Authorization" in request.headers for request in target.requests} == {False}


def test_a_redirect_in_a_circle_ends(camera):
    with camera(instead=lambda request: f"302 Moved\r\nLocation: {request.url}") as mock:
        assert "redirects too often" in check_login(source(mock.url)).message


def test_which_redirects_keep_the_password():
    def password_at(target):
        return redirected(Address("https://camera.example/a", "me", "hush"), target).password

    assert password_at("/b?to=a@b#top") == password_at("https://camera.example:8443/") == "hush"
    assert password_at("https://other.example/") is password_at("http://camera.example/") is None
    for target in ("file:///a.mp4", "rtsp://camera.example/", "https://[", "https://[fe80::1]/"):
        with pytest.raises(StreamError, match="redirects"):
            password_at(target)


def test_an_http_redirect_logs_in_on_its_own_host_alone():
    def answer(request, _):
        if request.path == "/open":
            begin(request, 200)
            request.wfile.write(JPEG)
        elif f'uri="{request.path}"' not in request.headers.get("Authorization", ""):
            begin(request, 401, WWW_Authenticate='Digest realm="camera", nonce="once"')
        else:
            elsewhere = f"http://localhost:{web.port}"
            onward = {"/a": "/b", "/b": f"{elsewhere}/open", "/c": f"{elsewhere}/b"}
            begin(request, 302, Location=onward[request.path])

    with Web(answer) as web:
        assert check_login(source(f"{web.url}/a")) is None
        assert "needs a password" in check_login(source(f"{web.url}/c")).message
    abroad = [call for call in web.calls if call.headers["host"].startswith("localhost")]
    assert {"authorization" in call.headers for call in abroad} == {False}


def test_a_digest_is_that_of_the_standard(monkeypatch):
    """The example of RFC 2617, section 3.5."""
    monkeypatch.setattr("secrets.token_hex", lambda _: "0a4f113b")
    offer = (
        'Digest realm="testrealm@host.com", qop="auth,auth-int", '
        'nonce="dcd98b7102dd2f0e8b11d0f600bfb0c093", opaque="5ccc069c403ebaf9f0171e9517f40e41"'
    )
    address = Address("rtsp://camera/", "Mufasa", "Circle Of Life")
    header = answer_challenge(address, ['Basic realm="a"', offer])("GET", "/dir/index.html")
    assert 'response="6629fae49393a05397450978507c4ef1"' in header
    assert 'opaque="5ccc069c403ebaf9f0171e9517f40e41"' in header


@pytest.mark.parametrize("announces", [True, False], ids=["nextnonce", "stale"])
def test_a_camera_that_changes_its_nonce_after_the_login(camera, announces):
    def instead(request):
        nonce, login = request.method[:4], request.headers.get("Authorization", "")
        if request.method in ("DESCRIBE", "SETUP") and f'nonce="{nonce}"' not in login:
            stale = "" if announces or not login else ", stale=true"
            return f'401 No\r\nWWW-Authenticate: Digest realm="a", nonce="{nonce}"{stale}'
        return None

    with camera(instead=instead) as mock:
        mock.more_headers = 'Authentication-Info: nextnonce="SETU"\r\n' * announces
        assert works(source(mock.url))


def refusing(transport, answer):
    def instead(request):
        asked = request.headers.get("Transport", "")
        return answer if f"/{transport.upper()}" in asked else None

    return instead


@pytest.mark.parametrize(
    "answer",
    ["461 Unsupported Transport", "400 Bad Request", "200 OK\r\nTransport: RTP/AVP;unicast"],
)
def test_a_camera_that_speaks_only_udp_is_read_and_never_by_nvdec(camera, monkeypatch, answer):
    monkeypatch.setattr(decoding, "_on_gpu", lambda _: pytest.fail("NVDEC was opened"))
    with camera(instead=refusing("tcp", answer)) as mock:
        assert works(source(mock.url))
        with connect(source(mock.url), Pace(), threading.Event()) as stream:
            assert decoding.Decoder(stream.codec, nvdec=True).name == "software"


@pytest.mark.parametrize(
    ("wanted", "refused", "lossy"),
    [("tcp", "none", False), ("udp", "none", True), ("udp", "udp", False)],
)
def test_the_transport_is_the_chosen_one_if_the_camera_has_it(camera, wanted, refused, lossy):
    with (
        camera(instead=refusing(refused, "461 Unsupported Transport")) as mock,
        connect(source(mock.url, transport=Transport(wanted)), Pace(), threading.Event()) as stream,
    ):
        assert (stream.codec.lossy, next(stream.packets()).index) == (lossy, 0)


def test_a_busy_camera_is_not_moved_to_udp(camera):
    with camera(instead=refusing("tcp", "453 Not Enough Bandwidth")) as mock:
        assert "too many viewers" in check_login(source(mock.url)).message


class Counting:
    def __init__(self):
        self.connected, self.faults = [], []
        self.on_connect, self.on_failure = self.connected.append, self.faults.append
        self.on_packet = lambda _: None


def read_channels(stack, mock, password, count):
    sink, gate, stop = Counting(), PasswordGate(), threading.Event()
    stack.callback(stop.set)
    for channel in range(count):
        reader = Reader(source(f"{mock.url}{channel}", password), Pace(), sink, stop, gate, None)
        threading.Thread(target=reader.run, daemon=True).start()
    return sink


def test_a_recorders_cameras_connect_side_by_side(camera):
    all_there = threading.Barrier(8)

    def wait_for_all(request):
        if request.method == "PLAY":
            all_there.wait(6)

    with camera(locked=True, instead=wait_for_all) as mock, ExitStack() as stack:
        sink = read_channels(stack, mock, PASSWORD, 8)
        eventually(lambda: len(sink.connected) == 8 or sink.faults)
        assert sink.faults == []


def test_few_of_a_recorders_cameras_try_a_wrong_password(camera):
    with camera(locked=True) as mock, ExitStack() as stack:
        sink = read_channels(stack, mock, "mistyped", 16)
        eventually(lambda: len(sink.faults) == 16)
        assert {fault.reason for fault in sink.faults} == {Reason.WRONG_PASSWORD}
        assert mock.refusals == 2


@pytest.mark.parametrize(
    "opening",
    [
        b"--cut\r\n%(head)b",
        b"\r\n--cut\r\n%(head)b",
        b"%(head)b",
        b"\r\n%(head)b",
        b"",
    ],
    ids=["a boundary", "a blank line", "no boundary", "a blank line alone", "no headers"],
)
def test_mjpeg_however_it_begins(opening):
    head = b"Content-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(JPEG)

    def answer(request, _):
        begin(request, 200, Content_Type="multipart/x-mixed-replace;boundary=cut")
        for before in itertools.chain([opening % {b"head": head}], itertools.repeat(head)):
            request.wfile.write(before + JPEG + b"\r\n--cut\r\n")
            time.sleep(0.02)

    with Web(answer) as web:
        assert works(source(web.url))


@pytest.fixture(scope="module")
def old_tls():
    """A server's settings with the RSA key exchange alone, and the certificate that it trusts."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1", key_type=trustme.KeyType.RSA).configure_cert(context)
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    context.set_ciphers("AES128-SHA")
    return context, authority.cert_pem.bytes().decode()


@pytest.mark.parametrize("scheme", ["rtsps", "https"])
def test_tls_with_only_the_rsa_key_exchange(camera, old_tls, scheme):
    context, authority = old_tls

    def answer(request, _):
        begin(request, 200, Content_Length=str(len(JPEG)))
        request.wfile.write(JPEG)

    with camera(tls=context) as mock, Web(answer) as web:
        web._server.socket = context.wrap_socket(web._server.socket, server_side=True)
        url = mock.url if scheme == "rtsps" else web.url.replace("http", "https")
        assert check_login(source(url, verify_tls=False)) is None
        assert check_login(source(url, ca_certificate=authority)) is None
        assert "certificate is not trusted" in check_login(source(url)).message
