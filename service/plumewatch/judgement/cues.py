"""The motion cue: whether the thing in a box changes its own shape.

Flames flicker in place, and smoke billows and grows. A lamp or a red cloth holds still. Headlights,
clouds and a shaking camera only move what is there, and fog, shadows and a flashing sign only
brighten or dim it. So a box has motion only by the change that no shift and no light explains.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from plumewatch.vision import tiles
from plumewatch.vision.boxes import Box, Floats, Picture, box_area, overlap

_RECENT_FRAMES = 12
_SPANS = 5
_TRAIL_STEPS = 7
_LEAST_TRAIL = 4
# A patch is the box with this share of it, and at least these pixels, on every side.
_MARGIN = 0.35
_LEAST_MARGIN_PX = 5
# A larger box is shrunk to this, which bounds the work.
_BOX_PX = 64
# Noise and compression stay under these grey levels plus this share of the contrast.
_NOISE = 3.0
_CONTRAST_SHARE = 0.05
# An edge may be off by this much of the step across it, since shifts are in whole pixels.
_EDGE_SLACK = 0.3
# A crop holds a box if it shows this share of it.
_IN_CROP = 0.9
# A smaller box has too few pixels in a frame to show that it holds still.
_SPECK_PX = 12
_NEIGHBOURS = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class Crop:
    """The part of a picture that had a second look."""

    region: Box
    grey: Picture | None = None
    """The camera's own pixels, if they show more than the shrunken frame does."""

    def holds(self, box: Box) -> bool:
        """Whether the crop shows nearly all of the box."""
        return box_area(box) <= box_area(self.region) and overlap(self.region, box) > _IN_CROP


@dataclass(frozen=True)
class GreyFrame:
    """A look's picture, small and grey, with its crop if it had one."""

    time_s: float
    grey: Picture
    crop: Crop | None = None


class FrameHistory:
    """The last few looks in grey, and a sparse trail of older ones."""

    def __init__(self, trail_s: float) -> None:
        self._recent: deque[GreyFrame] = deque(maxlen=_RECENT_FRAMES)
        self._trail: deque[GreyFrame] = deque(maxlen=_TRAIL_STEPS + 1)
        self._trail_step_s = trail_s / _TRAIL_STEPS

    def add(self, frame: GreyFrame) -> None:
        if self._recent and self._recent[-1].grey.shape != frame.grey.shape:
            self._recent.clear()
            self._trail.clear()
        self._recent.append(frame)
        if not self._trail or frame.time_s - self._trail[-1].time_s >= self._trail_step_s:
            self._trail.append(GreyFrame(frame.time_s, frame.grey))

    def motion(self, box: Box, span_s: float) -> float | None:
        """The share of the box that differs from frames `span_s` to a few times that away.

        The most alike of them counts, since a blinking lamp repeats itself and a flame does not.
        None with no other frame, and for a speck in its first crop: the next crop will decide.
        """
        newest = self._recent[-1]
        apart = [(abs(frame.time_s - newest.time_s), frame) for frame in self._recent]
        if not (others := [(apart_s, frame) for apart_s, frame in apart if apart_s]):
            return None
        suited = [frame for apart_s, frame in others if span_s <= apart_s <= _SPANS * span_s]
        suited = suited or [min(others, key=lambda other: abs(other[0] - span_s))[1]]
        greys = [frame.grey for frame in (newest, *suited)]
        if newest.crop and newest.crop.grey is not None and newest.crop.holds(box):
            close_up = _close_up([newest, *suited], box)
            if not close_up and box_area(box) * newest.grey.size < _SPECK_PX**2:
                older = [frame for apart_s, frame in others if apart_s >= span_s]
                if not (close_up := _close_up([newest, *older], box)):
                    return None
            greys, box = close_up or (greys, box)
        now, *befores = greys
        corners = np.multiply(box, now.shape[::-1] * 2)
        inside = _slices(corners[:2], corners[2:], now)
        alike = min(befores, key=lambda grey: cv2.norm(now[inside], grey[inside], cv2.NORM_L1))
        return unexplained_share(now, alike, box)

    def slow_motion(self, box: Box, least: float) -> float:
        """The share of the box that has kept changing along the trail.

        If it has not, this is any share under `least`.

        The trail's first and last parts must both show it: a van that has parked changed only one.
        """
        trail, newest = self._trail, self._recent[-1]
        if len(trail) < _LEAST_TRAIL:
            return 0.0
        steps = (len(trail) - 1) // 2
        late = unexplained_share(newest.grey, trail[-1 - steps].grey, box)
        if late < least:
            return late
        return min(late, unexplained_share(trail[len(trail) - 2 - steps].grey, trail[0].grey, box))


