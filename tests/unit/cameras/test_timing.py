from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plumewatch.cameras.address import Address
from plumewatch.cameras.clock import StreamClock
from plumewatch.cameras.retry import PasswordGate, backoff_s


def times(stamps):
    clock = StreamClock(frame_s=0.1)
    return [clock.advance(stamp) for stamp in stamps]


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


def test_backoff_grows_to_a_limit():
    assert backoff_s(1) < backoff_s(2) < backoff_s(3) < backoff_s(10_000) <= 5


def test_a_host_gets_few_retries_however_many_cameras_it_carries():
    gate, retries = PasswordGate(), []
    cameras = [Address(f"rtsp://recorder/{channel}") for channel in range(16)]
    for camera in cameras:
        gate.refused(camera, 0)
    for now in range(1800):
        gate.accepted(Address("rtsp://recorder/never-refused"))
        for camera in cameras:
            if gate.claim_retry(camera, now):
                retries.append(now)
                gate.refused(camera, now)
    assert retries == [60, 960]
    assert gate.claim_retry(Address("rtsp://another/1"), 0)
    gate.accepted(cameras[0])
    assert gate.claim_retry(cameras[1], 1800)
