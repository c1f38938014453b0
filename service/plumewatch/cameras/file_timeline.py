"""A recording's time: seconds that start at 0 and never go back, whatever the timestamps do."""

# Reordered frames step back by less than this; a longer step back is a reset.
_REORDER_S = 1.0


class FileTimeline:
    """Gives a recording's packets their times, stepping over missing, stuck or reset timestamps."""

    def __init__(self, frame_s: float) -> None:
        self._frame_s = frame_s
        self._time_s: float | None = None
        self._latest_stamp_s: float | None = None
        self._previous_stamp_s: float | None = None

    def advance(self, stamp_s: float | None) -> float:
        """The time of the next packet, from its timestamp."""
        step_s = self._frame_s
        if stamp_s is not None and stamp_s != self._previous_stamp_s:
            lead_s = None if self._latest_stamp_s is None else stamp_s - self._latest_stamp_s
            if lead_s is not None and lead_s > -_REORDER_S:
                step_s = max(lead_s, 0.0)
            if step_s:
                self._latest_stamp_s = stamp_s
        elif self._latest_stamp_s is not None:
            self._latest_stamp_s += step_s
        self._previous_stamp_s = stamp_s
        self._time_s = 0.0 if self._time_s is None else self._time_s + step_s
        return self._time_s
