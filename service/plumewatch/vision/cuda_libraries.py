"""NVIDIA's libraries for ONNX Runtime's CUDA provider, and the hardware that its wheel needs."""

import contextlib
import ctypes
import sys
from pathlib import Path

import onnxruntime

from plumewatch.errors import DeviceError

CUDA_MAJOR = 13
LEAST_DRIVER = 580
"""The first series of NVIDIA's driver that runs CUDA 13."""
CAPABILITIES = ((7, 5), (8, 0), (8, 6), (8, 9), (9, 0), (12, 0))
"""The GPUs for which the wheel holds code. It has none that a driver could compile for others."""

# As NVIDIA's wheels lay them out, each after those that it links.
_LIBRARIES = (
    "nvidia/cu13/lib/libcublasLt.so.13",
    "nvidia/cu13/lib/libcublas.so.13",
    # cuDNN compiles kernels with NVRTC, which asks for this by name, and not in its own folder.
    "nvidia/cu13/lib/libnvrtc-builtins.so.13.*",
    "nvidia/cu13/lib/libnvrtc.so.13",
    "nvidia/cu13/lib/libcurand.so.10",
    "nvidia/cu13/lib/libcufft.so.12",
    "nvidia/cu13/lib/libcudart.so.13",
    "nvidia/cudnn/lib/libcudnn.so.9",
)


def find_cuda_libraries() -> list[Path]:
    """The first copy of each library that a wheel has put anywhere on Python's path."""
    found: list[Path] = []
    for pattern in _LIBRARIES:
        found += [path for folder in sys.path for path in Path(folder).absolute().glob(pattern)][:1]
    return found


def load_cuda_libraries() -> None:
    """Load the libraries before the provider asks for them by name. Raises `DeviceError`.

    ONNX Runtime looks only beside its own package and in the system's folders, and so misses those
    that came with a torch in another folder.
    """
    for path in find_cuda_libraries():
        try:
            ctypes.CDLL(str(path))
        except OSError as error:
            raise DeviceError(f"{path.name} does not load: {error}") from None
    with contextlib.redirect_stdout(sys.stderr):
        onnxruntime.preload_dlls()
