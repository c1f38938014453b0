"""Streams are lists of (timestamp, time of arrival), so no test waits."""

import random
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plumewatch.cameras.live_timeline import LiveTimeline

seeded = settings(derandomize=True, max_examples=40, deadline=None)


def stream(duration_s, fps=10, clock=1.0, speed=1.0, jitter_s=0.0, b_frames=0):
    """Timestamps at `clock` times real time, of frames that come at `speed` times their rate."""
    rng, frames, arrived_at = random.Random(0), [], 0.0
    for n in range(round(duration_s * fps * speed)):
        # Of each run, the last frame is sent first.
        shown = n and (n + b_frames if (n - 1) % (b_frames + 1) == 0 else n - 1)
        arrived_at = max(arrived_at, n / fps / speed + rng.uniform(0, jitter_s))
        frames.append((500 + shown / fps * clock, arrived_at))
    return frames


def held_up(frames, from_s, to_s):
    return [(stamp_s, to_s if from_s < at < to_s else at) for stamp_s, at in frames]


def play(frames, stated_fps=10):
    """Each frame's time, and how far behind it was."""
    timeline = LiveTimeline(stated_fps)
    return zip(*[(timeline.advance(*frame), timeline.behind_s) for frame in frames], strict=True)


def steps(times_s):
    return [later - earlier for earlier, later in pairwise(times_s)]


@seeded
@given(
    fps=st.sampled_from([1, 5, 10, 25]),
    clock=st.sampled_from([0, 0.01, 0.1, 0.5, 0.9, 1, 1.05, 2, 10.5, 1000]),
    jitter_s=st.floats(0, 0.3),
    b_frames=st.integers(0, 3),
)
def test_at_any_clock_rate_time_is_real_and_nothing_is_behind(fps, clock, jitter_s, b_frames):
    frames = stream(120, fps, clock, jitter_s=jitter_s, b_frames=b_frames)
    times_s, behind_s = play(frames, stated_fps=fps)
    assert times_s == pytest.approx([at for _, at in frames], abs=1 + (1 + b_frames) / fps)
    assert max(behind_s) < 1


@seeded
@given(
    st.lists(st.tuples(st.none() | st.floats(-1e5, 1e5), st.floats(0.02, 8)), min_size=1),
    st.none() | st.floats(1, 240),
)
def test_whatever_the_timestamps_time_stays_with_arrival(packets, stated_fps):
    timeline, now, before_s = LiveTimeline(stated_fps), 0.0, 0.0
    assert timeline.advance(packets[0][0], now) == 0
    for stamp_s, wait_s in packets[1:]:
        now += wait_s
        time_s = timeline.advance(stamp_s, now)
        assert before_s <= time_s
        assert now - 8.5 - 1e-6 <= time_s <= now + 1e-6
        assert 0 <= timeline.behind_s <= now
        before_s = time_s


@pytest.mark.parametrize("clock", [1, 0.1, 10])
@pytest.mark.parametrize("b_frames", [0, 2])
def test_jitter_and_reordering_are_evened_out(clock, b_frames):
    times_s, _ = play(stream(60, 25, clock, jitter_s=0.08, b_frames=b_frames), 25)
    assert steps(times_s[250:]) == pytest.approx([0.04] * 1249, abs=0.02)


@pytest.mark.parametrize("clock", [1, 10])
def test_cached_frames_keep_their_spacing(clock):
    times_s, behind_s = play(held_up(stream(20, clock=clock), -1, 4))
    assert steps(times_s) == pytest.approx([0.1] * 199)
    assert max(behind_s) < 0.1


@pytest.mark.parametrize("clock", [1, 0.1, 10])
def test_so_do_frames_that_a_stall_held_up(clock):
    times_s, behind_s = play(held_up(stream(40, clock=clock), 20, 27))
    assert steps(times_s[150:]) == pytest.approx([0.1] * 249, abs=0.03)
    assert behind_s[-1] < 0.1 < 5 < max(behind_s) < 7


def test_frames_that_were_dropped_leave_their_gap_and_are_no_delay():
    times_s, behind_s = play([frame for frame in stream(30) if not 10 < frame[1] < 15])
    assert max(steps(times_s)) == pytest.approx(5)
    assert max(behind_s) < 0.1


@pytest.mark.parametrize("jump_s", [-400, -0.5, 9000])
def test_a_jump_of_the_timestamps_changes_little(jump_s):
    frames = [(stamp_s + jump_s * (at > 10), at) for stamp_s, at in stream(30)]
    times_s, behind_s = play(frames)
    assert times_s == pytest.approx([at for _, at in frames], abs=0.7)
    assert max(behind_s) < 1


@pytest.mark.parametrize("stated_fps", [None, 25, 30])
@pytest.mark.parametrize("speed", [0.25, 0.5, 0.9])
def test_a_stream_that_comes_too_slowly_is_behind(speed, stated_fps):
    frames = stream(100, 25, speed=speed, jitter_s=0.05)
    times_s, behind_s = play(frames, stated_fps)
    assert times_s[-1] == pytest.approx(100, abs=1)
    assert behind_s[-1] == pytest.approx(100 * (1 - speed), abs=2)


def test_so_is_one_with_a_slow_clock_too():
    assert list(play(stream(100, clock=0.1, speed=0.25)))[1][-1] == pytest.approx(75, abs=2)


def test_a_stated_rate_that_is_too_low_hides_no_delay():
    frames = [(stamp_s, max(at, 2 * at - 20)) for stamp_s, at in stream(40, 30)]
    assert list(play(frames, stated_fps=15))[1][-1] == pytest.approx(20, abs=1)


@pytest.mark.parametrize(
    ("fps", "clock", "stated_fps"),
    [(1, 0.99, None), (5, 1, 25), (10, 0.1, None), (1 / 30, 1, 25)],
    ids=["drift", "fewer frames at night", "absurd timestamps", "lookout"],
)
def test_a_live_stream_is_not_behind(fps, clock, stated_fps):
    assert max(list(play(stream(1500, fps, clock), stated_fps))[1]) < 3


def test_a_stream_without_timestamps_loses_no_time():
    frames = [(None, at) for _, at in stream(3600, 1, jitter_s=0.5)]
    times_s, behind_s = play(frames, None)
    assert times_s[-1] == pytest.approx(frames[-1][1] - frames[0][1])
    assert not any(behind_s)


@pytest.mark.parametrize("stated_fps", [None, 15, 25])
def test_one_stray_timestamp_far_ahead_puts_no_camera_behind(stated_fps):
    frames = stream(60, fps=15)
    frames[150] = (frames[150][0] + 3600, frames[150][1])
    times_s, behind_s = play(frames, stated_fps)
    assert max(behind_s) < 3
    assert times_s[-1] == pytest.approx(60, abs=2)
