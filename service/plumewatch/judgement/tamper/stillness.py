"""Whether a picture is frozen, even if a recorder encodes it anew under a running clock.

A still room is told from it by its sensor's noise, which makes every keyframe come out differently.
The frames in between prove nothing: at a low bit rate they are copies, but for the clock.
"""

from collections import deque

import cv2
import numpy as np

from plumewatch.judgement.tamper.signature import CELLS, shrunk
from plumewatch.vision.boxes import Floats, Picture

# A live sensor's noise moves some pixel by more, even in a still scene at a very low bit rate.
_FROZEN_LEVELS = 2
# A clock changes pixels by this much, in at most this share of the cells.
_CLOCK_LEVELS = 40
_CLOCK_SHARE = 0.06
# An encoder's rate control goes to and fro, so a cell may equal that of any recent keyframe.
_KEYFRAMES = 12
_LEAST_TEXTURE = 0.5
# At its finest quality it comes this near instead, in grey levels a pixel.
_NEAR_LEVELS = 0.12
# Shares of the textured cells that repeat: over the first it is frozen, and under the second live.
_FROZEN_SHARE = 0.8
_LIVE_SHARE = 0.6


class Stillness:
    """Finds a frozen picture by comparing each keyframe with those before it."""

    def __init__(self) -> None:
        self._unmoved: Picture | None = None
        self._last: Picture | None = None
        self._last_new: Picture | None = None
        self._keyframe: int | None = None
        self._sums: deque[Floats] = deque(maxlen=_KEYFRAMES)
        self._identical = self._repeats = 0
        """Counts of keyframes in a row: with no change at all, and with none but a clock's."""

    def is_frozen(self, grey: Picture, keyframe: int | None) -> bool | None:
        """Whether the picture is frozen, or None if this look cannot show it.

        With no `keyframe`, each look is taken to be encoded by itself.
        """
        is_new = keyframe is None or keyframe != self._keyframe
        unmoved, last, self._last, self._keyframe = self._unmoved, self._last, grey, keyframe
        if unmoved is None or last is None or last.shape != grey.shape:
            self._unmoved, self._identical, self._repeats = grey, 0, 0
            self._sums.clear()
            self._last_new = None
            self._repeated_share(grey)
            return None
        if cv2.norm(unmoved, grey, cv2.NORM_INF) <= _FROZEN_LEVELS:
            self._identical += is_new
        else:
            self._unmoved, self._identical = grey, 0
        changed = shrunk(cv2.absdiff(last, grey) > _CLOCK_LEVELS, CELLS) > 0
        could_be = changed.mean() <= _CLOCK_SHARE
        if self._identical:
            return True
        if is_new:
            share = self._repeated_share(grey) * could_be
            self._repeats = self._repeats + 1 if share > _FROZEN_SHARE else 0
            return None if _LIVE_SHARE < share <= _FROZEN_SHARE else self._repeats > 0
        if not could_be:
            self._repeats = 0
        # One keyframe may repeat by chance, and must not speak for all the looks up to the next.
        return None if self._repeats == 1 else self._repeats > 1

    def _repeated_share(self, grey: Picture) -> float:
        """How much of its detail is that of earlier keyframes, which it then joins."""
        pixels = grey.astype(np.float32)
        texture = shrunk(cv2.absdiff(pixels, cv2.blur(pixels, (3, 3))), CELLS)
        # Two sums stand for a cell's pixels, which would take a megabyte a camera to keep.
        sums = np.array([shrunk(pixels, CELLS), texture])
        earlier = np.array(self._sums).reshape(-1, *sums.shape)
        self._sums.append(sums)
        last, self._last_new = self._last_new, grey
        same = np.asarray(np.abs(earlier - sums).max(1) < 1e-3)
        # A clip that plays round comes back whole, which no picture with a clock does.
        if last is None or same.all((1, 2)).any():
            return 0.0
        repeated = same.any(0) | (shrunk(cv2.absdiff(last, grey), CELLS) < _NEAR_LEVELS)
        textured = texture >= max(float(np.median(texture)), _LEAST_TEXTURE)
        return float(repeated[textured].mean()) if textured.any() else 0.0
