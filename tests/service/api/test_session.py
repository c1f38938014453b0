"""The console's cookie."""

import sqlite3
from contextlib import closing, contextmanager

import httpx
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from tests.support.service import Events, Service


@contextmanager
def signed_in(service):
    with httpx.Client(base_url=f"{service.url}/api/v1", trust_env=False) as browser:
        browser.post("session", headers=service.headers).raise_for_status()
        yield browser


def socket_of(service, browser, origin):
    cookie = "; ".join(f"{name}={value}" for name, value in browser.cookies.items())
    return connect(
        service.events_url, origin=origin, additional_headers={"Cookie": cookie}, proxy=None
    )


@pytest.mark.parametrize("origin", [None, "null", "http://127.0.0.1:1", "http://example.org", "["])
def test_another_page_can_neither_change_nor_listen(service, origin):
    with signed_in(service) as browser:
        for sent, status in ((origin, 403), (service.url, 201)):
            headers = {"Origin": sent} if sent else {}
            assert browser.post("session/link", headers=headers).status_code == status
        with pytest.raises(InvalidStatus, match="403"):
            socket_of(service, browser, origin)


def test_signing_out_closes_its_own_socket_and_spoils_a_copy_of_the_cookie(service):
    with signed_in(service) as browser, signed_in(service) as other:
        copy = dict(browser.cookies)
        with socket_of(service, browser, service.url) as socket:
            browser.delete("session", headers={"Origin": service.url}).raise_for_status()
            with pytest.raises(ConnectionClosed):
                Events(socket).listen(10)
        browser.cookies.update(copy)
        assert [b.get("stats").status_code for b in (browser, other)] == [401, 200]


def test_a_code_only_signs_in_and_only_once(service):
    code = service.http.post("/api/v1/session/link").json()["url"].partition("#code=")[2]
    with service.stranger() as browser:
        browser.base_url = f"{service.url}/api/v1"
        browser.headers["Authorization"] = f"Bearer {code}"
        replies = [browser.get("stats"), browser.post("session"), browser.post("session")]
    assert [reply.status_code for reply in replies] == [401, 200, 401]


def test_a_session_is_stored_hashed_and_ends_with_its_token(tmp_path):
    first, second = (Service(tmp_path, PLUMEWATCH_TOKEN=token) for token in ("old", "new"))
    with first, signed_in(first) as browser:
        (secret,) = browser.cookies.values()
        with closing(sqlite3.connect(first.data_dir / "plumewatch.db")) as database:
            assert secret not in "".join(database.iterdump())
        headers = {"Host": first.url[7:], "Cookie": f"{next(iter(browser.cookies))}={secret}"}
    for service, status in ((first, 200), (second, 401)):
        with service:
            reply = httpx.get(f"{service.url}/api/v1/stats", headers=headers, trust_env=False)
            assert reply.status_code == status


def test_the_page_allows_no_inline_script_and_no_frame(service):
    policy = service.http.get("/").headers["Content-Security-Policy"]
    assert ("script-src 'self';" in policy, "frame-ancestors 'none'" in policy) == (True, True)
