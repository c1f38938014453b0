"""Whether a camera that sends video still shows its scene. It never stops the detection."""

import math
from dataclasses import dataclass
from enum import StrEnum

import cv2
import numpy as np

from plumewatch.vision.boxes import Floats, Picture

# The thresholds were set on the quiet clips, and on the photos with each fault simulated.
# Grey levels that all but a few pixels stay under or over. Those few may be a clock's digits.
_DARK, _BRIGHT, _FLAT = 16, 240, 14
# A live sensor's noise moves some pixel by more, even in a still scene at a very low bit rate.
_FROZEN_LEVELS = 2
# The share of the usual sharpness or detail that counts as blurred, and the least of each at all.
_BLURRED_SHARE, _LEAST_SHARPNESS, _LEAST_DETAIL = 0.45, 0.13, 0.02
# Agreement of the edges' directions with the usual view: below the first it is another view.
_OTHER_VIEW, _SAME_VIEW = 0.35, 0.5
# Lights that go on or off show other edges than before, so less agreement will do.
_RELIT, _RELIT_VIEW = 2.5, 0.2
_LONGEST_STEP_LOOKS = 3.0
_LAYOUT = (48, 36)
_BLOCKS = (8, 6)
# In looks: a fault needs half a minute of them on a site, and the usual view follows as fast.
_LOOKS_TO_FAULT, _LOOKS_TO_RECOVER, _LOOKS_TO_LEARN, _LOOKS_TO_LEARN_SHARPNESS = 16, 5, 30, 900


class Trouble(StrEnum):
    FROZEN = "frozen"
    COVERED = "covered"
    TOO_DARK = "too_dark"
    TOO_BRIGHT = "too_bright"
    OUT_OF_FOCUS = "out_of_focus"
    TURNED_AWAY = "turned_away"


MESSAGES = {
    Trouble.FROZEN: "its picture no longer changes at all; restart the camera or its recorder",
    Trouble.COVERED: "its picture shows next to nothing; see whether the lens is covered or fogged",
    Trouble.TOO_DARK: "its picture is black; check its infrared lamp, the lighting and the lens",
    Trouble.TOO_BRIGHT: "its picture is white; check its exposure, and for a light aimed at it",
    Trouble.OUT_OF_FOCUS: "its picture is blurred; clean the lens, and focus it",
    Trouble.TURNED_AWAY: "it shows another view; turn it back, or accept the new view",
}


@dataclass(frozen=True)
class Outline:
    """What tells one view from another. No picture can be made from it."""

    edges: Floats
    """(2, rows, columns): directions as doubled angles, so that infrared may invert an edge."""
    sharpness: float
    """Fine detail against coarse."""
    detail: float
    """Coarse detail against the contrast, which noise cannot pass for."""
    brightness: float

    @classmethod
    def of(cls, grey: Picture) -> "Outline":
        pixels = grey.astype(np.float32)
        soft = cv2.GaussianBlur(pixels, (0, 0), 1.5)
        softer = cv2.blur(cv2.blur(soft, (13, 13)), (13, 13))
        fine, coarse = (
            cv2.resize(cv2.absdiff(a, b), _BLOCKS, interpolation=cv2.INTER_AREA)
            for a, b in ((pixels, soft), (soft, softer))
        )
        busy = coarse >= np.median(coarse)
        sharpness = float(np.median(fine[busy] / (coarse[busy] + 1e-3)))
        detail = float(np.median(coarse[busy]) / (soft.std() + 1e-3))

        small = cv2.resize(
            np.log(soft + 16), [2 * side for side in _LAYOUT], interpolation=cv2.INTER_AREA
        )
        x, y = (cv2.Sobel(small, cv2.CV_32F, *order) for order in ((1, 0), (0, 1)))
        strength = x * x + y * y
        strength += strength.mean() / 4 + 1e-6
        fields = [
            cv2.GaussianBlur(part / strength, (0, 0), 2) for part in (x * x - y * y, 2 * x * y)
        ]
        edges = np.array(
            [cv2.resize(field, _LAYOUT, interpolation=cv2.INTER_AREA) for field in fields]
        )
        return cls(
            edges - edges.mean((1, 2), keepdims=True), sharpness, detail, float(pixels.mean())
        )

    @classmethod
    def from_bytes(cls, data: bytes) -> "Outline":
        """Raises ValueError for anything but what `to_bytes` gave."""
        values = np.frombuffer(data, "<f4")
        return cls(values[3:].reshape(2, *_LAYOUT[::-1]), *values[:3].tolist())

    def to_bytes(self) -> bytes:
        values = [self.sharpness, self.detail, self.brightness, *self.edges.ravel()]
        return np.array(values, "<f4").tobytes()

    def agreement(self, other: "Outline") -> float:
        """1 for the same view, and about 0 for another."""
        sizes = float(np.linalg.norm(self.edges) * np.linalg.norm(other.edges))
        return float(np.vdot(self.edges, other.edges)) / (sizes + 1e-9)

    def towards(self, other: "Outline") -> "Outline":
        """A step of learning."""
        return Outline(
            self.edges + (other.edges - self.edges) / _LOOKS_TO_LEARN,
            self.sharpness + (other.sharpness - self.sharpness) / _LOOKS_TO_LEARN_SHARPNESS,
            self.detail + (other.detail - self.detail) / _LOOKS_TO_LEARN,
            self.brightness + (other.brightness - self.brightness) / _LOOKS_TO_RECOVER,
        )


