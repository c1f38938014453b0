"""Whether a thing keeps growing from one place, as a fire does and a cloud or a car does not."""

from plumewatch.vision.boxes import Box, box_area

# It must gain this factor in area so many times.
_STEP, _STEPS = 1.2, 4
# A step that takes this many times the shortest time ends the run.
_SLOWEST = 8
# How far its foot may wander: a share of its height when it began, plus a share of the picture.
_FOOT_SHARE, _FOOT_MARGIN = 0.25, 0.02


class Growth:
    """Follows one track's box."""

    def __init__(self, box: Box, now_s: float) -> None:
        self._first, self._area, self._stepped_s, self._steps = box, box_area(box), now_s, 0

    @property
    def is_steady(self) -> bool:
        return self._steps >= _STEPS

    def follow(self, box: Box, now_s: float, step_s: float) -> None:
        """Take a look's box. Growth counts as a step no oftener than every `step_s`."""
        x1, top, x2, foot = self._first
        slack, waited_s = _FOOT_SHARE * (foot - top) + _FOOT_MARGIN, now_s - self._stepped_s
        stays = abs(box[3] - foot) <= slack and box[0] - slack <= (x1 + x2) / 2 <= box[2] + slack
        has_shrunk = box_area(box) * _STEP < self._area
        if not stays or has_shrunk or waited_s > _SLOWEST * step_s:
            self._first, self._area, self._stepped_s, self._steps = box, box_area(box), now_s, 0
        elif waited_s >= step_s and box_area(box) >= _STEP * self._area:
            self._steps, self._area, self._stepped_s = self._steps + 1, box_area(box), now_s
