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
from plumewatch.delivery.events import ALARMS

# Of video that reached a running service. A fire confirms in about 3 s, but anew after each crash.
_TOLD_WITHIN_S = 30.0
# The verifier may put an all-clear off for 30 s, and each new worker counts anew.
_OVER_WITHIN_S = 90.0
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
                max((at for kind in ALARMS for at in receipts(kind, a)), default=0)
                > max(receipts("alert.resolved", a), default=0)
                for a in self.witness.standing[camera.id]
            )

        camera.fires.append((time.monotonic(), math.inf))
        camera.publisher.clip = self.site.burning_clip
        told_s = self._await(camera, is_told, _TOLD_WITHIN_S, "burned, and nobody was told")
        self.told_after_s.append(told_s)

    def keep_lighting(self, camera: Camera, rng: random.Random) -> None:
        while not self.stop.wait(rng.uniform(1, 6)):
            self.light(camera)
            self.stop.wait(rng.uniform(1, 6))
            camera.publisher.clip = self.site.calm_clip
            camera.fires[-1] = (camera.fires[-1][0], time.monotonic())
            self._await(
                camera,
                lambda: not self.witness.standing[camera.id],
                _OVER_WITHIN_S,
                "kept an alert with no fire",
            )

    def _await(
        self, camera: Camera, is_done: Callable[[], bool], limit_s: float, complaint: str
    ) -> float:
        began_at, video_s = time.monotonic(), 0.0
        while not is_done():
            time.sleep(_STEP_S)
            now, is_away = time.monotonic(), self.ledger.is_away
            # With no video for this long the camera is blind, which has its own check.
            if now - camera.cable.video_at > _OVER_WITHIN_S or (is_away and self.stop.is_set()):
                break
            video_s += _STEP_S * (now - camera.cable.video_at < 1 and not is_away)
            if video_s > limit_s:
                self.ledger.complain(began_at, f"{camera.name} {complaint} for {limit_s:g} s")
                break
        return video_s
