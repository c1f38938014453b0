"""Whether a thing keeps growing from one place, as a fire does and a cloud or a car does not."""

from plumewatch.judgement.baselines import has_grown
from plumewatch.judgement.rules import Rules
from plumewatch.vision.boxes import Box, box_area, overlap

# A run is so many gains of this factor in area, with no such loss between them.
_STEP = 1.2
_STEPS = 3
# It stays in its place while this share of its first box lies within it.
_COVERED = 0.7
# Its usual size is the largest within this many steps' time of its first look.
_FIRST_STEPS = 8


class Growth:
    """Follows one track's box, and sets `is_steady` while it keeps growing from one place."""

    def __init__(self, box: Box, now_s: float) -> None:
        self._origin = self._run_origin = box
        self._began_s = self._stepped_s = now_s
        self._usual = self._largest = self._area = box_area(box)
        self._steps, self._largest_before_run = 0, 0.0
        self.is_steady = False

    def follow(self, box: Box, now_s: float, rules: Rules) -> None:
        """Take a look's box."""
        area = box_area(box)
        if overlap(self._run_origin, box) < _COVERED or area * _STEP < self._area:
            self._run_origin, self._area, self._stepped_s = box, area, now_s
            self._steps, self._largest_before_run = 0, self._largest
        elif now_s - self._stepped_s >= rules.growth_step_s and area >= _STEP * self._area:
            self._steps, self._area, self._stepped_s = self._steps + 1, area, now_s
        self._largest = max(self._largest, area)
        if now_s - self._began_s <= _FIRST_STEPS * rules.growth_step_s:
            self._usual = self._largest
        # A box that only jitters makes a run sooner or later, but sets no records for long.
        has_run = self._steps >= _STEPS and area >= _STEP**2 * self._largest_before_run
        has_crept = has_grown(area, self._usual, rules) and overlap(self._origin, box) >= _COVERED
        self.is_steady = has_run or has_crept
