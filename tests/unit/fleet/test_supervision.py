"""Finding a worker that fails and replacing it, on the simulated clock."""

import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plumewatch.clock import SimulatedClock
from plumewatch.errors import UnavailableError
from plumewatch.fleet.events import EventQueue, WorkerMeasured
from plumewatch.fleet.nodes import describe_nodes
from plumewatch.worker.interface import WorkerCalls
from plumewatch.worker.messages import AlertReport, Statistics
from tests.unit.fleet.played import played_fleet
from tests.unit.fleet.rig import Rig, machine, node
from tests.unit.hub.played import Site, fire


def test_a_healthy_worker_is_asked_for_statistics_every_second():
    rig = machine()
    rig.advance(10.5)
    assert sum(isinstance(event, WorkerMeasured) for event in rig.events) == 10
    assert (rig.losses(), rig.fleet.problem()) == ([], None)


@pytest.mark.parametrize(
    ("failure", "statistics", "found_s", "message", "culprit"),
    [
        ("ends", Statistics(), 1, "the worker ended", None),
        ("hangs", Statistics(), 7, "the worker did not answer for 6 s", None),
        (None, Statistics(batch_running_s=7), 1, "the device did not finish a batch in 6 s", None),
        (None, Statistics(stuck_camera="c"), 1, "a decoder is stuck", "c"),
    ],
)
def test_a_worker_that_fails_is_replaced(failure, statistics, found_s, message, culprit):
    rig = machine()
    rig.add("c")
    rig.backend.failures["0"], rig.backend.statistics = failure, statistics
    rig.advance(found_s - 0.25)
    assert rig.losses() == []
    rig.advance(1)
    assert [(loss.fault, loss.culprit) for loss in rig.losses()] == [(message, culprit)]
    assert (rig.backend.launches, rig.backend.watchers("c")) == (["0", "0"], {"0"})


def test_time_in_which_the_hub_was_frozen_is_not_held_against_a_worker():
    rig = machine()
    rig.backend.failures["0"] = "hangs"
    rig.advance(1.5)
    rig.clock.advance(60)
    rig.advance(1)
    assert rig.losses() == []


def test_starts_that_fail_are_tried_ever_more_slowly_and_never_given_up():
    rig, delays_s = machine(), []
    rig.lose("0")
    for _ in range(8):
        began_at = rig.clock.monotonic()
        rig.lose("0")
        delays_s.append(int(rig.clock.monotonic() - began_at))
    assert delays_s == [0, 2, 4, 6, 8, 10, 10, 10]
    assert rig.fleet.problem() == "a new worker failed to start: no device"
    with pytest.raises(UnavailableError, match="being restarted"):
        rig.fleet.call_any(None, WorkerCalls.detect, b"", None).result(0)
    rig.backend.failures["0"] = "starts slowly"
    rig.advance(71)
    assert rig.fleet.problem().endswith("the worker was not ready in 60 s")
    rig.backend.failures.clear()
    rig.advance(11)
    assert rig.fleet.problem() is None


@pytest.mark.parametrize(
    ("failure", "error"), [("cannot start", "^no device$"), ("starts slowly", "stopped before")]
)
def test_one_machines_first_worker_must_start(failure, error):
    (fleet, backend), interrupted = played_fleet(EventQueue(), SimulatedClock()), threading.Event()
    backend.failures["0"] = failure
    if failure == "starts slowly":
        interrupted.set()
    with pytest.raises(UnavailableError, match=error):
        fleet.start(interrupted)


def test_one_machine_refuses_no_camera_ignores_labels_and_shows_no_node():
    rig, cameras = machine(2), [str(number) for number in range(400)]
    rig.add(*cameras, node_label="site=north")
    rig.advance(10)
    assert sum(rig.backend.watchers(camera) == {"0"} for camera in cameras) == 200
    assert all(map(rig.placement.is_ready, cameras))
    assert (rig.fleet.node_of("0"), describe_nodes(rig.placement)) == (None, [])


def test_on_one_machine_cameras_leave_only_a_worker_that_stays_down_and_then_return():
    rig = machine(2)
    rig.add("a", "b")
    rig.lose("0")
    rig.advance(9)
    assert (rig.backend.watchers("a"), rig.placement.left_over()) == (set(), {})
    rig.advance(2)
    assert rig.backend.watchers("a") == rig.backend.watchers("b") == {"1"}
    rig.backend.failures.clear()
    rig.advance(10)
    assert (rig.backend.watchers("a"), rig.backend.watchers("b")) == ({"0"}, {"1"})


def test_a_new_worker_gets_no_camera_until_the_hub_has_reached_the_old_ones_loss():
    rig = machine()
    rig.add("c")
    rig.backend.failures["0"] = "ends"
    rig.advance(2, record=False)
    assert (rig.fleet.problem(), rig.fleet.place_waiting()) == (None, [])
    rig.record()
    assert rig.backend.watchers("c") == {"0"}


def test_a_lost_workers_last_alert_is_known_to_the_next_and_its_culprit_is_isolated(tmp_path):
    def crash():
        site.worker.failures["0"] = "ends"
        for _ in range(5):
            site.clock.advance(1)
            site.hub.fleet.step()
        site.step()

    with Site(tmp_path) as site:
        camera = site.worker.culprit = site.add()
        site.worker.emit(AlertReport(camera, site.lease(camera), fire(), None, 0, 0))
        crash()
        (view,) = site.worker.assignments[camera].views
        assert [alert.alert_id for alert in view.alerts] == ["a" * 32]
        assert len(site.events("service.fault", reason="worker")) == 1
        assert site.events("service.recovered") == []
        site.report_health(camera)
        assert site.events("service.recovered", reason="worker")
        crash()
        crash()
        assert site.worker.watchers(camera) == set()
        assert site.events("camera.fault", reason="crashes_decoder")


@settings(max_examples=30, deadline=None, derandomize=True)
@given(
    st.booleans(),
    st.lists(
        st.tuples(
            st.sampled_from("012"),
            st.sampled_from(["ends", "hangs", "cannot start"]),
            st.integers(1, 12),
        ),
        max_size=6,
    ),
)
def test_no_camera_is_watched_twice_and_all_are_once_the_failures_end(is_cluster, failures):
    rig = Rig(*map(node, "012")) if is_cluster else machine(3)
    rig.add(*"abcde")
    for slot_id, failure, wait_s in failures:
        rig.backend.failures[slot_id] = failure
        for _ in range(wait_s):
            rig.advance(1)
            assert all(len(rig.backend.watchers(camera)) <= 1 for camera in "abcde")
    for slot_id in rig.backend.failures:
        rig.backend.failures[slot_id] = "ends"
    rig.advance(140)
    assert [len(rig.backend.watchers(camera)) for camera in "abcde"] == [1] * 5
    assert rig.fleet.worker_problem() is None
