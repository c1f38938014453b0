"""The far ends of the channels, which note what they get and can be made to misbehave."""

import contextlib
import email
import email.policy
import json
import re
import select
import subprocess
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any, Self

from aiosmtpd.controller import Controller
from paho.mqtt import client as mqtt
from paho.mqtt.enums import CallbackAPIVersion

from benchmarks.chaos.cable import Cable
from benchmarks.chaos.ledger import Fault
from tests.support.network import eventually, free_port, is_listening
from tests.support.service import Json
from tests.support.web import Web

_DRIPS = {"headers": b"X-Wait: 1\r\n", "102": b"HTTP/1.1 102 Processing\r\n\r\n", "nothing": b""}


def identity(event: Json) -> str:
    """What is the same in each copy of an event, stored or not."""
    return json.dumps([event["type"], event["time"], event["data"]], sort_keys=True)


class Receiver:
    kind: str

    def __init__(self, name: str) -> None:
        self.name, self.id = name, ""
        self.settings: Json = {}
        self.events: set[str] | None = None
        """The identity of each that it has taken, if it gets whole events."""
        self._receipts: dict[tuple[str, str], list[float]] = {}
        self._trouble: tuple[Fault, int | str] | None = None

    def receipts(self, kind: str, alert_id: str) -> list[float]:
        """When it took news of this type about an alert."""
        return self._receipts.get((kind, alert_id), [])

    @contextlib.contextmanager
    def troubled(self, fault: Fault, how: int | str) -> Iterator[None]:
        """`how` is a status to answer with, `hang up`, or what to drip."""
        self._trouble = (fault, how)
        try:
            yield
        finally:
            self._trouble = None

    def _note(self, kind: str, alert_id: str) -> None:
        self._receipts.setdefault((kind, alert_id), []).append(time.monotonic())

    def _take(self, event: Json) -> None:
        """A repeat is no receipt, or it could pass for a later escalation."""
        assert self.events is not None
        if identity(event) not in self.events:
            self.events.add(identity(event))
            self._note(event["type"], event["data"].get("id", ""))


class _HttpReceiver(Receiver):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._web = Web(self._answer)

    def __enter__(self) -> Self:
        self._web.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self._web.__exit__()

    def _answer(self, request: BaseHTTPRequestHandler, body: bytes) -> int | None:
        trouble = self._trouble
        # A 400 is for one opening, since an event that is no alarm may be parked for it.
        if trouble is None or (
            trouble[1] == 400 and (trouble[0].has_hit or json.loads(body)["type"] != "alert.opened")
        ):
            self._accept(request.path, body)
            return 200
        fault, how = trouble
        fault.hit()
        if isinstance(how, int):
            return how
        if how == "headers":
            request.wfile.write(b"HTTP/1.1 200 OK\r\n")
        while how in _DRIPS and self._trouble is trouble:
            request.wfile.write(_DRIPS[how])
            if select.select([request.connection], [], [], 0.5)[0]:
                break
        return None

    def _accept(self, path: str, body: bytes) -> None:
        raise NotImplementedError


class Webhook(_HttpReceiver):
    kind = "webhook"

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.settings, self.events = {"url": self._web.url}, set()

    def _accept(self, path: str, body: bytes) -> None:
        self._take(json.loads(body))


class Relay(_HttpReceiver):
    kind = "relay"

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.settings = {"on_url": f"{self._web.url}/on", "off_url": f"{self._web.url}/off"}
        self.is_on = False

    def receipts(self, kind: str, alert_id: str) -> list[float]:
        """When it was switched on, since it is told of no alert in particular."""
        return super().receipts("/on", "")

    def _accept(self, path: str, body: bytes) -> None:
        self.is_on = path == "/on"
        self._note(path, "")


class Mailbox(Receiver):
    kind = "apprise"

    def __enter__(self) -> Self:
        self._server = Controller(self, "127.0.0.1", port := free_port())
        self._server.start()
        addresses = "from=plumewatch@example.org&to=guard@example.org"
        self.settings = {"url": f"mailto://127.0.0.1:{port}?{addresses}"}
        return self

    def __exit__(self, *_: object) -> None:
        self._server.stop()

    async def handle_DATA(self, _: object, __: object, envelope: Any) -> str:
        if trouble := self._trouble:
            trouble[0].hit()
            return f"{trouble[1]} Try again later"
        mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
        text = mail.get_body(("plain", "html"))
        link = text and re.search(r"/alerts/(\w+)", text.get_content())
        if link and (alarm := re.match(r"(?:SMOKE|FIRE) (at|is spreading)", mail["subject"])):
            self._note("alert.opened" if alarm[1] == "at" else "alert.escalated", link[1])
        return "250 OK"


class Broker(Receiver):
    """Mosquitto, which the service reaches through a `cable`, and a subscriber of it."""

    kind = "mqtt"

    def __init__(self, name: str, folder: Path) -> None:
        super().__init__(name)
        self._port, self._file = free_port(), folder / "broker.conf"
        self.cable, self.events = Cable(self._port), set()
        self.settings = {"url": f"mqtt://127.0.0.1:{self.cable.port}"}

    def __enter__(self) -> Self:
        self._file.write_text(f"listener {self._port} 127.0.0.1\nallow_anonymous true\n")
        self._process = subprocess.Popen(["mosquitto", "-c", self._file], stderr=subprocess.DEVNULL)
        eventually(lambda: is_listening(self._port))
        self._client = mqtt.Client(CallbackAPIVersion.VERSION2)
        self._client.on_message = lambda _, __, message: self._take(json.loads(message.payload))
        self._client.connect("127.0.0.1", self._port)
        self._client.subscribe("plumewatch/events/#")
        self._client.loop_start()
        self.cable.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self.cable.__exit__()
        self._client.disconnect()
        self._process.kill()
        self._process.wait()