def _close_up(frames: Sequence[GreyFrame], box: Box) -> tuple[list[Picture], Box] | None:
    """What the crops that hold the box have in common, and the box within that.

    A distant flame has too few pixels in a frame to show its flicker.
    """
    crops = [
        (crop.region, crop.grey)
        for frame in frames
        if (crop := frame.crop) and crop.grey is not None and crop.holds(box)
    ]
    if len(crops) < 2:
        return None
    x1, y1, x2, y2 = zip(*(region for region, _ in crops), strict=True)
    shared = max(x1), max(y1), min(x2), min(y2)
    greys = [tiles.crop(grey, tiles.to_region(shared, region))[0] for region, grey in crops]
    # A camera may change its resolution.
    if any(grey.shape != greys[0].shape for grey in greys):
        return None
    return greys, tiles.to_region(box, shared)


def unexplained_share(now: Picture, before: Picture, box: Box) -> float:
    """The share of a box's pixels that differ between two frames, however they are lined up."""
    size = np.array(now.shape[::-1])
    low = np.minimum(np.floor(np.multiply(box[:2], size)), size - 1).astype(int)
    high = np.maximum(np.ceil(np.multiply(box[2:], size)).astype(int), low + 1)
    margin = np.maximum(_MARGIN * (high - low), _LEAST_MARGIN_PX).astype(int)
    # Room to search for the patch, by as much again.
    start, end = np.maximum(low - 2 * margin, 0), np.minimum(high + 2 * margin, size)
    scale = min(1.0, _BOX_PX / (high - low).max())
    a, b = (_prepare(frame[start[1] : end[1], start[0] : end[0]], scale) for frame in (now, before))
    low, high = (low - start) * scale, (high - start) * scale
    inside = _slices(low, high, a)
    around = _slices(low - margin * scale, high + margin * scale, a)

    # What is around the box tells how the camera moved, and what is in it how the thing did.
    reach = max(2, round(float(margin.max() * scale * 2)))
    padded = np.pad(b, reach, "edge")
    shifts = {(reach, reach), _find(a, inside, padded, reach), _find(a, around, padded, reach)}
    slack = _EDGE_SLACK * cv2.morphologyEx(a, cv2.MORPH_GRADIENT, _NEIGHBOURS)[inside]
    floor = _NOISE + _CONTRAST_SHARE * float(np.ptp(a[around])) + slack
    unexplained = np.ones(floor.shape, bool)
    for x, y in shifts:
        moved = padded[y : y + a.shape[0], x : x + a.shape[1]]
        gain, offset = _fit_light(a[around], moved[around])
        unexplained &= np.abs(a[inside] - gain * moved[inside] - offset) > floor
    return float(unexplained.mean())


def _prepare(part: Picture, scale: float) -> Floats:
    size = [max(1, round(side * scale)) for side in part.shape[::-1]]
    small = cv2.resize(part, size, interpolation=cv2.INTER_AREA).astype(np.float32)
    return np.asarray(cv2.GaussianBlur(small, (3, 3), 0.7), np.float32)


def _slices(low: Floats, high: Floats, picture: Picture) -> tuple[slice, slice]:
    """The rows and columns between two corners, within the picture and never empty."""
    size = np.array(picture.shape[::-1])
    left, top = first = np.clip(np.rint(low), 0, size - 1).astype(int)
    right, bottom = np.clip(np.rint(high), first + 1, size).astype(int)
    return slice(top, bottom), slice(left, right)


def _find(a: Floats, part: tuple[slice, slice], padded: Floats, reach: int) -> tuple[int, int]:
    """The corner in `padded` that lines it up best with this part of `a`."""
    rows, columns = part
    field = padded[rows.start : rows.stop + 2 * reach, columns.start : columns.stop + 2 * reach]
    x, y = cv2.minMaxLoc(cv2.matchTemplate(field, a[part], cv2.TM_CCOEFF_NORMED))[3]
    return x, y


def _fit_light(a: Floats, b: Floats) -> tuple[float, float]:
    """The gain and offset that make `b` most like `a`."""
    (mean_a, mean_b), spread = (float(a.mean()), float(b.mean())), float(b.var())
    gain = max(0.0, (float(np.mean((a - mean_a) * (b - mean_b))) + 1) / (spread + 1))
    return gain, mean_a - gain * mean_b
