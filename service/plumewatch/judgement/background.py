"""A camera's view as it was a little earlier."""

import math
from collections import deque

import numpy as np

from plumewatch.vision.boxes import Picture


class Background:
    """The median of three earlier views, `step_s` apart, which leaves out whoever passed by."""

    def __init__(self, step_s: float) -> None:
        self._step_s, self._kept_s = step_s, -math.inf
        self._views: deque[Picture] = deque(maxlen=4)
        self._earlier: Picture | None = None

    def follow(self, time_s: float, view: Picture) -> Picture | None:
        """Take an RGB view, and give the background before it; None if it is the first."""
        if self._views and self._views[0].shape != view.shape:
            self._views.clear()
            self._earlier, self._kept_s = None, -math.inf
        earlier = self._earlier
        if time_s - self._kept_s >= self._step_s:
            self._views.append(np.array(view, order="C"))
            self._earlier, self._kept_s = self._views[0], time_s
            # The newest waits a step, or it would hold the smoke that is to be found against it.
            if len(self._views) == self._views.maxlen:
                a, b, c, _ = self._views
                self._earlier = np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))
        return earlier
