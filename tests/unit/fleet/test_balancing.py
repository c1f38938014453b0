from hypothesis import given
from hypothesis import strategies as st

from plumewatch.fleet.backend import WorkerSlot
from plumewatch.fleet.balancing import FILL, CameraLoad, WorkerState, place, plan_moves


def worker(cores, most_cameras, label=None):
    slot = WorkerSlot("", cores, 0, "node", frozenset(filter(None, [label])), most_cameras)
    return WorkerState(slot, is_ready=True)


labels = st.sampled_from([None, None, "site=a", "site=b"])
some_workers = st.lists(
    st.builds(
        worker,
        st.integers(1, 4),
        st.integers(1, 30),
        labels,
    ),
    min_size=1,
    max_size=5,
)
some_cameras = st.lists(st.tuples(labels, st.floats(0.01, 0.6)), max_size=40).map(
    lambda pairs: [CameraLoad(str(n), *pair) for n, pair in enumerate(pairs)]
)


def check(workers):
    for own in workers:
        assert abs(own.load - sum(item.cost for item in own.cameras)) < 1e-9
        assert len(own.cameras) <= own.slot.most_cameras
        assert len(own.cameras) == 1 or own.load <= FILL * own.slot.cores + 1e-9
        assert all(own.suits(item.label) for item in own.cameras)


def come_to_rest(workers, cameras):
    """Gives the number of moves."""
    moves = 0
    for _ in range(100):
        list(place([item for item in cameras if not item.home], workers))
        waiting = [item for item in cameras if not item.home]
        moving = list(plan_moves(workers, waiting, lambda *_: True))
        check(workers)
        if not moving:
            return moves
        for item in moving:
            item.settle(item.target)
        moves += len(moving)
    raise AssertionError("the cameras never stop moving")


@given(some_workers, some_cameras)
def test_no_worker_is_overfilled_and_no_camera_waits_beside_room(workers, cameras):
    come_to_rest(workers, cameras)
    for item in cameras:
        assert item.home or not any(w.suits(item.label) and w.has_room(item.cost) for w in workers)


@given(some_workers, some_cameras)
def test_a_drained_worker_keeps_only_what_no_other_can_take(workers, cameras):
    come_to_rest(workers, cameras)
    placed, (drained, *others) = {item for item in cameras if item.home}, workers
    drained.is_drained = True
    come_to_rest(workers, cameras)
    assert all(item.home for item in placed)
    for item in drained.cameras:
        assert not any(w.suits(item.label) and w.has_room(item.cost) for w in others)


def test_a_new_worker_takes_its_share_by_measured_cost_in_few_moves():
    old, new = worker(2, 99), worker(2, 99)
    cameras = [CameraLoad(f"{n:02}", None) for n in range(21)]
    come_to_rest([old], cameras)
    for _ in range(1000):
        for item in cameras:
            item.learn(0.6 if item is cameras[0] else 0.03)
    assert come_to_rest([old, new], cameras) == 1
    assert new.cameras == {cameras[0]}


def test_an_untied_camera_makes_way_for_a_tied_one():
    north, other = worker(4, 2, "site=north"), worker(4, 2)
    cameras = [CameraLoad("a", None), CameraLoad("b", None), CameraLoad("tied", "site=north")]
    come_to_rest([north], cameras[:2])
    come_to_rest([north, other], cameras)
    assert cameras[2].home is north and all(item.home for item in cameras)
