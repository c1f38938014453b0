"""The cameras of the chaos run, and the truth about what each of them showed when."""

import contextlib
import random
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from plumewatch.vision.pictures import resize
from tests.support.footage import write_clip, yard_pictures
from tests.support.mediamtx import MediaMtx
from tests.support.publisher import Publisher


@dataclass
class Camera:
    name: str
    url: str
    publisher: Publisher
    id: str = ""
    fires: list[list[float]] = field(default_factory=list)
    """The Unix times at which each began, and ended if it has."""
    stalled_at: float | None = None

    def stall(self) -> None:
        self.publisher.frozen, self.stalled_at = True, time.time()

    def resume(self) -> None:
        self.publisher.frozen, self.stalled_at = False, None


class Site:
    """The first camera burns throughout. The next three catch fire now and then."""

    def __init__(self, folder: Path, rtsp: MediaMtx, count: int, rng: random.Random) -> None:
        self.rtsp, self._rng, self._stop = rtsp, rng, threading.Event()
        self._calm, self._burning = (_clip(folder / f"{at_s}.mp4", at_s) for at_s in (0, 10))
        urls = {f"camera {n}": rtsp.url(f"open{n}") for n in range(count)}
        self.cameras = [
            Camera(n, url, Publisher(self._calm, url, persistent=True)) for n, url in urls.items()
        ]
        self.dark_since: float | None = None

    def __enter__(self) -> Self:
        self._set_fire(self.cameras[0])
        for camera in self.cameras:
            camera.publisher.__enter__()
        for camera in self.cameras[1:4]:
            rng = random.Random(self._rng.random())
            threading.Thread(target=self._burn, args=(camera, rng), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        for camera in self.cameras:
            camera.publisher.__exit__()

    @contextlib.contextmanager
    def dark(self) -> Iterator[None]:
        """While no camera can be reached."""
        self.dark_since = time.time()
        try:
            yield
        finally:
            self.dark_since = None

    @contextlib.contextmanager
    def holding_back(self) -> Iterator[None]:
        """Send nothing to a server that does not read: PyAV would wait for it with the GIL held."""
        for camera in self.cameras:
            camera.publisher.held = True
        yield
        for camera in self.cameras:
            camera.publisher.held = False

    def _set_fire(self, camera: Camera) -> None:
        camera.fires.append([time.time()])
        camera.publisher.clip = self._burning

    def _burn(self, camera: Camera, rng: random.Random) -> None:
        while not self._stop.wait(rng.uniform(40, 140)):
            self._set_fire(camera)
            self._stop.wait(rng.uniform(40, 70))
            camera.publisher.clip = self._calm
            camera.fires[-1].append(time.time())


def _clip(path: Path, start_s: int) -> Path:
    """With a sensor's noise, or a calm camera would count as frozen."""
    rng = np.random.default_rng(0)
    pictures = [resize(picture, 180, 320) for picture in (yard_pictures(start_s, 3) * 2)[:60:3]]
    noisy = [
        np.clip(p + rng.normal(0, 3, (180, 320, 1)), 0, 255).astype(np.uint8) for p in pictures
    ]
    return write_clip(path, noisy, fps=5)
