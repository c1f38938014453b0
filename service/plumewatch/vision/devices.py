"""Choosing between TensorRT, CUDA and the CPU, and proving that the choice is really in use."""

import contextlib
import ctypes
import hashlib
import importlib
import logging
import math
import os
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Any

import onnxruntime
import platformdirs

from plumewatch.errors import DeviceError
from plumewatch.vision import cuda
from plumewatch.vision.cuda_libraries import load_cuda_libraries
from plumewatch.vision.graphs import Graph
from plumewatch.vision.lanes import BoundLane, DeviceMemory, Lane, PlainLane

log = logging.getLogger(__name__)

DEFAULT_BATCH = 8
# A full batch of a larger one would hold its single core for too long.
_SMALL_NETWORK_S = 0.05
# More at once are no faster, and ONNX Runtime keeps 10 MB for each frame of its largest batch.
_CPU_BATCH = 4


class Device(StrEnum):
    AUTO = "auto"
    CPU = "cpu"
    CUDA = "cuda"
    TENSORRT = "tensorrt"


_PROVIDERS = {
    Device.CPU: "CPUExecutionProvider",
    Device.CUDA: "CUDAExecutionProvider",
    Device.TENSORRT: "TensorrtExecutionProvider",
}
_GRAPH_OPTIONS = {
    Device.CUDA: {"enable_cuda_graph": "1"},
    Device.TENSORRT: {"trt_cuda_graph_enable": "True"},
}


@dataclass(frozen=True)
class Runtime:
    """The device that a model really runs on, why that one, and its lanes."""

    device: Device
    reason: str
    lanes: tuple[Lane, ...]
    max_batch: int
    has_cuda_graph: bool = False

    @property
    def on_gpu(self) -> bool:
        return self.device is not Device.CPU


def cpu_session(model: bytes, threads: int = 1) -> Any:
    """A session on the CPU. Raises whatever ONNX Runtime makes of the file."""
    return open_session(model, [_PROVIDERS[Device.CPU]], threads)


def cpu_runtime(
    model: bytes, session: Any, graph: Graph, max_batch: int, cores: int | None, reason: str
) -> Runtime:
    """A runtime on the CPU. With `cores` batches run side by side; without, each runs quickly.

    `session` has one thread, and has run once.
    """
    began_s = time.thread_time()
    if cores:
        graph.run(session, graph.blank(graph.fixed_batch or 1, graph.shapes[0]))
    # Threads that share a small network's layers spend a third of their time on the sharing.
    if cores and time.thread_time() - began_s < _SMALL_NETWORK_S:
        lanes = (PlainLane(session, graph),) * cores
    else:
        lanes = (PlainLane(cpu_session(model, cores or usable_cores()), graph),)
    return Runtime(Device.CPU, reason, lanes, graph.fixed_batch or min(max_batch, _CPU_BATCH))


def gpu_runtime(
    model: bytes, graph: Graph, device: Device, max_batch: int, lanes: int, reason: str
) -> Runtime:
    """A runtime on the GPU, warmed for every batch that it will get. Raises `DeviceError`."""
    gpu = cuda.find_gpu()
    if _PROVIDERS[device] not in onnxruntime.get_available_providers():
        raise DeviceError(f"the installed ONNX Runtime has no {device} provider")
    load_cuda_libraries()
    sizes = batch_sizes(graph, max_batch)
    options: dict[str, str] = {}
    if device is Device.TENSORRT:
        options = tensorrt_options(model, graph, sizes[-1], f"{gpu}, {load_tensorrt()}")
        Path(options["trt_engine_cache_path"]).mkdir(parents=True, exist_ok=True)
        log.info("Preparing TensorRT on %s; a new engine can take minutes to build", gpu)

    def session(dimensions: Sequence[int] = (), *, captures: bool = False) -> Any:
        own = options | (_GRAPH_OPTIONS[device] if captures else {})
        rest = [_PROVIDERS[Device.CUDA]] * (device is Device.TENSORRT)
        # With fixed sides, the arithmetic on shapes folds away, which CUDA would leave on the CPU.
        sides = free_sides(on_cpu, dimensions) if device is Device.CUDA else None
        made = open_session(model, [(_PROVIDERS[device], own), *rest], 1, sides)
        # A provider whose libraries are missing is dropped with no more than a log line.
        if made.get_providers()[0] != _PROVIDERS[device]:
            raise DeviceError(f"its libraries did not load; the '{device}' extra installs them")
        return made

    def lane() -> BoundLane:
        # TensorRT's session runs one batch at a time, so each lane has its own. CUDA's plans every
        # convolution anew when the shape changes, so there each size and shape has.
        shared = session() if device is Device.TENSORRT else None
        return BoundLane(lambda dimensions: shared or session(dimensions), graph, sizes, memory)

    on_cpu = cpu_session(model)
    memory = DeviceMemory("cuda", cuda.enter_context, cuda.pinned_bytes, cuda.upload, cuda.download)
    try:
        made = tuple(lane() for _ in range(lanes))
        graphs = [lane.capture(graph.wide_shape, partial(session, captures=True)) for lane in made]
        return Runtime(device, reason, made, sizes[-1], all(graphs))
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        raise DeviceError(f"{device} failed on {gpu}: {error}") from None


