"""Leases and moves, on a fleet whose Ray is a list of calls."""

import queue
import time
from concurrent.futures import Future
from unittest.mock import Mock

import pytest

from plumewatch.cameras.address import Address
from plumewatch.cameras.faults import Fault, Reason
from plumewatch.cameras.source import Source
from plumewatch.cluster import connection
from plumewatch.cluster.fleet import RayFleet
from plumewatch.cluster.messages import Joined, Lost, Order, RayState, Ready, Seat
from plumewatch.cluster.settings import ClusterSettings
from plumewatch.fleet import moves
from plumewatch.fleet.backend import LeaderTerm
from plumewatch.fleet.leases import Leases
from plumewatch.judgement.baselines import Baseline
from plumewatch.judgement.episodes import Change, Finding
from plumewatch.judgement.subjects import Subject
from plumewatch.vision.detector import ModelFile
from plumewatch.vision.devices import Device
from plumewatch.worker.messages import AlertReport, Assignment, Engine, HealthReport, WorkerConfig
from tests.support.hooks import hanging_driver
from tests.support.network import PATIENCE_S
from tests.support.service import run

OLD, NEW = 1, 2


def describe(lease):
    return Assignment("c", lease, {"main": Source(Address("rtsp://127.0.0.1/a"))})


def alarm(lease):
    subject = Subject(0.5, (0, 0, 1, 1), ())
    return AlertReport(
        "c", lease, Finding(Change.OPENED, str(lease), subject, Baseline.of(subject)), None, 0, 0
    )


class Drain:
    """A camera that has begun to move from the node `old` to the node `new`."""

    def __init__(self):
        self.watchers, config = set(), WorkerConfig(ModelFile("m", b""))
        self.hub = Mock()
        self.fleet = RayFleet(
            ClusterSettings("x:1"), config, self.hub, LeaderTerm(0, 1), self.connect
        )
        self.leases = Leases(self.fleet)
        for name in ("old", "new"):
            self.hear(Joined(Seat(name, name, frozenset(), 1, 0, 1e10)))
            self.hear(Ready(name, Engine(Device.CPU, "")))
        self.leases.assign(describe)
        self.leases.online.add("c")
        self.fleet.set_drains({"old"})
        assert self.fleet.plan_moves({"c"}) == ["c"]
        self.leases.move(describe)
        assert self.watchers == {"old", "new"}

    def connect(self, _, on_message, __):
        self.hear = on_message
        return self

    def call(self, seat_id, method, *_):
        (self.watchers.add if method == "set_camera" else self.watchers.discard)(seat_id)
        return Future()


def test_the_old_worker_lets_go_only_when_the_new_one_has_seen_for_a_while(monkeypatch):
    site = Drain()
    assert not site.leases.counts(HealthReport("c", NEW, None))
    site.leases.moves.tick()
    assert (site.watchers, site.fleet.node_of("c")) == ({"old", "new"}, "old")
    monkeypatch.setattr(moves, "OVERLAP_S", 0)
    site.leases.moves.tick()
    assert (site.watchers, site.fleet.node_of("c")) == ({"new"}, "new")
    assert site.leases.take_unheard() == [HealthReport("c", NEW, None)]
    assert [site.leases.counts(alarm(lease)) for lease in (OLD, NEW)] == [False, True]


@pytest.mark.parametrize(("first", "second", "keeper"), [(OLD, NEW, "old"), (NEW, OLD, "new")])
def test_a_fire_that_both_see_alerts_once_whoever_is_first(first, second, keeper):
    site = Drain()
    assert [site.leases.counts(alarm(lease)) for lease in (first, second)] == [True, False]
    assert site.watchers == {keeper}


def test_a_camera_that_the_new_node_cannot_reach_stays_and_the_drain_says_so():
    site = Drain()
    assert not site.leases.counts(HealthReport("c", NEW, Fault(Reason.UNREACHABLE, "no route")))
    assert (site.watchers, site.fleet.plan_moves({"c"})) == ({"old"}, [])
    node = site.fleet.nodes()[1]
    assert (node.state, node.problem) == (
        "draining",
        "a camera cannot leave: on another node, no route",
    )


def test_a_node_that_is_drained_takes_none_of_the_cameras_on_their_way_to_it():
    site = Drain()
    site.fleet.set_drains({"new"})
    assert (site.watchers, site.leases.counts(alarm(NEW))) == ({"old"}, False)


def test_nodes_that_keep_joining_hold_up_no_camera_for_long(monkeypatch):
    site, now = Drain(), time.monotonic()
    site.hear(Lost("old", "gone"))
    assert site.leases.unseen() == {"c"}
    for waited_s, placed in ((1, ()), (7, ["c"])):
        monkeypatch.setattr(time, "monotonic", lambda later=now + waited_s: later)
        site.hear(Joined(Seat(str(waited_s), "more", frozenset(), 1, 0, 1e10)))
        assert site.fleet.strand() == placed


def test_a_broken_node_hides_neither_the_next_loss_nor_that_none_is_left():
    site = Drain()
    site.fleet.set_drains(())
    site.hear(RayState(None))
    for name in ("new", "new", "old"):
        site.hear(Lost(name, "gone"))
    assert [call.kwargs["anew"] for call in site.hub.on_worker_lost.mock_calls] == [
        True,
        False,
        True,
    ]
    assert "no node" in site.fleet.problem()


def test_a_driver_that_hangs_is_given_up(monkeypatch):
    monkeypatch.setattr(connection, "SILENT_AFTER_S", 0.5)
    order, problems = Order(ClusterSettings("x:1"), None, None), queue.Queue()
    ray = connection.RayConnection(order, print, problems.put, hanging_driver)
    ray.start()
    try:
        assert "hangs" in problems.get(timeout=PATIENCE_S)
    finally:
        ray.stop()


def test_a_worker_that_is_lost_in_mid_move_is_never_believed_again():
    site = Drain()
    site.hear(Lost("new", "gone"))
    assert [site.leases.counts(alarm(lease)) for lease in (NEW, OLD)] == [False, True]

    site = Drain()
    site.hear(Lost("old", "gone"))
    assert site.fleet.strand() == ["c"]
    site.leases.assign(describe)
    assert site.fleet.node_of("c") == "new"
    assert [site.leases.counts(alarm(lease)) for lease in (OLD, NEW, 3)] == [False, False, True]


@pytest.mark.parametrize(
    ("address", "words"),
    [("192.0.2.1:6379", "RAY_AUTH_MODE=token"), ("ray://a:1", "host and port")],
)
def test_a_cluster_off_loopback_needs_its_token(tmp_path, address, words):
    done = run("serve", "--ray", address, "--data-dir", tmp_path, RAY_AUTH_MODE="disabled")
    assert (done.returncode, words in done.stderr) == (1, True)
