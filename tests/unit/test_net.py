"""The check itself, and mocks. Nothing here connects to anything."""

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
from plumewatch.delivery.people import load_service
from plumewatch.delivery.settings import ChannelSettings
from plumewatch.errors import InputError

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


def test_an_rtsp_redirect_is_checked_and_takes_no_password_to_another_host(monkeypatch):
    def redirected(target):
        replies = iter([f"RTSP/1.0 302 Moved\r\nLocation: {target}\r\n", "RTSP/1.0 401 No\r\n"])
        monkeypatch.setattr(rtsp, "_describe", lambda *_: next(replies))
        return rtsp._follow_redirects(Source(Address("rtsp://camera.example/a", "me", "hush")))[0]

    with pytest.raises(StreamError, match="link-local"):
        redirected("rtsp://169.254.169.254/")
    assert redirected("rtsp://other.example/").password is None
    assert redirected("rtsp://camera.example:8554/b").password == "hush"


def test_the_guard_sees_pythons_own_event():
    """The event is raised by hand, as `connect` raises it before it does anything."""
    code = "import sys, plumewatch.net as n; n.guard_connections(); "
    code += "sys.audit('socket.connect', None, ('169.254.169.254', 80))"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "PermissionError" in done.stderr
