"""A camera's picture as it was a little earlier, for the change detector to compare with."""

import math
from collections import deque

import numpy as np

from plumewatch.vision.boxes import Picture


class Background:
    """The median of three earlier frames, `step_s` apart, which leaves out whoever passed by."""

    def __init__(self, step_s: float) -> None:
        self._step_s, self._kept_s = step_s, -math.inf
        self._frames: deque[Picture] = deque(maxlen=4)
        self._earlier: Picture | None = None

    def follow(self, time_s: float, frame: Picture) -> Picture | None:
        """Take an RGB frame, and return the background before it; None for the first frame."""
        if self._frames and self._frames[0].shape != frame.shape:
            self._frames.clear()
            self._earlier, self._kept_s = None, -math.inf
        earlier = self._earlier
        if time_s - self._kept_s >= self._step_s:
            self._frames.append(np.array(frame, order="C"))
            self._earlier, self._kept_s = self._frames[0], time_s
            # The newest waits a step, or it would hold the smoke that is to be found against it.
            if len(self._frames) == self._frames.maxlen:
                a, b, c, _ = self._frames
                self._earlier = np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))
        return earlier