class PictureCheck:
    """Takes a look about every `interval_s`, and passes over those in between."""

    def __init__(
        self, interval_s: float, usual: Outline | None = None, trouble: Trouble | None = None
    ) -> None:
        self.usual, self.trouble = usual, trouble
        self._interval_s, self._looked_s = interval_s, -math.inf
        self._unmoved: Picture | None = None
        self._bad = self._good = 0.0
        """In looks at the usual interval."""
        self._latest = trouble

    @property
    def is_sighted(self) -> bool:
        """Whether seeing no fire means anything. One look like the last is not yet a frozen one."""
        return not self.trouble and self._latest in (None, Trouble.FROZEN)

    def observe(self, time_s: float, grey: Picture, *, calm: bool = True) -> None:
        """Only a `calm` look is learnt from: flames and smoke are no part of the usual view."""
        looks = min((time_s - self._looked_s) / self._interval_s, _LONGEST_STEP_LOOKS)
        if looks < 0.75:
            return
        self._looked_s, self._latest = time_s, self._diagnose(grey, calm)
        self._bad, self._good = (self._bad + looks, 0) if self._latest else (0, self._good + looks)
        if self._bad >= _LOOKS_TO_FAULT:
            # The count starts again, so that a picture between two faults does not flap.
            self.trouble, self._bad = self._latest, 0
        elif self._good >= _LOOKS_TO_RECOVER:
            self.trouble = None

    def _diagnose(self, grey: Picture, calm: bool) -> Trouble | None:
        earlier = self._unmoved
        frozen = (
            earlier is not None
            and earlier.shape == grey.shape
            and cv2.norm(earlier, grey, cv2.NORM_INF) <= _FROZEN_LEVELS
        )
        self._unmoved = earlier if frozen else grey
        low, high = np.quantile(cv2.blur(grey, (3, 3))[::3, ::3], (0.03, 0.97))
        if high < _DARK:
            return Trouble.TOO_DARK
        if low > _BRIGHT:
            return Trouble.TOO_BRIGHT
        if high - low < _FLAT:
            return Trouble.COVERED
        return self._compare(Outline.of(grey), calm) or (Trouble.FROZEN if frozen else None)

    def _compare(self, seen: Outline, calm: bool) -> Trouble | None:
        usual = self.usual
        agreement = seen.agreement(usual) if usual else 1.0
        dim, light = sorted((seen.brightness, usual.brightness if usual else seen.brightness))
        relit = light > _RELIT * dim
        shares = (
            (seen.sharpness / usual.sharpness, seen.detail / usual.detail)
            if usual and not relit
            else (1.0,)
        )
        if (
            seen.sharpness < _LEAST_SHARPNESS
            or min(shares) < _BLURRED_SHARE
            or seen.detail < _LEAST_DETAIL
        ):
            return Trouble.OUT_OF_FOCUS if agreement >= _OTHER_VIEW else Trouble.COVERED
        if agreement < (
            _RELIT_VIEW if relit and self.trouble != Trouble.TURNED_AWAY else _OTHER_VIEW
        ):
            return Trouble.TURNED_AWAY
        if calm and (usual is None or relit):
            self.usual = seen
        elif calm and usual and agreement >= _SAME_VIEW:
            self.usual = usual.towards(seen)
        return None
