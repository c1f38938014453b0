import pytest

from plumewatch.cameras.behind import BehindCheck
from plumewatch.cameras.streams import Packet


def connection(check, behind_s, duration_s=200):
    """Each second's fault, until the check wants a new connection."""
    faults = []
    for time_s in range(duration_s):
        check.observe(Packet(time_s, time_s, False, None, time_s, behind_s(time_s)))
        faults.append(check.fault)
        if check.wants_reconnect:
            break
    return faults


@pytest.mark.parametrize("speed", [0.1, 0.25, 0.5, 0.75])
def test_a_slow_stream_is_one_fault_across_its_connections(speed):
    check = BehindCheck(8)
    first, second = (connection(check, lambda s: s * (1 - speed)) for _ in range(2))
    assert first.count(None) == pytest.approx(8 / (1 - speed), abs=1)
    assert len(first) - first.count(None) == 18
    assert 16 < len(second) < 30
    assert {fault.reason for fault in second} == {"behind"}


def test_a_delay_that_no_longer_grows_is_cured_by_a_new_connection():
    check = BehindCheck(8)
    assert len(connection(check, lambda s: min(s, 9))) < 30
    faults = connection(check, lambda _: 0.1)
    assert (len(faults), faults.index(None)) == (200, 16)


def test_a_stream_that_catches_up_keeps_its_connection():
    faults = connection(BehindCheck(8), lambda s: 9 * (50 <= s < 55))
    assert [bool(fault) for fault in faults] == [50 <= s < 55 for s in range(200)]


def test_a_delay_under_the_limit_is_no_fault():
    assert connection(BehindCheck(8), lambda _: 7) == [None] * 200
