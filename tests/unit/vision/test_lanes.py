"""The GPU's way of running a batch, as far as the CPU's provider can go."""

import ctypes
import threading
from functools import partial

import numpy as np
import pytest

from plumewatch.assets import SHIPPED_MODEL
from plumewatch.vision.devices import cpu_session, free_sides, open_session
from plumewatch.vision.graphs import Graph
from plumewatch.vision.lanes import BoundLane, DeviceMemory
from plumewatch.vision.letterbox import canvas_shapes
from plumewatch.vision.pictures import resize

MODEL = SHIPPED_MODEL.read_bytes()
HOST = DeviceMemory(
    "cpu",
    lambda: None,
    partial(np.empty, dtype=np.uint8),
    lambda address, array: ctypes.memmove(address, array.ctypes.data, array.nbytes),
    lambda address, array: ctypes.memmove(array.ctypes.data, address, array.nbytes),
)


class Spy:
    """A session that notes each bound run, and can answer with old memory."""

    def __init__(self, session, stale_after=None):
        self._session, self._stale_after, self.threads = session, stale_after, []

    def __getattr__(self, name):
        return getattr(self._session, name)

    def run_with_iobinding(self, binding):
        self.threads.append(threading.get_ident())
        if self._stale_after is None or len(self.threads) <= self._stale_after:
            self._session.run_with_iobinding(binding)


@pytest.fixture
def graph(detector):
    return Graph(detector.info, canvas_shapes(160))


@pytest.fixture
def lane(graph):
    session = Spy(cpu_session(MODEL))
    return session, BoundLane(lambda _: session, graph, (1, 4), HOST)


def canvases(picture, shape, count):
    return [np.roll(resize(picture, *shape), 9 * n, 1) for n in range(count)]


def test_bound_and_padded_batches_give_what_plain_ones_give(lane, graph, fire_picture):
    session, bound = lane
    assert len(session.threads) >= 2 * len(graph.shapes)
    batches = [canvases(fire_picture, s, n) for s in graph.shapes for n in (3, 1, 4, 2)]
    # All of them first, so that a result which a later batch overwrites is noticed.
    for batch, got in zip(batches, [bound.run(batch) for batch in batches], strict=True):
        wanted = graph.run(cpu_session(MODEL), np.stack(batch))
        np.testing.assert_allclose(got[:, :5], wanted[:, :5], atol=1e-3)
    assert len(set(session.threads)) == 1


@pytest.mark.parametrize(("stale_after", "is_used"), [(None, True), (1, False)])
def test_a_captured_session_is_used_only_if_its_results_are_right(
    lane, graph, fire_picture, stale_after, is_used
):
    (plain, bound), made = lane, []

    def fixed(dimensions):
        session = open_session(MODEL, ["CPUExecutionProvider"], 1, free_sides(plain, dimensions))
        made.append((session.get_inputs()[0].shape, Spy(session, stale_after)))
        return made[0][1]

    batch = canvases(fire_picture, graph.wide_shape, 4)
    wanted = bound.run(batch)
    assert bound.capture(graph.wide_shape, fixed) == is_used
    (shape, spy), runs = made[0], len(made[0][1].threads)
    np.testing.assert_allclose(bound.run(batch)[:, :5], wanted[:, :5], atol=1e-3)
    assert (shape, len(spy.threads)) == ([4, *graph.wide_shape, 3], runs + is_used)
