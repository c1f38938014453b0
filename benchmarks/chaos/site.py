"""The cameras and receivers of the chaos run."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from benchmarks.chaos.cable import CameraCable
from benchmarks.chaos.ledger import Span
from benchmarks.chaos.receivers import Broker, Mailbox, Receiver, Relay, Webhook
from plumewatch.vision.pictures import resize
from tests.support.footage import write_clip, yard_pictures
from tests.support.mediamtx import MediaMtx
from tests.support.publisher import Publisher
from tests.support.service import Service


@dataclass
class Camera:
    name: str
    publisher: Publisher
    cable: CameraCable
    id: str = ""
    fires: list[Span] = field(default_factory=list)


class Site:
    """One camera burns throughout, three catch fire again and again, and four stay calm."""

    def __init__(self, folder: Path) -> None:
        self.rtsp = MediaMtx(folder)
        self.calm_clip, self.burning_clip = (_clip(folder / f"{s}.mp4", s) for s in (0, 10))
        self.cameras = [
            Camera(
                f"camera {n}",
                Publisher(self.calm_clip, self.rtsp.url(f"open{n}"), persistent=True),
                CameraCable(self.rtsp.port),
            )
            for n in range(8)
        ]
        self.ablaze, self.igniting, self.calm = self.cameras[0], self.cameras[1:4], self.cameras[4:]
        self.steady = Webhook("steady webhook")
        """It is given no fault."""
        self.webhooks = [Webhook("webhook 1"), Webhook("webhook 2")]
        self.mailbox, self.broker = Mailbox("mail"), Broker("MQTT", folder)
        self.siren = Relay("siren")
        self.alarmed: list[Receiver] = [self.steady, *self.webhooks]
        """Those that are owed every alarm."""
        self.alarmed += [self.mailbox, self.broker, self.siren]
        self.sounding, self.idle = Relay("sounding relay"), Relay("idle relay")
        """Of the camera that is ablaze, and of a calm one: no new alarm calls these."""

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            stack.enter_context(self.rtsp)
            for camera in self.cameras:
                stack.enter_context(camera.publisher)
                stack.enter_context(camera.cable)
            for receiver in (self.steady, *self.webhooks, self.siren, self.sounding, self.idle):
                stack.enter_context(receiver)
            stack.enter_context(self.mailbox)
            stack.enter_context(self.broker)
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def register(self, service: Service) -> None:
        for n, camera in enumerate(self.cameras):
            camera.id = service.add(f"rtsp://127.0.0.1:{camera.cable.port}/open{n}", camera.name)
        self.sounding.settings["cameras"] = [self.ablaze.id]
        self.idle.settings["cameras"] = [self.calm[0].id]
        for receiver in (*self.alarmed, self.sounding, self.idle):
            made = service.channel(receiver.kind, name=receiver.name, **receiver.settings)
            receiver.id = made["id"]

    @contextlib.contextmanager
    def holding_back(self) -> Iterator[None]:
        """Send nothing to a server that does not read: PyAV would wait for it with the GIL held."""
        for camera in self.cameras:
            camera.publisher.held = True
        yield
        for camera in self.cameras:
            camera.publisher.held = False


def _clip(path: Path, start_s: int) -> Path:
    """With a sensor's noise, or a calm camera would count as frozen."""
    rng = np.random.default_rng(0)
    pictures = [resize(picture, 180, 320) for picture in (yard_pictures(start_s, 3) * 2)[:60:3]]
    noisy = [
        np.clip(p + rng.normal(0, 3, (180, 320, 1)), 0, 255).astype(np.uint8) for p in pictures
    ]
    return write_clip(path, noisy, fps=5)
