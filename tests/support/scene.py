"""A judge in front of a scripted scene, with no detector and no video."""

from itertools import count

import cv2
import numpy as np

from plumewatch.judgement.episodes import Finding
from plumewatch.judgement.judge import AlertState, Judge, KnownAlert
from plumewatch.judgement.policy import Policy
from plumewatch.judgement.rules import Rules
from plumewatch.judgement.verification import Ask
from plumewatch.vision.boxes import Box, Detection, Picture

RULES = Rules()
HERE, BESIDE, FAR = (0.1, 0.6, 0.2, 0.8), (0.24, 0.6, 0.32, 0.8), (0.8, 0.1, 0.9, 0.3)
ABOVE, LARGE = (0.08, 0.3, 0.25, 0.65), (0.0, 0.3, 0.4, 0.9)
_SIDE_PX = 100


class Still(Detection):
    """A thing that the detector boxes, and that does not change."""


def fire(box: Box = HERE, score: float = 0.7) -> Detection:
    return Detection("fire", score, box)


def smoke(box: Box = HERE, score: float = 0.7) -> Detection:
    return Detection("smoke", score, box)


def texture(rng: np.random.Generator, height: int, width: int, grain_px: int = 4) -> Picture:
    coarse = rng.integers(40, 200, (height // grain_px + 2, width // grain_px + 2), np.uint8)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_LINEAR)


class Scene:
    """Looks at the pace that the judge asks for."""

    def __init__(self, **policy: object) -> None:
        numbers, self._rng = count(1), np.random.default_rng(0)
        self.judge = Judge(
            RULES, Policy.model_validate(policy), lambda: str(next(numbers)), self.clock
        )
        self.time_s = self.watched_s = 0.0
        self.lag_s = 0.0
        """How far the stream's time has fallen behind the clock."""
        self.ask: Ask | None = None
        """The verifier, if there is one."""
        self.log: list[tuple[float, Finding]] = []
        self._ground, self._things = (texture(self._rng, _SIDE_PX, _SIDE_PX) for _ in range(2))

    def clock(self) -> float:
        return self.time_s + self.lag_s

    def look(self, time_s: float, *detections: Detection) -> list[Finding]:
        """All that is not `Still` looks new each time."""
        grey, fresh = self._ground.copy(), texture(self._rng, _SIDE_PX, _SIDE_PX)
        for detection in detections:
            x1, y1, x2, y2 = (round(value * _SIDE_PX) for value in detection.box)
            source = self._things if isinstance(detection, Still) else fresh
            grey[y1:y2, x1:x2] = source[y1:y2, x1:x2]
        findings = self.judge.observe(time_s, detections, grey, ask=self.ask)
        self.log += [(time_s, finding) for finding in findings]
        return findings

    def show(self, duration_s: float, *detections: Detection) -> list[str]:
        """The changes during this time, but for plain updates."""
        end_s, start = self.time_s + duration_s, len(self.log)
        while self.time_s < end_s:
            self.look(self.time_s, *detections)
            self.watched_s += 0.25 * self.judge.watching
            self.time_s += 0.25 if self.judge.watching else 2.0
        return [f"{f.change} {f.alert_id}" for _, f in self.log[start:] if f.change != "updated"]

    def review(self, state: AlertState, dismissed_for_s: float = 0) -> None:
        last = self.log[-1][1]
        alert = KnownAlert("1", last.subject, last.baseline, state, dismissed_for_s)
        self.judge.review(alert)
