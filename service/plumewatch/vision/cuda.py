"""The few things that are asked of NVIDIA's driver itself."""

import ctypes
import functools
import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plumewatch.errors import DeviceError

# Waiting for the GPU then sleeps, and leaves the core to the cameras.
_BLOCKING_SYNC = 4
_PORTABLE = 1


@functools.cache
def _driver() -> ctypes.CDLL:
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        raise DeviceError("no NVIDIA driver is installed") from None
    if status := driver.cuInit(0):
        raise DeviceError(f"the NVIDIA driver finds no usable GPU (CUDA error {status})")
    return driver


def _call(name: str, *arguments: object) -> None:
    if status := getattr(_driver(), name)(*arguments):
        raise DeviceError(f"the NVIDIA driver fails {name} (CUDA error {status})")


def _first_gpu() -> ctypes.c_int:
    gpu = ctypes.c_int()
    _call("cuDeviceGet", ctypes.byref(gpu), 0)
    return gpu


def count_gpus() -> int:
    count = ctypes.c_int()
    _call("cuDeviceGetCount", ctypes.byref(count))
    return count.value


def find_gpu() -> str:
    """The first GPU's name and the driver's version."""
    version, name = ctypes.c_int(), ctypes.create_string_buffer(256)
    _call("cuDeviceGetName", name, len(name), _first_gpu())
    _call("cuDriverGetVersion", ctypes.byref(version))
    return f"{name.value.decode()}, CUDA driver {version.value}"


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
    """Unlike ONNX Runtime's own copies, this and `download` release the GIL."""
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
