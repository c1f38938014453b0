"""The few things that are asked of NVIDIA's driver itself."""

import ctypes
import functools
import os
import weakref
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plumewatch.errors import DeviceError

# Waiting for the GPU then sleeps, and leaves the core to the cameras.
_BLOCKING_SYNC = 4
_PORTABLE = 1
_CAPABILITY_MAJOR = 75
_CAPABILITY_MINOR = 76
_NO_DEVICE = 100
_DRIVER_MISMATCH = 803
_UNIFIED_MEMORY_FILE = "/dev/nvidia-uvm"


@dataclass(frozen=True)
class Gpu:
    name: str
    capability: tuple[int, int]
    """NVIDIA's compute capability, such as (8, 6)."""


@functools.cache
def _driver() -> ctypes.CDLL:
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        raise DeviceError("no NVIDIA driver is installed") from None
    if status := driver.cuInit(0):
        cause = f"CUDA error {status}"
        if status == _DRIVER_MISMATCH:
            cause += ": its kernel module is of another version, as after an upgrade with no reboot"
        elif status != _NO_DEVICE and not os.path.exists(_UNIFIED_MEMORY_FILE):
            cause += f": {_UNIFIED_MEMORY_FILE} is missing, which `nvidia-modprobe -u -c 0` makes"
        raise DeviceError(f"the NVIDIA driver finds no usable GPU ({cause})")
    return driver


def _call(name: str, *arguments: object) -> None:
    if status := getattr(_driver(), name)(*arguments):
        raise DeviceError(f"the NVIDIA driver fails {name} (CUDA error {status})")


def _ask_number(name: str, *arguments: object) -> int:
    number = ctypes.c_int()
    _call(name, ctypes.byref(number), *arguments)
    return number.value


def _first_gpu() -> int:
    return _ask_number("cuDeviceGet", 0)


def count_gpus() -> int:
    return _ask_number("cuDeviceGetCount")


def describe_gpu(index: int) -> Gpu:
    gpu, name = _ask_number("cuDeviceGet", index), ctypes.create_string_buffer(256)
    _call("cuDeviceGetName", name, len(name), gpu)
    major = _ask_number("cuDeviceGetAttribute", _CAPABILITY_MAJOR, gpu)
    minor = _ask_number("cuDeviceGetAttribute", _CAPABILITY_MINOR, gpu)
    return Gpu(name.value.decode(), (major, minor))


def driver_cuda_version() -> tuple[int, int]:
    """The newest CUDA that the driver runs, such as (13, 0)."""
    major, rest = divmod(_ask_number("cuDriverGetVersion"), 1000)
    return major, rest // 10


def find_gpu() -> str:
    """The first GPU's name and the driver's version."""
    return f"{describe_gpu(0).name}, CUDA driver {_ask_number('cuDriverGetVersion')}"


def nvdec_problem() -> str | None:
    """Why FFmpeg cannot decode on a GPU here. A driver may be installed for computing alone."""
    try:
        ctypes.CDLL("libnvcuvid.so.1")
    except OSError:
        return "the driver's video library, libnvcuvid.so.1, is missing"
    return None


@functools.cache
def _primary_context() -> ctypes.c_void_p:
    context = ctypes.c_void_p()
    _call("cuDevicePrimaryCtxSetFlags_v2", _first_gpu(), _BLOCKING_SYNC)
    _call("cuDevicePrimaryCtxRetain", ctypes.byref(context), _first_gpu())
    return context


def enter_context() -> None:
    """Give this thread the context that ONNX Runtime uses. Another costs hundreds of MB."""
    _call("cuCtxSetCurrent", _primary_context())


def upload(address: int, pinned: NDArray[Any]) -> None:
    """Copy an array to the GPU. Unlike ONNX Runtime's copies, this and `download` free the GIL."""
    host, count = ctypes.c_void_p(pinned.ctypes.data), ctypes.c_size_t(pinned.nbytes)
    _call("cuMemcpyHtoD_v2", ctypes.c_uint64(address), host, count)


def download(address: int, array: NDArray[Any]) -> None:
    host, count = ctypes.c_void_p(array.ctypes.data), ctypes.c_size_t(array.nbytes)
    _call("cuMemcpyDtoH_v2", host, ctypes.c_uint64(address), count)


def pinned_bytes(count: int) -> NDArray[np.uint8]:
    """Memory that the GPU reads directly, so that a copy from it is quick and whole on return."""
    address = ctypes.c_void_p()
    enter_context()
    _call("cuMemHostAlloc", ctypes.byref(address), ctypes.c_size_t(count), _PORTABLE)
    memory = (ctypes.c_uint8 * count).from_address(address.value or 0)
    weakref.finalize(memory, _driver().cuMemFreeHost, address)
    return np.frombuffer(memoryview(memory), np.uint8)
