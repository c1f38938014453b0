"""The time of a live camera's packets, and how far they have fallen behind.

Time is that of arrival. Timestamps, whose rate may be far off, only even out jitter and bursts.
"""

from collections import deque
from statistics import median
from typing import NamedTuple

# H.264 and H.265 reorder a frame across no more than this many others.
_REORDERED_FRAMES = 16
# A server sends its cached frames in this time after connecting, with next to no wait for each.
_OPENING_S = 1.0
_BURST_WAIT_S = 0.01
_LONGEST_CACHED_FRAME_S = 0.1
# Time may trail arrival by this much.
_JITTER_S = 0.5
# Beyond that it runs this much faster, until it is back.
_CATCH_UP_RATE = 1.25
# Rates are medians over spans. A stall and its burst spoil two of them.
_SPAN_S = 2.0
_LEAST_SPANS = 3
_SPANS = 7
# A measured rate within this factor of the expected one is that one.
_SAME_RATE = 1.1
# A good clock may lose this share of the time: 33 ms for a 30th of a second loses 1%.
_DRIFT = 0.015
_MOST_FPS = 65.0


class _Span(NamedTuple):
    waited_s: float = 0.0
    stamped_s: float = 0.0
    frames: int = 0


class _Steps:
    """How far each timestamp moves a stream on, with reordered ones put in order."""

    def __init__(self) -> None:
        self._stamps_s: deque[float] = deque(maxlen=_REORDERED_FRAMES + 1)
        self._depths: deque[int] = deque(maxlen=_REORDERED_FRAMES)
        self._reached_s = 0.0

    def take(self, stamp_s: float | None) -> float | None:
        """The step that this timestamp makes; None for one that is missing, stuck or reset."""
        stamps_s = self._stamps_s
        if stamp_s is None or (stamps_s and stamp_s == stamps_s[-1]):
            return None
        # A stray one that lay far ahead has left the window, or the stream has begun anew.
        if not stamps_s or self._reached_s > max(stamps_s) or stamp_s < min(stamps_s):
            stamps_s.clear()
            self._depths.clear()
            stamps_s.append(stamp_s)
            self._reached_s = stamp_s
            return None
        stamps_s.append(stamp_s)
        self._depths.append(sum(other_s > stamp_s for other_s in stamps_s))
        before_s = self._reached_s
        self._reached_s = max(before_s, sorted(stamps_s)[-1 - max(self._depths)])
        return self._reached_s - before_s


class LiveTimeline:
    """Gives one connection's packets their times, from their arrival and their timestamps."""

    def __init__(self, stated_fps: float | None) -> None:
        """`stated_fps` is the rate in the video's own header, which no timestamp has a part in."""
        self._stated_frame_s = 1 / stated_fps if stated_fps else None
        self._steps = _Steps()
        self._span, self._spans = _Span(), deque[_Span](maxlen=_SPANS)
        self._rate = 1.0
        """How many seconds the timestamps advance in a real one."""
        self._stamps_are_absurd = False
        self._arrived_at: float | None = None
        self._age_s = self._time_s = self._trailing_s = 0.0
        self._stamps_behind_s = self._frames_behind_s = 0.0

    @property
    def behind_s(self) -> float:
        """How much later the last packet was than the most punctual one of this connection.

        Slow timestamps alone may be a wrong clock. They are that if the frames come at the stated
        rate or, where none is stated, if no camera films as fast as they say.
        """
        if self._stated_frame_s:
            return min(self._stamps_behind_s, self._frames_behind_s)
        return 0.0 if self._stamps_are_absurd else self._stamps_behind_s

    def advance(self, stamp_s: float | None, arrived_at: float) -> float:
        """The next packet's time, which starts at 0 and never goes back."""
        wait_s = 0.0 if self._arrived_at is None else arrived_at - self._arrived_at
        stamped_s = self._steps.take(stamp_s)
        self._arrived_at, self._age_s = arrived_at, self._age_s + wait_s
        is_opening = self._age_s < _OPENING_S
        if stamped_s is None:
            self._time_s += wait_s
        elif is_opening and wait_s < _BURST_WAIT_S and stamped_s > self._trailing_s + wait_s:
            # It was filmed before the connection began, so time gets ahead of arrival for good.
            step_s = min(stamped_s, self._stated_frame_s or _LONGEST_CACHED_FRAME_S)
            self._time_s += step_s
            self._trailing_s = max(0.0, self._trailing_s + wait_s - step_s)
        else:
            self._follow(stamped_s / self._rate, wait_s)
        self._measure_delay(stamped_s, wait_s)
        if stamped_s is not None and not is_opening:
            self._measure_rates(stamped_s, wait_s)
        return self._time_s

    def _follow(self, step_s: float, wait_s: float) -> None:
        # One long wait moves nothing, since the frames that it held up may come next.
        if self._trailing_s > _JITTER_S:
            step_s = max(step_s, _CATCH_UP_RATE * wait_s)
        room_s = self._trailing_s + wait_s
        step_s = min(step_s, room_s)
        self._time_s, self._trailing_s = self._time_s + step_s, room_s - step_s

    def _measure_delay(self, stamped_s: float | None, wait_s: float) -> None:
        due_s = wait_s * (1 - _DRIFT)
        if stamped_s is not None:
            self._stamps_behind_s = max(0.0, self._stamps_behind_s + due_s - stamped_s)
        if self._stated_frame_s:
            self._frames_behind_s = max(0.0, self._frames_behind_s + due_s - self._stated_frame_s)

    def _measure_rates(self, stamped_s: float, wait_s: float) -> None:
        span, spans = self._span, self._spans
        self._span = _Span(span.waited_s + wait_s, span.stamped_s + stamped_s, span.frames + 1)
        if self._span.waited_s < _SPAN_S:
            return
        spans.append(self._span)
        self._span = _Span()
        self._stamps_are_absurd = median(s.stamped_s / s.frames for s in spans) < 1 / _MOST_FPS
        if len(spans) >= _LEAST_SPANS:
            rate = median(s.stamped_s / s.waited_s for s in spans)
            self._rate = 1.0 if not rate or 1 / _SAME_RATE < rate < _SAME_RATE else rate
        frame_s = median(s.waited_s / s.frames for s in spans)
        if len(spans) == _SPANS and frame_s * _SAME_RATE < (self._stated_frame_s or 0):
            # More frames come than were stated, so their number would hide a delay.
            self._stated_frame_s = None
