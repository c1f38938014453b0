import socket

import httpx

from plumewatch.store.database import open_database
from plumewatch.store.journal import Journal
from tests.support.network import free_port
from tests.support.service import Service


def test_since_is_exclusive_and_without_it_a_client_gets_what_stands(service):
    with service.events() as events:
        burning = service.add("file://burning.mp4")
        gone = service.add("file://burning.mp4")
        lost = service.add(f"rtsp://127.0.0.1:{free_port()}/a")
        while len(events.of("alert.opened")) < 2 or not events.of("camera.fault"):
            events.next()
        service.http.delete(f"/api/v1/cameras/{gone}")
        events.next("alert.resolved")
    log = events.stored()

    with service.events(since=log[0]["seq"]) as later:
        later.next("alert.resolved")
    assert later.stored() == log[1:]

    with service.events() as fresh:
        fresh.next("stats")
    assert {event["data"]["camera_id"] for event in fresh.stored()} == {burning, lost}
    assert fresh.of("alert.opened") == events.of("alert.opened", camera_id=burning)
    assert fresh.of("camera.fault") == events.of("camera.fault")

    with service.events(since=10**9) as foreign:
        assert foreign.next()["type"] == "gap"
        foreign.next("alert.opened", camera_id=burning)


def test_a_subscriber_that_never_reads_holds_up_nobody(tmp_path, media):
    # Far more than the sockets between the two can hold.
    url = f"sqlite:///{tmp_path}/long.db"
    with Journal(open_database(url)).write() as tx:
        for _ in range(2000):
            tx.record("alert.updated", "old", {"padding": "x" * 10_000})

    with Service(tmp_path, "--media-dir", media, "--database-url", url) as service:
        stuck = socket.create_connection(("127.0.0.1", httpx.URL(service.url).port))
        stuck.sendall(
            "GET /api/v1/events?since=0 HTTP/1.1\r\nHost: test\r\nUpgrade: websocket\r\n"
            "Connection: Upgrade\r\nSec-WebSocket-Key: MDEyMzQ1Njc4OWFiY2RlZg==\r\n"
            f"Sec-WebSocket-Version: 13\r\nAuthorization: Bearer {service.token}\r\n\r\n".encode()
        )
        assert stuck.recv(12) == b"HTTP/1.1 101"
        with service.events() as events:
            service.add("file://burning.mp4")
            assert events.next("alert.opened")["seq"] == 2001
    stuck.close()
    assert service.process.returncode == 0
