"""The steps, in the order of their worth, and how one of them is run."""

from dataclasses import dataclass
from importlib.util import find_spec

from benchmarks.gpu.figures import Figures
from plumewatch.errors import DeviceError, InputError, missing_extra
from plumewatch.vision import cuda
from plumewatch.vision.devices import Device, load_tensorrt

SHIPPED = "plume-n"
SERVICE = "service"
NVDEC = "nvdec"
PYTORCH = "pytorch"
RECIPES = ("yolov5m-smoke", "yolov5s-vit", "yolov5s-se-mish")
_NEED_TORCH = (PYTORCH, *RECIPES)
_TRAIN_MODULES = ("torch", "timm", "onnx", "onnxscript", "safetensors", "yaml")


@dataclass(frozen=True)
class Step:
    device: Device
    subject: str

    def __str__(self) -> str:
        return f"{self.device}:{self.subject}"

    def missing(self) -> str | None:
        """The optional part without which it cannot run. A missing GPU is a failure instead."""
        if self.device is Device.TENSORRT:
            try:
                load_tensorrt()
            except DeviceError as error:
                return str(error)
        if self.subject in _NEED_TORCH and not all(map(find_spec, _TRAIN_MODULES)):
            return missing_extra("it", "train")
        return cuda.nvdec_problem() if self.subject == NVDEC else None

    def run(self, figures: Figures, cameras: int) -> None:
        """Run the step, and raise if a check fails. Only comparisons with PyTorch load it."""
        from benchmarks.gpu import detector, nvdec, service

        if self.subject == SHIPPED:
            detector.check_shipped(self.device, figures)
        elif self.subject == SERVICE:
            service.check_service(self.device, cameras, figures)
        elif self.subject == NVDEC:
            nvdec.check_nvdec(figures)
        else:
            from benchmarks.gpu import pytorch

            recipe = None if self.subject == PYTORCH else self.subject
            pytorch.check_beside_pytorch(self.device, recipe, figures)


def _steps(device: Device, *subjects: str) -> list[Step]:
    return [Step(device, subject) for subject in subjects]


GPU_STEPS = (
    *_steps(Device.CUDA, SHIPPED, SERVICE, NVDEC),
    *_steps(Device.TENSORRT, SHIPPED, SERVICE),
    *_steps(Device.CUDA, *_NEED_TORCH),
    *_steps(Device.TENSORRT, *_NEED_TORCH),
)
CPU_STEPS = tuple(_steps(Device.CPU, SHIPPED, SERVICE, PYTORCH))
"""The steps of a rehearsal on a machine with no GPU."""


def choose(names: list[str]) -> list[Step]:
    """The steps of these names, where a device's name stands for all of its own."""
    known, chosen = (*GPU_STEPS, *CPU_STEPS, *_steps(Device.CPU, *RECIPES)), []
    for name in names:
        found = [step for step in known if name == str(step)]
        found += [step for step in (*GPU_STEPS, *CPU_STEPS) if name == step.device]
        if not found:
            raise InputError(f"there is no step {name!r}; --list names them")
        chosen += found
    return list(dict.fromkeys(chosen or GPU_STEPS))
