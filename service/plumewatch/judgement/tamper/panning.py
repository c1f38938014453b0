"""Whether a camera pans, or goes from one view to the next."""

import math
from collections import deque

import cv2
import numpy as np

from plumewatch.judgement.tamper.signature import SceneSignature, correlation, shrunk
from plumewatch.vision.boxes import Floats, Picture

_SIZE = (128, 72)
# A slow pan shows against the look this many back. A mast sways by less than the least shift.
_LOOKS_BACK = 5
_LEAST_SHIFT_PX = 3.5
# The shift must explain the picture this well, and this much better than standing still does.
_RIGID = 0.6
_GAIN = 0.2
# Clouds drift as one too, but are soft and change shape. A soft view must first match this well,
# which then holds for so many looks.
_SOLID = 0.9
_SOLID_LOOKS = 15
# Agreement of one look with the next: over the first it holds a view, under the second it jumps.
_STEADY = 0.7
_JUMP = 0.4
_STILL = 0.9
_TOUR_JUMPS = 4
_TOUR_LOOKS = 120


class CameraMotion:
    """Follows the whole picture from look to look, to find pans, jumps and tours."""

    def __init__(self) -> None:
        self.is_panning = self.is_steady = self.is_held = self.has_jumped = False
        self._last: SceneSignature | None = None
        self._details: deque[Floats] = deque(maxlen=_LOOKS_BACK)
        self._matches: deque[float] = deque(maxlen=_SOLID_LOOKS)
        self._departures: deque[bool] = deque(maxlen=_TOUR_LOOKS)

    @property
    def is_touring(self) -> bool:
        """Whether it has left a steady view several times of late."""
        return sum(self._departures) >= _TOUR_JUMPS

    def follow(self, grey: Picture, seen: SceneSignature) -> None:
        agreement = seen.agreement(self._last) if self._last else 0.0
        self._departures.append(self.is_steady and agreement < _JUMP)
        # Leaves or people before the lens may hold still for one look.
        self.is_held = agreement >= (_STEADY if self.is_steady else _STILL)
        self._last, self.is_steady, self.has_jumped = seen, agreement >= _STEADY, agreement < _JUMP
        details, earlier = _details(grey), self._details
        match = _shifted_match(earlier[-1], details) if earlier else 0.0
        if match:
            # One nudge must not count again against each older look.
            earlier.clear()
        elif len(earlier) > 1:
            match = _shifted_match(earlier[0], details)
        earlier.append(details)
        self._matches.append(match)
        is_solid = not seen.is_soft or max(self._matches) >= _SOLID
        self.is_panning = match > 0 and is_solid


def _details(grey: Picture) -> Floats:
    """Fine detail, levelled so that one bright thing that moves cannot outweigh the scene."""
    small = shrunk(grey, _SIZE)
    fine = cv2.GaussianBlur(small - cv2.blur(small, (7, 7)), (3, 3), 0.7)
    return np.asarray(fine / (cv2.blur(np.abs(fine), (9, 9)) + 1), np.float32)


def _shifted_match(before: Floats, after: Floats) -> float:
    """How well one matches the other once it is shifted; 0 unless a shift explains the change."""
    unmoved = correlation(before, after)
    if unmoved > 1 - _GAIN:
        return 0.0
    # The clock and the encoder's blocks stay put, and would win at a shift of nothing.
    (x, y), _ = cv2.phaseCorrelate(before, after - unmoved * before)
    if math.hypot(x, y) < _LEAST_SHIFT_PX:
        return 0.0
    moved = cv2.warpAffine(before, np.array([[1, 0, x], [0, 1, y]]), _SIZE)
    shared = moved != 0
    match = correlation(moved[shared], after[shared])
    return match if match >= max(_RIGID, unmoved + _GAIN) else 0.0
