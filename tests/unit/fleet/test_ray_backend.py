"""What can be checked of the Ray back end without Ray."""

import queue

import pytest

from plumewatch.cluster.backend import RayBackend
from plumewatch.cluster.driver import slots_of
from plumewatch.cluster.settings import ClusterSettings, check_address
from plumewatch.errors import InputError
from plumewatch.fleet.backend import LeaderTerm
from plumewatch.vision.detector import ModelFile
from plumewatch.worker.messages import WorkerConfig
from tests.support.hooks import hanging_driver
from tests.support.network import PATIENCE_S
from tests.support.service import run


def slots(most=None, **resources):
    node = {"NodeID": "0" * 56, "NodeName": "n", "Labels": {}, "Resources": resources}
    return list(slots_of(node, ClusterSettings("x:1", worker_cameras=most)))


def test_a_node_has_a_worker_for_each_gpu_or_share_of_cores():
    def shares(**resources):
        return [(slot.cores, slot.gpus) for slot in slots(**resources)]

    assert shares() == []
    assert shares(CPU=2.0) == [(2, 0)]
    assert shares(CPU=10.0) == [(4, 0), (3, 0), (3, 0)]
    assert shares(CPU=16.0, GPU=2.0) == [(8, 1), (8, 1)]


def test_a_workers_cameras_are_limited_by_its_memory_and_by_the_option():
    assert [slots(most, CPU=1, memory=2e9)[0].most_cameras for most in (None, 3)] == [40, 3]


def test_a_driver_that_hangs_is_given_up():
    config, states = WorkerConfig(ModelFile("m", b"")), queue.Queue()
    backend = RayBackend(ClusterSettings("x:1"), config, LeaderTerm(0, 1), hanging_driver, 0.1)
    backend.start(states.put)
    try:
        state = states.get(timeout=PATIENCE_S)
        assert "hangs" in state.problem and state.is_lost
    finally:
        backend.stop()


def test_an_address_is_a_host_and_a_port(tmp_path):
    done = run("serve", "--ray", "ray://127.0.0.1:1", "--data-dir", tmp_path)
    assert (done.returncode, "host and port" in done.stderr) == (1, True)


def test_a_cluster_off_loopback_needs_its_token(monkeypatch):
    monkeypatch.setenv("RAY_AUTH_MODE", "disabled")
    check_address("127.0.0.1:6379")
    with pytest.raises(InputError, match="RAY_AUTH_MODE=token"):
        check_address("192.0.2.1:6379")
