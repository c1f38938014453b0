"""The console's cookie."""

import sqlite3
from contextlib import closing

from tests.unit.api.client import EVENTS, TOKEN, Api, bearer, close_reason, socket_status

OWN_PAGE = {"Origin": "http://hub.test"}


def signed_in(api):
    browser = api.client()
    browser.post("/api/v1/session", headers=bearer(TOKEN)).raise_for_status()
    return browser


def test_another_page_can_neither_change_nor_listen(api):
    browser = signed_in(api)

    def statuses(headers):
        changed = browser.post("/api/v1/session/link", headers=headers)
        return changed.status_code, socket_status(browser, headers=dict(headers))

    assert (statuses(OWN_PAGE), statuses({})) == ((201, 101), (403, 403))
    for origin in ("null", "http://hub.test:1", "http://example.org", "["):
        assert statuses({"Origin": origin}) == (403, 403), origin


def test_signing_out_closes_its_own_socket_and_spoils_a_copy_of_the_cookie(api):
    browser, other = signed_in(api), signed_in(api)
    copy = dict(browser.cookies)
    with browser.websocket_connect(EVENTS, headers=dict(OWN_PAGE)) as socket:
        browser.delete("/api/v1/session", headers=OWN_PAGE).raise_for_status()
        assert "revoked" in close_reason(socket)
    browser.cookies.update(copy)
    assert [each.get("/api/v1/stats").status_code for each in (browser, other)] == [401, 200]


def test_a_code_only_signs_in_and_only_once(api):
    code = api.http.post("/api/v1/session/link").json()["url"].partition("#code=")[2]
    browser = api.client(bearer(code))
    replies = [browser.get("/api/v1/stats"), *(browser.post("/api/v1/session") for _ in range(2))]
    assert [reply.status_code for reply in replies] == [401, 200, 401]


def test_a_session_is_stored_hashed_and_ends_with_its_token(api, site):
    ((name, secret),) = signed_in(api).cookies.items()
    with closing(sqlite3.connect(site.settings.data_dir / "plumewatch.db")) as database:
        assert secret not in "".join(database.iterdump())
    for token, status in ((TOKEN, 200), ("another", 401)):
        site.restart()
        browser = Api(site.hub, token).client({"Cookie": f"{name}={secret}"})
        assert browser.get("/api/v1/stats").status_code == status


def test_the_page_allows_no_inline_script_and_no_frame(api):
    policy = api.http.get("/").headers["Content-Security-Policy"]
    assert ("script-src 'self';" in policy, "frame-ancestors 'none'" in policy) == (True, True)
