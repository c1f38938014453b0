"""Each role may do what the docs say, and no more."""

import re
import sqlite3
from contextlib import closing

import pytest
from fastapi import APIRouter, FastAPI

from plumewatch.api import roles
from plumewatch.hub.auth.rate_limit import MAX_WRONG_TOKENS, WINDOW_S
from tests.unit.api.client import EVENTS, TOKEN, bearer, close_reason, socket_status
from tests.unit.hub.played import fire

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
OPEN = {"GET /healthz", "GET /readyz"}


def operations(api):
    """Each operation's method, path and description, by a name such as 'GET /alerts/id'."""
    found = {}
    for template, methods in api.client().get("/openapi.json").json()["paths"].items():
        path = re.sub(r"\{\w+\}", "id", template)
        for method, operation in methods.items():
            name = f"{method.upper()} {path.removeprefix('/api/v1')}"
            found[name] = method, path, operation["description"]
    assert set(found) > OPERATOR | OPEN
    return found


def test_every_route_needs_the_token(shared_api):
    wrong = ["Bearer", "Bearer wrong", f"Basic {TOKEN}", f"Bearer {TOKEN}x", "é"]
    for name, (method, path, _) in operations(shared_api).items():
        # There are more routes than one address may send wrong tokens.
        client = shared_api.client(address=name)
        for headers in ({}, *({"Authorization": header.encode()} for header in wrong)):
            reply = client.request(method, path, headers=headers, content=b"{broken")
            assert reply.status_code == (200 if name in OPEN else 401), (name, headers)


def test_a_viewers_url_may_end_in_a_slash(api):
    client = api.client(api.issue("viewer")[1])
    replies = (
        client.get(f"/api/v1/{path}/", follow_redirects=True) for path in ("alerts", "audit")
    )
    assert [reply.status_code for reply in replies] == [200, 403]


def test_each_role_gets_its_routes_alone_and_the_docs_name_the_least(api):
    routes, before = operations(api), OPEN
    for role in (*ALLOWED, "admin"):
        client = api.client(api.issue(role)[1])
        # Neither the body nor the score is valid, so nothing is asked of the worker.
        statuses = {
            name: client.request(method, f"{path}?min_score=2", json=[]).status_code
            for name, (method, path, _) in routes.items()
        }
        assert socket_status(client) == (403 if role == "metrics" else 101)
        allowed = {name for name, status in statuses.items() if status != 403}
        assert allowed == ALLOWED.get(role, set(routes)) | OPEN
        assert not {401, 500} & set(statuses.values())
        documented = {n for n, (*_, text) in routes.items() if f"Needs the role `{role}`" in text}
        assert documented == allowed - before
        before = allowed


@pytest.mark.parametrize("kind", ["get", "websocket"])
@pytest.mark.parametrize("declared", [[], [roles.VIEWER, roles.ADMIN]], ids=["none", "two"])
def test_a_route_without_one_role_stops_the_start(kind, declared):
    app, router = FastAPI(docs_url=None, redoc_url=None), APIRouter()
    getattr(router, kind)("/api/v1/new", dependencies=declared)(lambda: None)
    app.include_router(router)
    with pytest.raises(TypeError, match="must declare exactly one role"):
        roles.RouteRoles(app)


@pytest.mark.parametrize("path", ["/api/v1/cameras", "/api/v1/detect", "/api/v1/absent"])
def test_a_refusal_comes_before_the_body_is_read_or_measured(api, path):
    read = []

    def body():
        read.append(True)
        yield b"{}"

    for headers, status in (({}, 401), (api.issue("viewer")[1], 403)):
        headers = headers | {"Content-Length": "99999999"}
        assert api.client(headers).post(path, content=body()).status_code == status
    assert not read


@pytest.mark.parametrize(("path", "most"), [("cameras", 64_000), ("cameras/import", 1_000_000)])
def test_a_body_is_limited_by_its_route(shared_api, path, most):
    replies = [
        shared_api.http.post(f"/api/v1/{path}", content=b"x" * size) for size in (most, most + 1)
    ]
    assert [reply.status_code for reply in replies] == [422, 413]


def test_changes_carry_their_maker_and_revoking_closes_the_sockets(api, site):
    token_id, headers = api.issue("operator")
    guard, camera = api.client(headers), api.add("rtsp://127.0.0.1:9/a")
    site.step()
    site.report_alert(camera, fire())
    (alert,) = api.get("alerts")["items"]
    acknowledged = guard.patch(f"/api/v1/alerts/{alert['id']}", json={"state": "acknowledged"})
    assert acknowledged.json()["acknowledged_by"] == "a operator"
    for change, status in (({"snooze_s": 60}, 200), ({"snooze_s": 60, "paused": True}, 403)):
        assert guard.patch(f"/api/v1/cameras/{camera}", json=change).status_code == status

    with closing(sqlite3.connect(site.settings.data_dir / "plumewatch.db")) as database:
        assert headers["Authorization"].split()[1] not in "".join(database.iterdump())
    with guard.websocket_connect(EVENTS) as socket:
        api.http.delete(f"/api/v1/tokens/{token_id}").raise_for_status()
        assert "revoked" in close_reason(socket)
    assert guard.get("/api/v1/stats").status_code == 401
    assert [(entry["by"], entry["action"]) for entry in api.get("audit")["items"]] == [
        ("owner", "token.revoked"),
        ("a operator", "camera.changed"),
        ("a operator", "alert.changed"),
        ("owner", "camera.added"),
        ("owner", "token.issued"),
    ]


def test_wrong_tokens_bar_an_address_for_a_minute_but_not_who_was_there(api, site):
    def status(headers, address="127.0.0.1"):
        return api.client(headers, address).get("/api/v1/session").status_code

    unused = api.issue("viewer")[1]
    statuses = [status(bearer(number)) for number in range(MAX_WRONG_TOKENS + 1)]
    assert statuses == [401] * MAX_WRONG_TOKENS + [429]
    site.clock.advance(WINDOW_S - 1)
    assert [status(unused), status(bearer(TOKEN)), status(unused, "127.0.0.2")] == [429, 200, 200]
    site.clock.advance(2)
    assert status(unused) == 200


def test_the_docs_load_nothing_from_elsewhere(shared_api):
    stranger = shared_api.client()
    page = stranger.get("/docs").text
    links = re.findall(r'(?:src|href)="([^"]+)"', page)
    assert len(links) == 3
    assert "://" not in page
    assert [stranger.get(link).status_code for link in links] == [200] * 3
