"""Each role may do what the docs say and no more. The service's outgoing connections are mocked."""

import re
import sqlite3
import ssl
from contextlib import ExitStack, closing
from socket import create_connection

import httpx
import pytest
import trustme
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from plumewatch.api.events import MAX_SOCKETS
from plumewatch.hub.auth.rate_limit import MAX_WRONG_TOKENS
from tests.support.service import Events, Service, run

METRICS = {"GET /metrics"}
VIEWER = METRICS | {
    *(
        "GET /stats",
        "GET /nodes",
        "GET /alerts.csv",
        "GET /cameras/makes",
        "GET /alerts/id/evidence.zip",
        "GET /alerts/id/timeline",
    ),
    *(f"GET /scenes{rest}" for rest in ("", "/id", "/id/plumes.geojson")),
    *("GET /held-back", "GET /held-back/id/crop.jpg"),
    *(f"GET /look-alikes{rest}" for rest in ("", "/id", "/id/crop.jpg")),
    *("GET /session", "POST /session", "DELETE /session", "POST /session/link"),
    *(f"GET /cameras{rest}" for rest in ("", "/id", "/id/snapshot.jpg", "/id/suggested-zones")),
    *(
        f"GET /alerts{rest}"
        for rest in ("", "/id", "/id/snapshot.jpg", "/id/scores", "/id/clip.mp4")
    ),
}
OPERATOR = VIEWER | {
    "PATCH /alerts/id",
    "PATCH /cameras/id",
    "POST /detect",
    "POST /scenes",
    "POST /cameras/id/accept-view",
}
ALLOWED = {"metrics": METRICS, "viewer": VIEWER, "operator": OPERATOR}


def test_no_route_is_open_to_a_role_that_should_lack_it(sealed):
    paths = sealed.http.get("/openapi.json").json()["paths"]
    routes = [
        (m.upper(), re.sub(r"\{\w+\}", "id", p))
        for p in paths
        for m in paths[p]
        if not p.endswith("z")
    ]
    for role in (*ALLOWED, "admin"):
        headers = sealed.issue(role)[1]
        statuses = {
            f"{m} {p.removeprefix('/api/v1')}": sealed.http.request(
                m, p, headers=headers, json={}
            ).status_code
            for m, p in routes
        }
        assert {route for route, status in statuses.items() if status != 403} == ALLOWED.get(
            role, set(statuses)
        )
        assert not {401, 500} & set(statuses.values())
        refused = pytest.raises(InvalidStatus, match="403") if role == "metrics" else ExitStack()
        with refused, connect(sealed.events_url, additional_headers=headers, proxy=None):
            pass


def test_changes_carry_their_maker_and_revoking_closes_the_sockets(sealed):
    token_id, guard = sealed.issue("operator")
    with connect(sealed.events_url, additional_headers=guard, proxy=None) as socket:
        camera = sealed.add("file://burning.mp4")
        alert = Events(socket).next("alert.opened")["data"]["id"]
        acknowledged = sealed.http.patch(
            f"/api/v1/alerts/{alert}", json={"state": "acknowledged"}, headers=guard
        )
        assert acknowledged.json()["acknowledged_by"] == "a operator"
        changes = ({"snooze_s": 60}, {"snooze_s": 60, "paused": True})
        assert [
            sealed.http.patch(f"/api/v1/cameras/{camera}", json=c, headers=guard).status_code
            for c in changes
        ] == [200, 403]

        with closing(sqlite3.connect(sealed.data_dir / "plumewatch.db")) as database:
            assert guard["Authorization"].split()[1] not in "".join(database.iterdump())
        sealed.http.delete(f"/api/v1/tokens/{token_id}").raise_for_status()
        with pytest.raises(ConnectionClosed, match="revoked"):
            Events(socket).listen(10)
    assert sealed.http.get("/api/v1/stats", headers=guard).status_code == 401
    assert [(entry["by"], entry["action"]) for entry in sealed.get("audit")["items"]] == [
        ("owner", "token.revoked"),
        ("a operator", "camera.changed"),
        ("a operator", "alert.changed"),
        ("owner", "camera.added"),
        ("owner", "token.issued"),
    ]


def test_guessing_is_stopped_without_locking_out_who_was_there_and_sockets_are_limited(sealed):
    unused = sealed.issue("viewer")[1]
    guesses = [
        sealed.http.get("/metrics", headers={"Authorization": f"Bearer {n}"})
        for n in range(MAX_WRONG_TOKENS + 1)
    ]
    assert [reply.status_code for reply in guesses] == [401] * MAX_WRONG_TOKENS + [429]
    assert [sealed.http.get("/metrics", headers=h).status_code for h in (unused, {})] == [429, 200]

    request = (
        "GET /api/v1/events HTTP/1.1\r\nHost: a\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
        "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Version: 13\r\n"
        f"Authorization: Bearer {sealed.token}\r\n\r\n"
    )
    with ExitStack() as stack:
        statuses = []
        for _ in range(MAX_SOCKETS + 1):
            link = stack.enter_context(create_connection(("127.0.0.1", httpx.URL(sealed.url).port)))
            link.sendall(request.encode())
            statuses.append(link.recv(12)[-3:])
    assert statuses == [b"101"] * MAX_SOCKETS + [b"503"]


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
