"""The checks of `plumewatch doctor` on ONNX Runtime, NVIDIA's driver and the GPUs."""

import platform
import sys
from collections.abc import Iterator
from importlib.metadata import distributions
from pathlib import Path

import onnxruntime

from plumewatch.cli.diagnosis import Diagnosis
from plumewatch.errors import DeviceError, PlumewatchError
from plumewatch.vision import cuda
from plumewatch.vision.cuda_libraries import CAPABILITIES, CUDA_MAJOR, LEAST_DRIVER
from plumewatch.vision.detector import Detector, ModelFile
from plumewatch.vision.devices import Device

_WHEELS = ("onnxruntime", "onnxruntime-gpu")
_OR_CPU = "or run with --device cpu"


def runtime() -> Diagnosis:
    """Check that one folder does not hold both wheels. Of two folders, Python uses the first."""
    folder = Path(onnxruntime.__file__).parents[1]
    wheels = [name for name in _WHEELS if any(distributions(name=name, path=[str(folder)]))]
    if len(wheels) > 1:
        fix = f"pip uninstall -y {' '.join(wheels)}, then install Plumewatch again"
        return Diagnosis("FAIL", "runtime", f"{' and '.join(wheels)} overwrite each other", fix)
    return Diagnosis("ok", "runtime", f"ONNX Runtime {onnxruntime.__version__}")


def gpus(model: Path, asked: Device) -> Iterator[Diagnosis]:
    """Check the driver and each GPU against the wheel's needs, then run each provider."""
    if asked is Device.CPU:
        return
    has_cuda = "CUDAExecutionProvider" in onnxruntime.get_available_providers()
    if not has_cuda and (sys.platform, platform.machine()) != ("linux", "x86_64"):
        yield _no_gpu(asked, "a GPU needs Linux on x86-64", "run with --device cpu")
        return
    try:
        found = [cuda.describe_gpu(index) for index in range(cuda.count_gpus())]
        version = cuda.driver_cuda_version()
    except DeviceError as error:
        fix = (
            f"if there is a GPU, install its driver, {LEAST_DRIVER} or later; "
            "in Docker, add docker/compose.gpu.yml"
        )
        yield _no_gpu(asked, str(error), fix)
        return
    if version[0] < CUDA_MAJOR:
        message = f"it runs CUDA up to {_dotted(version)}, and ONNX Runtime needs {CUDA_MAJOR}"
        yield Diagnosis("FAIL", "driver", message, f"install {LEAST_DRIVER} or later, {_OR_CPU}")
        return
    yield Diagnosis("ok", "driver", f"it runs CUDA up to {_dotted(version)}")
    about_gpus = [_check_gpu(gpu) for gpu in found]
    yield from about_gpus
    for device in (Device.CUDA, Device.TENSORRT) if asked is Device.AUTO else (asked,):
        try:
            Detector(ModelFile.read(model), device)
            yield Diagnosis("ok", device, "it runs the model")
        except PlumewatchError as error:
            optional = device is Device.TENSORRT and asked is Device.AUTO
            # The model runs on the first GPU, and no library helps if there is no code for that.
            fix = about_gpus[0].fix or _install_hint(device, has_cuda)
            yield Diagnosis("note" if optional else "FAIL", device, str(error), fix)
    yield _check_nvdec()


def _no_gpu(asked: Device, cause: str, fix: str) -> Diagnosis:
    if asked is Device.AUTO:
        return Diagnosis("note", "gpu", f"{cause}, so the CPU is used", fix)
    return Diagnosis("FAIL", "gpu", cause, fix)


def _check_gpu(gpu: cuda.Gpu) -> Diagnosis:
    """Check a GPU's capability. An unlisted one is only a note: a later wheel may support it."""
    message = f"{gpu.name}, compute capability {_dotted(gpu.capability)}"
    if gpu.capability in CAPABILITIES:
        return Diagnosis("ok", "gpu", message)
    fix = f"use a GPU of capability {', '.join(map(_dotted, CAPABILITIES))}, {_OR_CPU}"
    return Diagnosis("note", "gpu", f"{message}, for which ONNX Runtime is not built", fix)


def _install_hint(device: Device, has_cuda: bool) -> str:
    hint = f"pip install '.[{device}]' in the checkout"
    return hint if has_cuda else f"pip uninstall -y {' '.join(_WHEELS)}, then {hint}"


def _check_nvdec() -> Diagnosis:
    if problem := cuda.nvdec_problem():
        fix = "install the driver's decoding package; a container needs the capability 'video'"
        return Diagnosis("note", "nvdec", f"{problem}, so the CPU decodes", fix)
    return Diagnosis("ok", "nvdec", "the driver's video library loads")


def _dotted(version: tuple[int, int]) -> str:
    return "{}.{}".format(*version)
