"""Where a flame may be that is too small for the detector to see in the whole picture.

A glint is a few pixels that glow against their surroundings in two looks running, and differ
between them. Many things glint, so one is no evidence: it only says where a crop is worth taking.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from plumewatch.vision.boxes import Box, Picture, widened

# Of red, green and blue. An orange flame glows most, and a white one under infrared half as much.
_GLOW = np.array([[1.0, 0.0, -0.5]])
# Anything wider is no glint, and is large enough for the whole picture.
_WIDEST = np.ones((11, 11), np.uint8)
_NEIGHBOURS = np.ones((3, 3), np.uint8)
# Levels of glow: above the surroundings, and between the looks.
_LEAST_STRENGTH, _LEAST_CHANGE = 30, 10
_LEAST_STEP_S, _LONGEST_STEP_S = 0.9, 5.0
# This many crops may be saved up, so that a passing car does not take a fire's turn.
_SAVED_CROPS = 2
# Around a glint that has had its crop, only a much stronger one gets another for a while.
_REST_S, _REST_RADIUS_PX, _STRONGER = 30.0, 8, 1.5

Hidden = Callable[[int, int], NDArray[np.bool_]]
"""The pixels to pass over, in a picture of that height and width."""


@dataclass(frozen=True)
class _Rest:
    place: tuple[int, int]
    strength: float
    until_s: float


class Glints:
    """Picks a camera's strongest glint, on average no oftener than every `interval_s`."""

    def __init__(self, interval_s: float) -> None:
        self._interval_s, self._crops = interval_s, float(_SAVED_CROPS * math.isfinite(interval_s))
        self._glow: Picture | None = None
        self._frame_s = self._now_s = 0.0
        self._rests: list[_Rest] = []

    def pick(self, frame_s: float, view: Picture, hidden: Hidden) -> Box | None:
        """Take an RGB view. Its time may jump either way, as it does when a camera reconnects."""
        step_s = min(abs(frame_s - self._frame_s), _LONGEST_STEP_S)
        if self._glow is not None and step_s < _LEAST_STEP_S:
            return None
        self._frame_s, self._now_s = frame_s, self._now_s + step_s
        self._crops = min(self._crops + step_s / self._interval_s, _SAVED_CROPS)
        before, self._glow = self._glow, cv2.transform(view, _GLOW)
        if before is None or before.shape != self._glow.shape or self._crops < 1:
            return None

        strengths = _strengths(self._glow, before)
        strengths[hidden(*strengths.shape)] = 0
        self._rests = [rest for rest in self._rests if rest.until_s > self._now_s]
        bars = np.full_like(strengths, _LEAST_STRENGTH)
        for rest in self._rests:
            cv2.circle(bars, rest.place, _REST_RADIUS_PX, _STRONGER * rest.strength, cv2.FILLED)
        _, strength, _, (x, y) = cv2.minMaxLoc(strengths * (strengths > bars))
        if not strength:
            return None
        self._crops -= 1
        self._rests.append(_Rest((x, y), strength, self._now_s + _REST_S))
        x_share, y_share = (x + 0.5) / view.shape[1], (y + 0.5) / view.shape[0]
        return widened((x_share, y_share, x_share, y_share), 0.005)


def _strengths(glow: Picture, before: Picture) -> Picture:
    """How far each pixel has stood out in both looks, or 0 where nothing beside it changed."""
    peaks = (cv2.morphologyEx(view, cv2.MORPH_TOPHAT, _WIDEST) for view in (glow, before))
    changed = cv2.dilate(cv2.absdiff(glow, before), _NEIGHBOURS) >= _LEAST_CHANGE
    strengths: Picture = np.minimum(*peaks) * changed
    return strengths
