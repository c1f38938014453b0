"""Clients of a hub's API in the test's own process."""

from starlette.testclient import TestClient, WebSocketDenialResponse

from plumewatch.api.app import create_app
from plumewatch.hub.auth.tokens import OWNER, Role

TOKEN = "the-owners-token"
EVENTS = "ws://hub.test/api/v1/events"


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


class Api:
    """`http` has the owner's token. `get` and `patch` take paths under /api/v1."""

    def __init__(self, hub, token=TOKEN):
        hub.tokens.accept(token, OWNER, Role.ADMIN)
        self.app = create_app(hub)
        self.http = self.client(bearer(token))

    def client(self, headers=None, address="127.0.0.1"):
        return TestClient(self.app, "http://hub.test", headers=headers, client=(address, 50000))

    def get(self, path, **query):
        return self.http.get(f"/api/v1/{path}", params=query).raise_for_status().json()

    def patch(self, path, **fields):
        return self.http.patch(f"/api/v1/{path}", json=fields).raise_for_status().json()

    def add(self, url, name="camera", **fields):
        """Register a camera, and give its id."""
        reply = self.http.post("/api/v1/cameras", json={"name": name, "url": url, **fields})
        return reply.raise_for_status().json()["id"]

    def issue(self, role):
        """A new token's id, and the headers that carry it."""
        made = self.http.post("/api/v1/tokens", json={"name": f"a {role}", "role": role}).json()
        return made["id"], bearer(made["token"])


def socket_status(client, query="", **options):
    """The status with which a WebSocket's handshake is answered."""
    try:
        with client.websocket_connect(EVENTS + query, **options):
            return 101
    except WebSocketDenialResponse as denial:
        return denial.status_code


def close_reason(socket):
    """Read a WebSocket until the service closes it."""
    while (message := socket.receive())["type"] != "websocket.close":
        pass
    return message["reason"]
