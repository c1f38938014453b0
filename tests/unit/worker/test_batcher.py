import threading
import time
from dataclasses import replace

import numpy as np
import pytest

from plumewatch.assets import SHIPPED_MODEL
from plumewatch.clock import SimulatedClock
from plumewatch.vision.detector import Detector, ModelFile
from plumewatch.vision.devices import Device
from plumewatch.worker.batcher import Batcher, Job
from plumewatch.worker.messages import Batching
from plumewatch.worker.stats import StatsCollector
from tests.support.network import eventually

WIDE, TALL = np.zeros((90, 160, 3), np.uint8), np.zeros((160, 90, 3), np.uint8)


class Rig:
    def __init__(self, detector, size, deadline_s, clock=None):
        self.stats, self.results = StatsCollector(), {}
        self.batcher = Batcher(detector, Batching(size, deadline_s), self.stats, clock)

    def submit(self, sender, *names, picture=WIDE, replaceable=True):
        fit = self.batcher.detector.fit(*picture.shape[:2])
        jobs = [
            Job(fit.place(picture), fit, None, self.keeper(name), replaceable) for name in names
        ]
        return self.batcher.submit(sender, jobs)

    def keeper(self, name):
        return lambda detections: self.results.update({name: detections})

    def finish(self, jobs):
        """The order of the jobs, and the sizes of their batches."""
        threading.Thread(target=self.batcher.run, daemon=True).start()
        eventually(lambda: len(self.results) == jobs, timeout_s=30)
        return " ".join(self.results), self.stats.collect().batch_sizes


def test_a_full_batch_does_not_wait_and_each_gets_its_own_result(detector, fire_picture):
    rig = Rig(detector, size=2, deadline_s=50)
    rig.submit("a", "dark")
    rig.submit("b", "fire", picture=fire_picture)
    assert rig.finish(2) == ("dark fire", [2])
    assert rig.results["dark"] == []
    assert "fire" in [detection.label for detection in rig.results["fire"]]


def test_a_lone_frame_leaves_at_its_deadline(detector):
    rig, began_at = Rig(detector, size=8, deadline_s=0.3), time.monotonic()
    rig.submit("a", "a1")
    assert rig.finish(1) == ("a1", [1])
    assert time.monotonic() - began_at >= 0.3


def test_the_newest_frame_wins_and_keeps_its_cameras_turn(detector):
    rig = Rig(detector, size=1, deadline_s=0)
    assert [rig.submit("a", "a1"), rig.submit("b", "b1"), rig.submit("a", "a2")] == [0, 0, 1]
    assert rig.finish(2)[0] == "a2 b1"


def test_frames_from_looking_back_are_kept_and_starve_nobody(detector):
    rig = Rig(detector, size=2, deadline_s=0)
    rig.submit("a", "a1", "a2", "a3", replaceable=False)
    assert rig.submit("a", "a4") == 0
    rig.submit("b", "b1")
    rig.submit("c", "c1")
    assert rig.finish(6) == ("a1 b1 c1 a2 a3 a4", [2, 2, 2])


def test_a_camera_of_another_shape_gets_its_turn(detector):
    rig = Rig(detector, size=2, deadline_s=0)
    rig.submit("a", "a1", "a2", "a3", replaceable=False)
    rig.submit("b", "b1", picture=TALL)
    assert rig.finish(4) == ("a1 a2 b1 a3", [2, 1, 1])


def test_a_stream_of_newer_frames_does_not_put_off_the_deadline(detector):
    rig = Rig(detector, size=8, deadline_s=30, clock=(clock := SimulatedClock()))
    for name in ("a1", "a2", "a3"):
        rig.submit("a", name)
        clock.advance(10)
    assert rig.batcher.waiting_s == 30
    rig.batcher.step()
    assert list(rig.results) == ["a3"]


def test_a_failing_device_ends_the_batcher(detector):
    rig = Rig(detector, size=1, deadline_s=0)
    rig.submit("a", "a", picture=WIDE.astype(np.float32))
    with pytest.raises(Exception, match="Unexpected input data type"):
        rig.batcher.run()


def test_batches_overlap_and_their_results_still_come_in_order():
    detector = Detector(ModelFile.read(SHIPPED_MODEL), Device.CPU, cores=2)
    infer, second_is_done = detector.infer, threading.Event()

    def slow_first(canvases):
        is_first = not canvases[0].all()
        assert not is_first or second_is_done.wait(30)
        candidates = infer(canvases)
        second_is_done.set()
        return candidates

    detector.infer, detector.runtime = slow_first, replace(detector.runtime, lanes=(None, None))
    rig = Rig(detector, size=1, deadline_s=0)
    rig.submit("a", "first", replaceable=False)
    rig.submit("a", "second", picture=WIDE + 9)
    assert rig.finish(2)[0] == "first second"
