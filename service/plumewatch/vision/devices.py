"""Choosing between TensorRT, CUDA and the CPU, and proving that the choice is really in use."""

import contextlib
import ctypes
import hashlib
import importlib
import logging
import math
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

import onnxruntime
import platformdirs

from plumewatch.errors import DeviceError
from plumewatch.vision.graphs import Graph

log = logging.getLogger(__name__)

DEFAULT_BATCH = 8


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


@dataclass(frozen=True)
class Runtime:
    """A session, the device that it really runs on, and why that one."""

    session: Any
    device: Device
    reason: str
    batch_sizes: tuple[int, ...]
    """The sizes to run; a batch is padded to the next. A GPU stalls on each new one."""


def cpu_session(model: bytes) -> Any:
    """A session on the CPU. Raises whatever ONNX Runtime makes of the file."""
    return _session(model, [_PROVIDERS[Device.CPU]])


def choose_runtime(
    model: bytes, on_cpu: Any, asked: Device, graph: Graph, max_batch: int
) -> Runtime:
    """The device that was asked for, or for `auto` the fastest that works."""
    gpus = {Device.AUTO: [Device.TENSORRT, Device.CUDA], Device.CPU: []}.get(asked, [asked])
    sizes = (*(size for size in (1, 2, 4, 8, 16, 32) if size < max_batch), max_batch)
    if graph.fixed_batch:
        sizes = (graph.fixed_batch,)
    obstacles: dict[str, None] = {}

    def reason() -> str:
        if asked is not Device.AUTO:
            return "asked for"
        return f"auto: {'; '.join(obstacles) or 'the fastest device'}"

    for device in gpus:
        try:
            return Runtime(_gpu_session(model, device, graph, sizes), device, reason(), sizes)
        except DeviceError as error:
            if asked is not Device.AUTO:
                raise DeviceError(f"--device {asked} cannot be used: {error}") from None
            obstacles[str(error)] = None
    every_size = tuple(range(1, max_batch + 1))
    return Runtime(on_cpu, Device.CPU, reason(), sizes if graph.fixed_batch else every_size)


def find_gpu() -> str:
    """The first GPU's name and the driver's version, from the driver itself."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        raise DeviceError("no NVIDIA driver is installed") from None
    gpu, version, name = ctypes.c_int(), ctypes.c_int(), ctypes.create_string_buffer(256)
    if status := (
        driver.cuInit(0)
        or driver.cuDeviceGet(ctypes.byref(gpu), 0)
        or driver.cuDeviceGetName(name, len(name), gpu)
        or driver.cuDriverGetVersion(ctypes.byref(version))
    ):
        raise DeviceError(f"the NVIDIA driver finds no usable GPU (CUDA error {status})")
    return f"{name.value.decode()}, CUDA driver {version.value}"


def tensorrt_options(model: bytes, graph: Graph, max_batch: int, platform: str) -> dict[str, str]:
    """One profile for every input to come, and an engine cache that nothing else can match."""
    heights, widths = zip(*graph.shapes, strict=True)

    def profile(batch: int, height: int, width: int) -> str:
        sides = graph.feed(graph.blank(1, (height, width))).shape[1:]
        return f"{graph.input_name}:{'x'.join(map(str, (batch, *sides)))}"

    options = {
        "trt_profile_min_shapes": profile(graph.fixed_batch or 1, min(heights), min(widths)),
        "trt_profile_opt_shapes": profile(max_batch, *max(graph.shapes, key=lambda s: s[1])),
        "trt_profile_max_shapes": profile(max_batch, max(heights), max(widths)),
        # TensorRT 10 builds no layer in a format that it has not been allowed.
        "trt_fp16_enable": str(graph.precision == "fp16"),
        "trt_int8_enable": str(graph.precision == "int8"),
    }
    key = hashlib.sha256(model + repr((options, platform, onnxruntime.__version__)).encode())
    cache = platformdirs.user_cache_path("plumewatch") / "tensorrt" / key.hexdigest()[:24]
    return options | {"trt_engine_cache_enable": "True", "trt_engine_cache_path": str(cache)}


def _gpu_session(model: bytes, device: Device, graph: Graph, batch_sizes: Sequence[int]) -> Any:
    gpu = find_gpu()
    if _PROVIDERS[device] not in onnxruntime.get_available_providers():
        raise DeviceError(f"the installed ONNX Runtime has no {device} provider")
    with contextlib.redirect_stdout(sys.stderr):
        onnxruntime.preload_dlls()
    providers: list[Any] = [_PROVIDERS[Device.CUDA]]
    if device is Device.TENSORRT:
        options = tensorrt_options(model, graph, batch_sizes[-1], f"{gpu}, {_load_tensorrt()}")
        Path(options["trt_engine_cache_path"]).mkdir(parents=True, exist_ok=True)
        providers.insert(0, (_PROVIDERS[device], options))
        log.info("Preparing TensorRT on %s; a new engine can take minutes to build", gpu)
    try:
        session = _session(model, providers)
        # A provider whose libraries are missing is dropped with no more than a log line.
        if session.get_providers()[0] != _PROVIDERS[device]:
            raise DeviceError(f"its libraries did not load; the '{device}' extra installs them")
        for size in batch_sizes:
            for shape in graph.shapes:
                graph.run(session, graph.blank(size, shape))
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        raise DeviceError(f"{device} failed on {gpu}: {error}") from None
    return session


def _load_tensorrt() -> str:
    """Load TensorRT, which `preload_dlls` leaves out, and give its version."""
    try:
        # NVIDIA's wheel loads its libraries on import; a system install needs nothing.
        with contextlib.suppress(ImportError):
            importlib.import_module("tensorrt_libs")
        return f"TensorRT {ctypes.CDLL('libnvinfer.so.10').getInferLibVersion()}"
    except OSError:
        raise DeviceError("TensorRT 10 is missing; the 'tensorrt' extra installs it") from None


def _session(model: bytes, providers: list[Any]) -> Any:
    options = onnxruntime.SessionOptions()
    # Spinning between batches would burn the cores that the decoders need.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # Left to choose, ONNX Runtime pins its threads to cores, whatever this process may use.
    options.intra_op_num_threads = usable_cores()
    return onnxruntime.InferenceSession(model, options, providers, enable_fallback=False)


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
