"""The short forms of the benchmarks."""

import pytest

from benchmarks import leaks
from benchmarks.chaos import run as chaos
from plumewatch.vision.pictures import resize
from tests.support.footage import write_clip, yard_pictures
from tests.support.network import eventually
from tests.support.service import Service

# A group is started ahead of single tests, and the longest test must not come last.
starts_first = pytest.mark.xdist_group("endurance")


@starts_first
@pytest.mark.needs("mosquitto")
@pytest.mark.usefixtures("needs_mount")
def test_one_fault_of_each_kind_breaks_no_promise(tmp_path):
    # The promises, and half as much again for a machine that runs other tests too.
    assert chaos.run(tmp_path, faults=0, seed=0, slack=1.5) == []


def test_cameras_that_come_reconnect_and_go_leak_nothing(tmp_path):
    assert leaks.run(tmp_path, count=50) == []


@starts_first
def test_cameras_that_burned_give_their_memory_back(tmp_path):
    write_clip(tmp_path / "large.mp4", [resize(p, 1080, 1920) for p in yard_pictures(8, 4)])
    # The network keeps its working memory, which grows with the batch.
    options = ("--media-dir", tmp_path, "--batch-size", 1)
    with Service(tmp_path, *options) as service, service.events() as events:
        memory = service.worker().memory_info
        idle = memory().rss
        cameras = [service.add("file://large.mp4") for _ in range(8)]
        for _ in cameras:
            events.next("alert.opened")
        burning = memory().rss
        leaks.remove(service, cameras)
        eventually(lambda: memory().rss < (idle + burning) / 2)
