"""Glints: places where a flame may be that is too small for the detector in the whole picture.

A glint is a few pixels that glow against their surroundings in two looks running, and differ
between them. Many things glint, so one is no evidence: it only says where a crop is worth taking.
"""

import math
from collections.abc import Callable

import cv2
import numpy as np
from numpy.typing import NDArray

from plumewatch.vision import tiles
from plumewatch.vision.boxes import Box, Picture, widened

# Weights of red, green and blue. An orange flame glows most, and a white infrared one half as much.
_GLOW = np.array([[1.0, 0.0, -0.5]])
# Anything wider is no glint, and is large enough for the whole picture.
_WIDEST = np.ones((11, 11), np.uint8)
_NEIGHBOURS = np.ones((3, 3), np.uint8)
_SURROUNDINGS = np.ones((7, 7), np.uint8)
# Levels of glow above the surroundings.
_LEAST_STRENGTH = 30
# Levels of glow between two looks.
_LEAST_CHANGE = 10
_LEAST_STEP_S = 0.9
_LONGEST_STEP_S = 5.0
# This many crops may be saved up, so that a passing car does not take a fire's turn.
_SAVED_CROPS = 2
# Even the smallest crop shows all that lies this near to its middle.
_SHOWN = 0.08
# A glint that a crop has shown counts as known up to this many times its strength. That fades by
# so many levels a second, so it is due again after a minute or so, but behind all that is new.
_KNOWN = 1.25
_FADING = 0.5

Hidden = Callable[[int, int], NDArray[np.bool_]]
"""A function that gives the pixels to skip, in a picture of that height and width."""


class Glints:
    """Picks a camera's least known glint, on average no oftener than every `interval_s`."""

    def __init__(self, interval_s: float) -> None:
        self._interval_s = interval_s
        self._crops = float(_SAVED_CROPS if math.isfinite(interval_s) else 0)
        self._glow: Picture = np.zeros((0, 0), np.uint8)
        self._known = self._glow
        self._frame_s = self._faded = 0.0

    def pick(self, frame_s: float, frame: Picture, hidden: Hidden) -> Box | None:
        """The glint that is due for a crop in this RGB frame, if any.

        The frame's time may jump either way, as it does when a camera reconnects.
        """
        step_s = min(abs(frame_s - self._frame_s), _LONGEST_STEP_S)
        is_new = frame.shape[:2] != self._glow.shape
        if step_s < _LEAST_STEP_S and not is_new:
            return None
        before, self._glow, self._frame_s = self._glow, cv2.transform(frame, _GLOW), frame_s
        if is_new:
            self._known = np.zeros_like(self._glow)
            return None
        self._crops = min(self._crops + step_s / self._interval_s, _SAVED_CROPS)
        levels, self._faded = divmod(self._faded + _FADING * step_s, 1)
        self._known[self._known > _LEAST_STRENGTH] -= int(levels)
        if self._crops < 1:
            return None

        strengths = _strengths(self._glow, before)
        due = (strengths > np.maximum(self._known, _LEAST_STRENGTH)) & ~hidden(*strengths.shape)
        if not due.any():
            return None
        self._crops -= 1
        best = np.argmax(strengths[due] / (self._known[due] + 3.0))
        y, x = ((np.argwhere(due)[best] + 0.5) / due.shape).tolist()
        region = widened((x, y, x, y), _SHOWN)
        known, shown = tiles.crop(self._known, region)[0], tiles.crop(strengths, region)[0]
        seen = cv2.convertScaleAbs(cv2.dilate(shown, _SURROUNDINGS), alpha=_KNOWN)
        np.maximum(known, seen, out=known)
        return widened((x, y, x, y), 0.005)


def _strengths(glow: Picture, before: Picture) -> Picture:
    """How far each pixel has stood out in both looks, or 0 where nothing beside it changed."""
    peaks = (cv2.morphologyEx(frame, cv2.MORPH_TOPHAT, _WIDEST) for frame in (glow, before))
    changed = cv2.dilate(cv2.absdiff(glow, before), _NEIGHBOURS) >= _LEAST_CHANGE
    strengths: Picture = np.minimum(*peaks) * changed
    return strengths
