from contextlib import ExitStack

from anyio.from_thread import start_blocking_portal

from plumewatch.api.events import MAX_SOCKETS
from tests.unit.api.client import EVENTS, socket_status


def test_a_bad_since_is_refused(api):
    statuses = [
        socket_status(api.http, f"?since={s}") for s in ("0", "-1", "soon", "1.5", "9" * 30)
    ]
    assert statuses == [101, 422, 422, 422, 422]


def test_sockets_are_limited(api):
    client = api.http
    # With a portal of its own, the client runs all its sockets on one thread.
    with start_blocking_portal() as client.portal, ExitStack() as stack:
        for _ in range(MAX_SOCKETS):
            stack.enter_context(client.websocket_connect(EVENTS))
        assert socket_status(client) == 503