def batch_sizes(graph: Graph, max_batch: int) -> tuple[int, ...]:
    """The sizes that a GPU's batches are padded to."""
    if graph.fixed_batch:
        return (graph.fixed_batch,)
    return (*(size for size in (1, 8, 32) if size < max_batch), max_batch)


def free_sides(session: Any, dimensions: Sequence[int]) -> dict[str, int]:
    """The value of each of the input's dimensions that the model leaves open, by its name."""
    named = zip(session.get_inputs()[0].shape, dimensions, strict=True)
    return {name: value for name, value in named if isinstance(name, str)}


def tensorrt_options(model: bytes, graph: Graph, max_batch: int, platform: str) -> dict[str, str]:
    """One profile for every input to come, and an engine cache that nothing else can match."""
    heights, widths = zip(*graph.shapes, strict=True)

    def profile(batch: int, height: int, width: int) -> str:
        sides = graph.feed(graph.blank(1, (height, width))).shape[1:]
        return f"{graph.input_name}:{'x'.join(map(str, (batch, *sides)))}"

    options = {
        "trt_profile_min_shapes": profile(graph.fixed_batch or 1, min(heights), min(widths)),
        "trt_profile_opt_shapes": profile(max_batch, *graph.wide_shape),
        "trt_profile_max_shapes": profile(max_batch, max(heights), max(widths)),
        # TensorRT 10 builds no layer in a format that it has not been allowed.
        "trt_fp16_enable": str(graph.precision == "fp16"),
        "trt_int8_enable": str(graph.precision == "int8"),
    }
    key = hashlib.sha256(model + repr((options, platform, onnxruntime.__version__)).encode())
    cache = platformdirs.user_cache_path("plumewatch") / "tensorrt" / key.hexdigest()[:24]
    return options | {"trt_engine_cache_enable": "True", "trt_engine_cache_path": str(cache)}


def load_tensorrt() -> str:
    """Load TensorRT, which `preload_dlls` leaves out, and give its version."""
    try:
        # NVIDIA's wheel loads its libraries on import; a system install needs nothing.
        with contextlib.suppress(ImportError):
            importlib.import_module("tensorrt_libs")
        return f"TensorRT {ctypes.CDLL('libnvinfer.so.10').getInferLibVersion()}"
    except OSError:
        raise DeviceError("TensorRT 10 is missing; the 'tensorrt' extra installs it") from None


def open_session(
    model: bytes, providers: list[Any], threads: int, sides: Mapping[str, int] | None = None
) -> Any:
    options = onnxruntime.SessionOptions()
    for name, value in (sides or {}).items():
        options.add_free_dimension_override_by_name(name, value)
    # Spinning between batches would burn the cores that the decoders need.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # Left to choose, ONNX Runtime pins its threads to cores, whatever this process may use.
    options.intra_op_num_threads = threads
    # On the CPU, a plan for each batch size doubles the memory, and saves no time.
    options.enable_mem_pattern = providers != [_PROVIDERS[Device.CPU]]
    return onnxruntime.InferenceSession(model, options, providers, enable_fallback=False)


def cause_of(error: Exception) -> str:
    """An error of ONNX Runtime's on one line, without the codes that it begins with."""
    return " ".join(str(error).rpartition(" : ")[2].split())


def usable_cores() -> int:
    """The cores that this process may run on, or as many as its container's quota comes to."""
    if sys.platform != "linux":
        return os.cpu_count() or 1
    cores = len(os.sched_getaffinity(0))
    # It reads "max 100000" where there is no quota.
    with contextlib.suppress(OSError, ValueError):
        quota_us, period_us = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        return min(cores, math.ceil(quota_us / period_us))
    return cores
