from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plumewatch.cameras.file_timeline import FileTimeline


def times(stamps):
    timeline = FileTimeline(frame_s=0.1)
    return [timeline.advance(stamp) for stamp in stamps]


@pytest.mark.parametrize(
    ("stamps", "expected"),
    [
        ([50, 50.2, 52], [0, 0.2, 2]),
        ([None, None, None], [0, 0.1, 0.2]),
        ([7, 7, 7], [0, 0.1, 0.2]),
        ([0, None, 0.2], [0, 0.1, 0.2]),
        ([90, 90.2, 0, 0.2], [0, 0.2, 0.3, 0.5]),
        ([0, 0.2, 9000, 9000.2], [0, 0.2, 9000, 9000.2]),
        ([0, 0.3, 0.1, 0.2, 0.6], [0, 0.3, 0.3, 0.3, 0.6]),
    ],
    ids=["sound", "missing", "stuck", "one missing", "reset", "gap", "reordered"],
)
def test_stream_time(stamps, expected):
    assert times(stamps) == pytest.approx(expected)


@given(st.lists(st.none() | st.floats(-100, 100)))
def test_stream_time_never_goes_back(stamps):
    assert all(earlier <= later for earlier, later in pairwise(times(stamps)))
