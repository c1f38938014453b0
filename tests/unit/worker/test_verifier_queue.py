"""Whatever the verifier does, a camera has its answer or None in time."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pytest

from plumewatch.clock import SimulatedClock
from plumewatch.vision.opinions import Opinion
from plumewatch.vision.verifier import CROP_PX
from plumewatch.worker.stats import StatsCollector
from plumewatch.worker.verifier_budget import Budget
from plumewatch.worker.verifier_queue import Limits, VerifierQueue
from tests.support.network import PATIENCE_S, eventually

PATIENT = Limits(PATIENCE_S, share=1, burst_s=1000, first_pause_s=0.02, longest_pause_s=0.05)


class Stub:
    """Its logit is a crop's first value. `before` runs at the start of each batch."""

    def __init__(self):
        self.batches, self.before = [], lambda crops: None

    def judge(self, crops):
        self.batches.append(len(crops))
        self.before(crops)
        return [Opinion(float(crop[0, 0, 0]), 0.0, np.ones(1)) for crop in crops]


def crops(*values):
    return [np.full((CROP_PX, CROP_PX, 3), value, np.uint8) for value in values]


def fail(_):
    raise RuntimeError("out of\nmemory")


def problem_after(queue, clock, duration_s, each_second=lambda: None):
    """The queue's problem, when it has been asked for once a second for this long."""
    for _ in range(duration_s):
        each_second()
        queue.problem()
        clock.advance(1)
    return queue.problem()


@pytest.fixture
def clock():
    return SimulatedClock()


@pytest.fixture
def start():
    with ExitStack() as stack:

        def start(limits, clock=None):
            stub, stats = Stub(), StatsCollector()
            queue = VerifierQueue(stub, stats, limits, on_gpu=True, clock=clock)
            queue.start()
            stack.callback(queue.stop)
            return stub, queue, stats

        yield start


def test_cameras_share_a_batch_and_each_gets_its_own_opinions(start):
    (stub, queue, stats), release = start(PATIENT), threading.Event()
    stub.before = lambda _: release.wait()
    with ThreadPoolExecutor(4) as pool:
        first = pool.submit(queue.judge, "first", crops(9))
        eventually(lambda: stub.batches)
        calls = [pool.submit(queue.judge, f"c{n}", crops(n, 10 + n)) for n in range(3)]
        eventually(lambda: len(queue._waiting) == 3)
        release.set()
    assert [o.logit for o in first.result()] == [9]
    assert [[o.logit for o in call.result()] for call in calls] == [[0, 10], [1, 11], [2, 12]]
    statistics = stats.collect()
    assert stub.batches == [1, 6]
    assert (statistics.verifier_calls, statistics.verifier_crops) == ({"answered": 4}, 7)
    assert len(statistics.stage_times_s["verify"]) == 2


def test_a_hung_verifier_is_waited_for_once_and_is_used_again_when_it_wakes(start, clock):
    stub, queue, stats = start(replace(PATIENT, deadline_s=0.3), clock)
    release = threading.Event()
    stub.before = lambda _: release.wait()
    assert [queue.judge(f"c{n}", crops(1)) for n in range(20)] == [None] * 20
    assert queue.judge_upload(crops(1)) is None
    calls = stats.collect().verifier_calls
    # A busy machine may take a second call's time to start the first batch.
    assert calls.keys() == {"late", "unavailable"} and calls["late"] <= 2
    assert problem_after(queue, clock, 10) == "it gives no answer in 0.3 s"
    release.set()
    eventually(lambda: queue.judge("c", crops(1)))
    assert problem_after(queue, clock, 6) is None


def test_a_slow_verifier_is_tried_on_blank_crops_and_not_by_cameras(start, clock):
    stub, queue, stats = start(PATIENT, clock)
    stub.before = lambda _: clock.advance(PATIENT.deadline_s + 1)
    eventually(lambda: queue.judge("c", crops(1)) or stub.batches)
    eventually(lambda: queue.judge("c", crops(1)) is None and len(stub.batches) >= 2)
    stats.collect()
    eventually(lambda: queue.judge("c", crops(1)) is None and len(stub.batches) >= 5)
    assert stats.collect().verifier_calls.keys() == {"unavailable"}


def test_a_failure_is_a_problem_only_once_it_lasts_and_clears_by_itself(start, clock):
    stub, queue, stats = start(PATIENT, clock)
    stub.before = fail
    assert queue.judge("c", crops(1)) is None
    assert stats.collect().verifier_calls == {"failed": 1}
    assert problem_after(queue, clock, 9) is None
    assert problem_after(queue, clock, 1) == "it fails (out of memory)"
    stub.before = lambda _: None
    assert eventually(lambda: queue.judge("c", crops(7)))[0].logit == 7
    assert problem_after(queue, clock, 5)
    assert problem_after(queue, clock, 1) is None


def test_one_that_fails_on_real_crops_alone_is_a_problem_too(start):
    stub, queue, _ = start(replace(PATIENT, lasting_s=0.2))
    stub.before = lambda batch: batch[0].any() and fail(batch)
    eventually(lambda: queue.judge("c", crops(1)) is None and queue.problem())


def test_calls_beyond_the_budget_never_reach_the_verifier(start, clock):
    stub, queue, stats = start(replace(PATIENT, share=0.0, burst_s=1), clock)
    stub.before = lambda _: clock.advance(2)
    assert queue.judge("first", crops(1))
    assert [queue.judge(f"c{n}", crops(1)) for n in range(40)] == [None] * 40
    assert stub.batches == [1]
    assert stats.collect().verifier_calls == {"answered": 1, "over_budget": 40}
    assert "time" in problem_after(queue, clock, 11, lambda: queue.judge("c", crops(1)))


def test_an_upload_waits_for_the_budget_to_fill(start):
    stub, queue, _ = start(replace(PATIENT, share=0.5, burst_s=0.05))
    stub.before = lambda _: time.sleep(0.05)
    assert [queue.judge_upload(crops(n))[0].logit for n in range(3)] == [0, 1, 2]


def play(budget, cameras, from_s, until_s):
    """Each camera asks about a crop of 30 ms four times a second. Gives who was served."""
    served = []
    for tick in range(4 * from_s, 4 * until_s):
        for camera in cameras:
            if budget.admit_camera(camera, tick / 4):
                budget.spend(0.03, tick / 4)
                served.append(camera)
    return served


def test_the_budget_covers_a_few_fires_and_holds_forty_cameras_to_its_share():
    limits = Limits.for_cores(2)
    assert len(play(Budget(limits.share, limits.burst_s, 0), "abcd", 0, 600)) == 4 * 4 * 600
    served = play(Budget(limits.share, limits.burst_s, 0), [f"c{n}" for n in range(40)], 0, 60)
    assert 0.03 * len(served) <= 60 * limits.share + limits.burst_s + 0.03


def test_restless_cameras_and_uploads_leave_time_for_a_new_candidate():
    budget = Budget(0.25, 4, 0)
    play(budget, "abcdefgh", 0, 60)
    assert not budget.admit_upload(60)
    assert play(budget, "abcdefghz", 60, 61).count("z") >= 1


def test_a_long_hang_is_not_owed_for_long():
    budget = Budget(0.25, 4, 0)
    budget.spend(3600, 3600)
    assert (budget.admit_camera("c", 3601), budget.admit_camera("c", 3617)) == (False, True)
