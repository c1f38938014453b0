"""A real service is closed by default."""

import ssl
import stat

import httpx
import psutil
import pytest
import trustme
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.support.network import own_address
from tests.support.service import Events, Service, run


def test_a_websocket_needs_the_token_in_a_header_or_as_a_subprotocol(service):
    url, source = f"{service.events_url}?token={service.token}", (own_address(), 0)
    for options in ({}, {"subprotocols": ["bearer", "wrong"]}):
        with pytest.raises(InvalidStatus, match="HTTP 401"):
            connect(url, proxy=None, source_address=source, **options)
    with connect(service.events_url, subprotocols=["bearer", service.token], proxy=None) as socket:
        assert socket.subprotocol == "bearer"
        assert Events(socket).next("stats")["data"]["device"] == service.get("stats")["device"]
    assert service.token not in service.log()


def test_it_listens_on_loopback_and_its_files_are_its_users_alone(service):
    sockets = psutil.Process(service.process.pid).net_connections()
    assert {s.laddr.ip for s in sockets if s.status == "LISTEN"} == {"127.0.0.1"}
    assert str(service.data_dir / "token") in service.log()
    for name in (".", "token", "plumewatch.db", "plumewatch.db-wal", "evidence"):
        assert stat.S_IMODE((service.data_dir / name).stat().st_mode) & 0o077 == 0, name


def test_a_given_token_and_no_media_folder(tmp_path, media):
    with Service(tmp_path, PLUMEWATCH_TOKEN="given", PLUMEWATCH_DEVICE="cpu") as service:
        assert service.get("stats")["device_reason"] == "asked for"
        assert not (service.data_dir / "token").exists()
        camera = {"name": "file", "url": (media / "calm.mp4").as_uri()}
        reply = service.http.post("/api/v1/cameras", json=camera)
        assert (reply.status_code, "--media-dir" in reply.text) == (422, True)


def test_a_second_service_on_the_same_folder_or_port_is_refused(service, tmp_path):
    same_folder = run("serve", "--port", 0, "--data-dir", service.data_dir)
    same_port = run("serve", "--port", httpx.URL(service.url).port, "--data-dir", tmp_path)
    assert (same_folder.returncode, same_port.returncode) == (1, 1)
    assert same_folder.stderr.startswith("error: another Plumewatch is running")
    assert same_port.stderr.startswith("error: cannot listen on")


def test_tls_by_option(tmp_path):
    authority = trustme.CA()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        tmp_path / "a.pem"
    )
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    service = Service(tmp_path, "--tls-cert", tmp_path / "a.pem")
    service.verify = ssl.create_default_context(cafile=tmp_path / "ca.pem")
    with service:
        assert service.url.startswith("https://")
        assert service.get("cameras")["items"] == []
        assert run("sign-in", "--data-dir", service.data_dir).stdout.startswith(service.url)
    assert "not a PEM certificate and its" in run("serve", "--tls-cert", tmp_path / "ca.pem").stderr
