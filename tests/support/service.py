"""The real service as a child process, and clients of it."""

import json
import os
import re
import ssl
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import httpx
import psutil
from websockets.sync.client import ClientConnection, connect

from tests.support.network import PATIENCE_S, eventually, own_address

Json = dict[str, Any]
PLUMEWATCH = [sys.executable, "-m", "plumewatch"]


def environment(**variables: str) -> dict[str, str]:
    """This process's, less the developer's own Plumewatch settings."""
    return {k: v for k, v in os.environ.items() if not k.startswith("PLUMEWATCH_")} | variables


def run(*arguments: object, typed: str = "", **variables: str) -> subprocess.CompletedProcess[str]:
    """Run a command to its end."""
    command, env = [*PLUMEWATCH, *map(str, arguments)], environment(**variables)
    return subprocess.run(
        command, input=typed, capture_output=True, text=True, env=env, timeout=600
    )


class Events:
    """A WebSocket subscriber that remembers all that it has read."""

    def __init__(self, socket: ClientConnection) -> None:
        self._socket = socket
        self.seen: list[Json] = []

    def next(self, kind: str | None = None, timeout_s: float = PATIENCE_S, **data: object) -> Json:
        """The next event of this type whose data has these values."""
        deadline = time.monotonic() + timeout_s
        while True:
            try:
                event: Json = json.loads(self._socket.recv(max(0, deadline - time.monotonic())))
            except TimeoutError:
                raise TimeoutError(f"no {kind} with {data} came, only {self.stored()}") from None
            self.seen.append(event)
            if kind in (None, event["type"]) and data.items() <= event["data"].items():
                return event

    def listen(self, duration_s: float) -> None:
        deadline = time.monotonic() + duration_s
        while time.monotonic() < deadline:
            self.next()

    def stored(self) -> list[Json]:
        return [event for event in self.seen if "seq" in event]

    def of(self, kind: str, **data: object) -> list[Json]:
        return [e for e in self.seen if e["type"] == kind and data.items() <= e["data"].items()]


class Service:
    """`plumewatch serve` on a free port. It can be entered again, as a restart."""

    def __init__(self, folder: Path, *options: object, **variables: str) -> None:
        self.data_dir, self._log = folder / "data", folder / "service.log"
        self._options = ["--port", "0", "--data-dir", str(self.data_dir), *map(str, options)]
        self._variables = variables
        self.keeps_port = False
        """Whether a restart is on the same port."""
        self.program: list[str] = PLUMEWATCH
        """The command, which may be that of another install."""
        self.verify: ssl.SSLContext | bool = False

    def __enter__(self) -> Self:
        return self.start()

    def start(self, patience_s: float = PATIENCE_S) -> Self:
        """A standby's does not return before it has taken over."""
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [*self.program, "serve", *self._options],
                stdout=log,
                stderr=log,
                env=environment(**self._variables),
            )
        try:
            eventually(
                lambda: "The API token is" in self.log() or self.process.poll() is not None,
                patience_s,
            )
        except AssertionError:
            self.process.kill()
            raise
        assert self.process.poll() is None, self.log()
        self.url = re.findall(r"Listening on (https?://[^,]+)", self.log())[0]
        if self.keeps_port:
            self._options[1] = self.url.rpartition(":")[2]
        given = self._variables.get("PLUMEWATCH_TOKEN")
        self.token = given or (self.data_dir / "token").read_text().strip()
        self.headers = {"Authorization": f"Bearer {self.token}"}
        self.http = httpx.Client(
            base_url=self.url,
            headers=self.headers,
            timeout=PATIENCE_S,
            trust_env=False,
            verify=self.verify,
        )
        self.http.get("/healthz").raise_for_status()
        return self

    def __exit__(self, *_: object) -> None:
        self.http.close()
        self.process.terminate()
        try:
            self.process.wait(PATIENCE_S)
        finally:
            self.process.kill()

    def stranger(self) -> httpx.Client:
        """A client without the token. Wrong ones are counted by address, so it has its own."""
        transport = httpx.HTTPTransport(local_address=own_address(), verify=self.verify)
        return httpx.Client(base_url=self.url, transport=transport, timeout=PATIENCE_S)

    def log(self) -> str:
        return self._log.read_text()

    def get(self, path: str, **query: Any) -> Json:
        reply: Json = self.http.get(f"/api/v1/{path}", params=query).raise_for_status().json()
        return reply

    def patch(self, path: str, **fields: object) -> Json:
        reply: Json = self.http.patch(f"/api/v1/{path}", json=fields).raise_for_status().json()
        return reply

    def add(self, url: str, name: str = "camera", **fields: object) -> str:
        """Register a camera, and give its id."""
        reply = self.http.post("/api/v1/cameras", json={"name": name, "url": url, **fields})
        assert reply.status_code == 201, reply.text
        return str(reply.json()["id"])

    def channel(self, kind: str, **fields: object) -> Json:
        reply = self.http.post("/api/v1/channels", json={"name": kind, "kind": kind, **fields})
        assert reply.status_code == 201, reply.text
        made: Json = reply.json()
        return made

    def issue(self, role: str) -> tuple[str, dict[str, str]]:
        """A new token's id, and the headers that carry it."""
        made = self.http.post("/api/v1/tokens", json={"name": f"a {role}", "role": role}).json()
        return made["id"], {"Authorization": f"Bearer {made['token']}"}

    def await_state(self, camera_id: str, state: str) -> Json:
        eventually(lambda: self.get(f"cameras/{camera_id}")["state"] == state)
        return self.get(f"cameras/{camera_id}")

    def await_clip(self, alert_id: str, **query: Any) -> bytes:
        def fetch() -> httpx.Response:
            return self.http.get(f"/api/v1/alerts/{alert_id}/clip.mp4", params=query)

        eventually(lambda: fetch().status_code != 503)
        return fetch().raise_for_status().content

    def camera_stats(self, camera_id: str) -> Json:
        cameras: list[Json] = self.get("stats")["cameras"]
        return next(camera for camera in cameras if camera["id"] == camera_id)

    @property
    def events_url(self) -> str:
        return f"{self.url.replace('http', 'ws', 1)}/api/v1/events"

    @contextmanager
    def events(self, since: int | None = None) -> Iterator[Events]:
        url = self.events_url + ("" if since is None else f"?since={since}")
        with connect(url, additional_headers=self.headers, proxy=None, max_queue=None) as socket:
            yield Events(socket)

    def worker(self) -> psutil.Process:
        children = psutil.Process(self.process.pid).children()
        return next(child for child in children if "spawn_main" in " ".join(child.cmdline()))
