"""Leases and moves in a cluster, on the simulated clock."""

import pytest

from plumewatch.cameras.faults import Fault, Reason
from plumewatch.fleet.backend import ClusterState, SlotJoined, SlotLeft, Superseded
from plumewatch.fleet.nodes import describe_nodes
from plumewatch.judgement.policy import Policy
from plumewatch.worker.interface import WorkerCalls
from plumewatch.worker.messages import AlertReport, HealthReport
from tests.unit.fleet.rig import Rig, describe, node
from tests.unit.hub.played import fire

OLD, NEW = 1, 2


def alarm(lease):
    return AlertReport("c", lease, fire(str(lease)), None, 0, 0)


@pytest.fixture
def rig():
    """A camera that has begun to move from the node `old` to the node `new`."""
    rig = Rig(node("old"), node("new"))
    rig.add("c")
    rig.leases.online.add("c")
    rig.placement.set_drains(frozenset({"old"}))
    assert rig.placement.plan_moves({"c"}) == ["c"]
    rig.leases.move(describe("c"))
    assert rig.backend.watchers("c") == {"old", "new"}
    return rig


def test_the_old_worker_lets_go_only_when_the_new_one_has_seen_for_a_while(rig):
    assert not rig.leases.counts(HealthReport("c", NEW, None))
    rig.clock.advance(10)
    rig.leases.tick()
    assert (rig.backend.watchers("c"), rig.fleet.node_of("c")) == ({"old", "new"}, "old")
    rig.clock.advance(1)
    rig.leases.tick()
    assert (rig.backend.watchers("c"), rig.fleet.node_of("c")) == ({"new"}, "new")
    assert rig.leases.take_deferred() == [HealthReport("c", NEW, None)]
    assert [rig.leases.counts(alarm(lease)) for lease in (OLD, NEW)] == [False, True]


def test_both_workers_get_a_change_and_only_the_old_one_is_asked_for_a_picture(rig):
    rig.fleet.call(WorkerCalls.set_policy, "c", Policy())
    rig.fleet.call(WorkerCalls.snapshot, "c", None, False)
    assert [call[1] for call in rig.backend.calls] == ["set_policy", "set_policy", "snapshot"]


@pytest.mark.parametrize(("first", "second", "keeper"), [(OLD, NEW, "old"), (NEW, OLD, "new")])
def test_a_fire_that_both_see_alerts_once_whoever_is_first(rig, first, second, keeper):
    assert [rig.leases.counts(alarm(lease)) for lease in (first, second)] == [True, False]
    assert rig.backend.watchers("c") == {keeper}


def test_a_camera_that_the_new_node_cannot_reach_stays_for_five_minutes_and_the_drain_says_so(rig):
    assert not rig.leases.counts(HealthReport("c", NEW, Fault(Reason.UNREACHABLE, "no route")))
    rig.clock.advance(299)
    assert (rig.backend.watchers("c"), rig.placement.plan_moves({"c"})) == ({"old"}, [])
    old = describe_nodes(rig.placement)[1]
    assert old.state == "draining"
    assert old.problem == "a camera cannot leave: on another node, no route"
    rig.clock.advance(1)
    assert rig.placement.plan_moves({"c"}) == ["c"]


def test_a_blind_camera_leaves_a_drained_node_at_once():
    rig = Rig(node("old"), node("new"))
    rig.add("c")
    rig.placement.set_drains(frozenset({"old"}))
    assert rig.placement.plan_moves(()) == ["c"]
    rig.leases.move(describe("c"))
    assert (rig.backend.watchers("c"), rig.leases.lease_of("c")) == ({"new"}, NEW)


def test_a_node_that_is_drained_takes_none_of_the_cameras_on_their_way_to_it(rig):
    rig.placement.set_drains(frozenset({"new"}))
    assert (rig.backend.watchers("c"), rig.leases.counts(alarm(NEW))) == ({"old"}, False)


def test_a_new_worker_that_is_lost_in_mid_move_is_never_believed(rig):
    rig.lose("new")
    assert [rig.leases.counts(alarm(lease)) for lease in (NEW, OLD)] == [False, True]


def test_when_the_old_worker_is_lost_in_mid_move_the_camera_starts_anew(rig):
    rig.lose("old")
    assert rig.fleet.node_of("c") == "new"
    assert [rig.leases.counts(alarm(lease)) for lease in (OLD, NEW, 3)] == [False, False, True]


def test_nodes_that_keep_joining_hold_up_no_camera_for_long(rig):
    def join(name):
        rig.backend.failures[name] = "starts slowly"
        rig.backend.emit(SlotJoined(node(name)))

    rig.backend.emit(SlotLeft("old"))
    for number in range(6):
        join(str(number))
        rig.advance(1)
        assert rig.fleet.node_of("c") is None
    rig.advance(1)
    assert rig.fleet.node_of("c") == "new"


def test_a_broken_node_hides_neither_the_next_loss_nor_that_none_is_left():
    rig = Rig(node("east"), node("west"))
    for name in ("east", "east", "west"):
        assert rig.fleet.problem() is None
        rig.lose(name)
    assert [loss.is_new_fault for loss in rig.losses()] == [True, False, True]
    assert rig.losses()[2].fault.startswith("node west: ")
    assert "no node" in rig.fleet.problem()


def test_a_camera_that_fits_nowhere_is_left_over_once_and_placed_when_there_is_room():
    rig = Rig(node("small", most_cameras=1))
    rig.add("a", "b")
    rig.advance(7)
    assert rig.placement.left_over() == {}
    rig.advance(2)
    assert rig.placement.left_over() == {"b": Fault(Reason.NO_WORKER, "every node is full")}
    assert rig.placement.left_over() == {}
    rig.backend.emit(SlotJoined(node("more")))
    rig.advance(1)
    assert rig.fleet.node_of("b") == "more"


def test_without_ray_no_camera_has_a_worker_and_a_later_hub_ends_this_one(rig):
    rig.backend.emit(ClusterState("it is gone", is_lost=True))
    assert (rig.fleet.cluster_problem(), rig.leases.unseen()) == ("it is gone", {"c"})
    rig.backend.emit(Superseded())
    assert rig.queue.leadership_lost.is_set()
