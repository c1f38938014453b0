"""The short forms of the benchmarks."""

import pytest

from benchmarks import chaos, leaks


@pytest.mark.usefixtures("needs_mount")
def test_one_fault_of_each_kind_breaks_no_promise(tmp_path):
    assert chaos.run(tmp_path, minutes=0, seed=0) == []


def test_cameras_that_come_reconnect_and_go_leak_nothing(tmp_path):
    assert leaks.run(tmp_path, count=50) == []
