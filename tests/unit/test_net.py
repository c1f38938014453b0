"""The check itself, and mocks. Nothing here connects beyond loopback."""

import socket
import subprocess
import sys

import httpx
import pytest
from pydantic import TypeAdapter, ValidationError

from plumewatch import net
from plumewatch.cameras import rtsp
from plumewatch.cameras.address import Address
from plumewatch.cameras.faults import StreamError
from plumewatch.cameras.source import Source
from plumewatch.delivery.senders.apprise import load_service
from plumewatch.delivery.settings import ChannelSettings
from plumewatch.errors import InputError
from tests.support.web import Web, drip

SPELLINGS = [
    "169.254.169.254",
    "2852039166",
    "0xa9fea9fe",
    "169.254.43518",
    "[fe80::1]",
    "[::ffff:169.254.0.1]",
    "[fd00:ec2::254]",
]


@pytest.mark.parametrize("host", SPELLINGS)
def test_no_url_may_name_a_link_local_address(host):
    for scheme in ("rtsp", "https"):
        with pytest.raises(InputError, match="link-local"):
            Address.parse(f"{scheme}://{host}/a")
    for kind, scheme in (("webhook", "http"), ("mqtt", "mqtt")):
        with pytest.raises(ValidationError, match="link-local"):
            TypeAdapter(ChannelSettings).validate_python(
                {"kind": kind, "name": "a", "url": f"{scheme}://{host}"}
            )


def test_nor_may_apprises():
    with pytest.raises(InputError, match="link-local"):
        load_service("json://169.254.169.254/")


@pytest.mark.parametrize("host", ["127.0.0.1", "192.168.1.20", "::1", "camera.example"])
def test_other_hosts_pass(host):
    assert net.check_connection("socket.connect", (None, (host, 80))) is None
    assert not net.is_forbidden(host)


def test_a_name_or_a_redirect_that_leads_there_fails_at_the_connection(monkeypatch):
    class Mock(socket.socket):
        def connect(self, address):
            net.check_connection("socket.connect", (self, address))
            pytest.fail("the check let it through")

    def look_up(host, port, *_, **__):
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", ("169.254.169.254", port))]

    monkeypatch.setattr(socket, "socket", Mock)
    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    with pytest.raises(httpx.ConnectError) as refused:
        net.http_client(1, use_proxy=False).get("http://camera.example/")
    assert "link-local" in net.explain(refused.value)
    with (
        pytest.raises(StreamError, match="link-local"),
        rtsp.open_rtsp(Source(Address("rtsp://camera.example/")), 1),
    ):
        pass


def test_the_guard_sees_pythons_own_event():
    """The event is raised by hand, as `connect` raises it before it does anything."""
    code = "import sys, plumewatch.net as n; n.guard_connections(); "
    code += "sys.audit('socket.connect', None, ('169.254.169.254', 80))"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "PermissionError" in done.stderr


@pytest.mark.parametrize("again", [b"X: y\r\n", b"\r\nHTTP/1.1 102 Wait\r\n"])
def test_a_reply_that_drips_times_out_also_on_a_connection_that_was_kept(again):
    ports = []

    def answer(request, _):
        ports.append(request.client_address[1])
        if len(ports) > 1:
            drip(request, b"HTTP/1.1 102 Wait\r\n", again)
        request.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
        request.close_connection = False

    with Web(answer) as web, net.http_client(1, use_proxy=False) as client:
        assert client.get(web.url).is_success
        with pytest.raises(httpx.ReadTimeout):
            client.get(web.url)
    assert ports[0] == ports[1]


def test_a_streamed_body_may_take_longer_than_the_timeout():
    with (
        Web(lambda request, _: drip(request, b"HTTP/1.1 200 OK\r\n\r\n", b"x")) as web,
        net.http_client(0.5, use_proxy=False) as client,
        client.stream("GET", web.url) as reply,
    ):
        assert next(reply.iter_bytes(15)) == b"x" * 15
