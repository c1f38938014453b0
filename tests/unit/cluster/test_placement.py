from hypothesis import given
from hypothesis import strategies as st

from plumewatch.cluster.driver import seats_of
from plumewatch.fleet.placement import FILL, Bin, Item, place, plan_moves

labels = st.sampled_from([None, None, "site=a", "site=b"])
bins = st.lists(
    st.builds(
        lambda cores, most, label: Bin(cores, most, frozenset(filter(None, [label])), True),
        st.integers(1, 4),
        st.integers(1, 30),
        labels,
    ),
    min_size=1,
    max_size=5,
)
items = st.lists(st.tuples(labels, st.floats(0.01, 0.6)), max_size=40).map(
    lambda pairs: [Item(str(n), *pair) for n, pair in enumerate(pairs)]
)


def check(workers):
    for own in workers:
        assert abs(own.load - sum(item.cost for item in own.cameras)) < 1e-9
        assert len(own.cameras) <= own.most_cameras
        assert len(own.cameras) == 1 or own.load <= FILL * own.cores + 1e-9
        assert all(own.suits(item.label) for item in own.cameras)


def come_to_rest(workers, cameras, drained=()):
    """Gives the number of moves."""
    moves = 0
    for _ in range(100):
        list(place([item for item in cameras if not item.home], workers))
        waiting, flags = [i for i in cameras if not i.home], {w: w in drained for w in workers}
        moving = list(plan_moves(flags, waiting, lambda *_: True))
        check(workers)
        if not moving:
            return moves
        for item in moving:
            item.settle(item.target)
        moves += len(moving)
    raise AssertionError("the cameras never stop moving")


@given(bins, items)
def test_no_worker_is_overfilled_and_no_camera_waits_beside_room(workers, cameras):
    come_to_rest(workers, cameras)
    for item in cameras:
        assert item.home or not any(w.suits(item.label) and w.has_room(item) for w in workers)


@given(bins, items)
def test_a_drained_worker_keeps_only_what_no_other_can_take(workers, cameras):
    come_to_rest(workers, cameras)
    placed, (drained, *others) = {item for item in cameras if item.home}, workers
    drained.is_open = False
    come_to_rest(workers, cameras, [drained])
    assert all(item.home for item in placed)
    for item in drained.cameras:
        assert not any(w.suits(item.label) and w.has_room(item) for w in others)


def test_a_new_worker_takes_its_share_by_measured_cost_in_few_moves():
    old, new = Bin(2, 99, frozenset(), True), Bin(2, 99, frozenset(), True)
    cameras = [Item(f"{n:02}", None) for n in range(21)]
    come_to_rest([old], cameras)
    for _ in range(1000):
        for item in cameras:
            item.learn(0.6 if item is cameras[0] else 0.03)
    assert come_to_rest([old, new], cameras) == 1
    assert new.cameras == {cameras[0]}


def test_an_untied_camera_makes_way_for_a_tied_one():
    north, other = Bin(4, 2, frozenset({"site=north"}), True), Bin(4, 2, frozenset(), True)
    cameras = [Item("a", None), Item("b", None), Item("tied", "site=north")]
    come_to_rest([north], cameras[:2])
    come_to_rest([north, other], cameras)
    assert cameras[2].home is north and all(item.home for item in cameras)


def test_a_node_has_a_worker_for_each_gpu_or_share_of_cores():
    def shares(**resources):
        node = {"NodeID": "0" * 56, "NodeName": "n", "Labels": {}, "Resources": resources}
        return [(seat.cores, seat.gpus) for seat in seats_of(node, 4)]

    assert shares() == []
    assert shares(CPU=2.0) == [(2, 0)]
    assert shares(CPU=10.0) == [(4, 0), (3, 0), (3, 0)]
    assert shares(CPU=16.0, GPU=2.0) == [(8, 1), (8, 1)]
