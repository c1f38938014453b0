"""Lighting fires and putting them out. Each burns until people have been told of it."""

import math
import random
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from benchmarks.chaos.ledger import Ledger
from benchmarks.chaos.site import Camera, Site
from benchmarks.chaos.witness import Witness

# Of video that reached a running service. A fire confirms in about 3 s, but anew after each crash.
_LIMIT_S = 30.0
_STEP_S = 0.2


@dataclass
class Fires:
    site: Site
    witness: Witness
    ledger: Ledger
    stop: threading.Event
    told_after_s: list[float] = field(default_factory=list)
    """For each fire, the seconds of its video that it took."""

    def light(self, camera: Camera) -> None:
        """Returns once the steady webhook knows of an alert that the camera's watch has."""

        def is_told() -> bool:
            receipts = self.site.steady.receipts
            return any(
                max(receipts("alert.opened", a) + receipts("alert.escalated", a), default=0)
                > max(receipts("alert.resolved", a), default=0)
                for a in self.witness.standing[camera.id]
            )

        camera.fires.append((time.monotonic(), math.inf))
        camera.publisher.clip = self.site.burning_clip
        self.told_after_s.append(self._await(camera, is_told, "burned, and nobody was told"))

    def keep_lighting(self, camera: Camera, rng: random.Random) -> None:
        while not self.stop.wait(rng.uniform(1, 6)):
            self.light(camera)
            self.stop.wait(rng.uniform(1, 6))
            camera.publisher.clip = self.site.calm_clip
            camera.fires[-1] = (camera.fires[-1][0], time.monotonic())
            self._await(
                camera, lambda: not self.witness.standing[camera.id], "kept an alert with no fire"
            )

    def _await(self, camera: Camera, is_done: Callable[[], bool], complaint: str) -> float:
        began_at, video_s = time.monotonic(), 0.0
        while not is_done():
            time.sleep(_STEP_S)
            now, is_away = time.monotonic(), self.ledger.is_away
            # With no video for this long the camera is blind, which has its own check.
            if now - camera.cable.video_at > 5 * _LIMIT_S or (is_away and self.stop.is_set()):
                break
            video_s += _STEP_S * (now - camera.cable.video_at < 1 and not is_away)
            if video_s > _LIMIT_S:
                self.ledger.complain(began_at, f"{camera.name} {complaint} for {_LIMIT_S:g} s")
                break
        return video_s
