"""Lanes, each of which runs one batch at a time. A device has several, so that batches overlap."""

import logging
import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from onnxruntime import OrtValue

from plumewatch.vision.boxes import Floats, Picture
from plumewatch.vision.graphs import Graph
from plumewatch.vision.letterbox import Shape

log = logging.getLogger(__name__)

# ONNX Runtime captures a CUDA graph only after some ordinary runs.
_WARM_UP_RUNS = 3
# Between two FP16 sessions whose kernels may differ.
_SCORE_SHARE = 0.1
_SCORE_FLOOR = 1e-4
_COMPARED_SCORES = 10


class Lane(Protocol):
    def run(self, canvases: Sequence[Picture]) -> Floats:
        """(B, K, 6) candidates for B canvases of one shape, up to the largest batch."""


@dataclass(frozen=True)
class PlainLane:
    """A lane on the CPU, where a new batch size needs no warm-up."""

    session: Any
    graph: Graph

    def run(self, canvases: Sequence[Picture]) -> Floats:
        padding = [canvases[0]] * ((self.graph.fixed_batch or 0) - len(canvases))
        return self.graph.run(self.session, np.stack([*canvases, *padding]))[: len(canvases)]


@dataclass(frozen=True)
class DeviceMemory:
    """The functions that copy to and from a device's memory."""

    place: str
    """ONNX Runtime's name for the device."""
    enter: Callable[[], None]
    """The function to call first on each thread that copies."""
    allocate: Callable[[int], NDArray[np.uint8]]
    """The function that gives bytes on the host, to upload from."""
    upload: Callable[[int, NDArray[Any]], None]
    download: Callable[[int, NDArray[Any]], None]


Opener = Callable[[tuple[int, ...]], Any]
"""A function that gives the session for an input of these dimensions."""


class _Slot:
    """One batch size and shape, with its input and output at fixed addresses on the device."""

    def __init__(self, session: Any, staged: Picture, result: Floats, memory: DeviceMemory) -> None:
        self.staged, self.result = staged, result
        self._session, self._memory, self._binding = session, memory, session.io_binding()
        self._input, self._output = (
            OrtValue.ortvalue_from_shape_and_type(like.shape, like.dtype.type, memory.place)
            for like in (staged, result)
        )
        self._binding.bind_ortvalue_input(session.get_inputs()[0].name, self._input)
        self._binding.bind_ortvalue_output(session.get_outputs()[0].name, self._output)
        for _ in range(_WARM_UP_RUNS):
            self.run()

    def run(self) -> Floats:
        output = np.empty_like(self.result)
        self._memory.upload(self._input.data_ptr(), self.staged)
        # It returns once the device has finished.
        self._session.run_with_iobinding(self._binding)
        self._memory.download(self._output.data_ptr(), output)
        return output


class BoundLane:
    """A lane on a GPU, which stalls on each new size: batches are padded to a few warmed ones.

    All of it runs on one thread, since ONNX Runtime keeps a CUDA graph for the thread that made it.
    """

    def __init__(
        self, opener: Opener, graph: Graph, sizes: Sequence[int], memory: DeviceMemory
    ) -> None:
        self._graph, self._sizes, self._memory = graph, sizes, memory
        self._thread = ThreadPoolExecutor(1, "lane")
        self._thread.submit(memory.enter).result()
        largest = graph.feed(graph.blank(sizes[-1], max(graph.shapes, key=math.prod)))
        self._staging = memory.allocate(largest.nbytes)
        self._slots = {
            (size, shape): self._thread.submit(self._warm, opener, size, shape).result()
            for size in sizes
            for shape in graph.shapes
        }

    def run(self, canvases: Sequence[Picture]) -> Floats:
        return self._thread.submit(self._run, canvases).result()

    def capture(self, shape: Shape, opener: Opener) -> bool:
        """Run full batches of this shape on a session of their own, if that gives the same scores.

        Nothing else may use the GPU meanwhile.
        """
        try:
            self._thread.submit(self._capture, shape, opener).result()
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            log.info("Running without a CUDA graph: %s", error)
            return False
        return True

    def _warm(self, opener: Opener, size: int, shape: Shape) -> _Slot:
        fed = self._graph.feed(self._graph.blank(size, shape))
        staged = self._staging[: fed.nbytes].view(fed.dtype).reshape(fed.shape)
        staged[...], session = fed, opener(fed.shape)
        result = session.run(None, {self._graph.input_name: fed})[0]
        return _Slot(session, staged, result, self._memory)

    def _capture(self, shape: Shape, opener: Opener) -> None:
        graph, size = self._graph, self._sizes[-1]
        plain, canvases = self._slots[size, shape], graph.blank(size, shape)
        plain.staged[...] = graph.feed(canvases)
        captured = _Slot(opener(plain.staged.shape), plain.staged, plain.result, self._memory)
        # A graph that replays old memory would give the blank's answer to every picture for ever.
        blank, stripes = captured.run(), (size, shape[0], 1, canvases.shape[3])
        canvases[...] = np.random.default_rng(0).integers(0, 256, stripes)
        plain.staged[...] = graph.feed(canvases)
        wanted, got = plain.run(), captured.run()
        a, b = (graph.candidates(output)[:, :_COMPARED_SCORES, 4] for output in (wanted, got))
        if np.array_equal(got, blank) or not np.allclose(a, b, _SCORE_SHARE, _SCORE_FLOOR):
            raise ValueError("its results differ")
        self._slots[size, shape] = captured

    def _run(self, canvases: Sequence[Picture]) -> Floats:
        size = next(size for size in self._sizes if size >= len(canvases))
        slot = self._slots[size, canvases[0].shape[:2]]
        for row, canvas in zip(slot.staged, canvases, strict=False):
            row[...] = self._graph.feed(canvas[None])[0]
        # The rows beyond hold another slot's bytes, which as floats could be anything.
        slot.staged[len(canvases) :] = 0
        return self._graph.candidates(slot.run())[: len(canvases)]
