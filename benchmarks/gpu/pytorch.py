"""A detector beside the same network in PyTorch: whether they agree, and which is faster."""

import tempfile
import time
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch

from benchmarks.gpu.detector import CPU_SIZES, SHIPPED_SIZES, TIMED_S, compare_with_cpu, load
from benchmarks.gpu.figures import Figures
from plumewatch.assets import SHIPPED_MODEL
from plumewatch.offline.capacity import sample_fire, throughput
from plumewatch.vision.detector import Detector, ModelFile
from plumewatch.vision.devices import Device
from plumewatch_export.onnx_export import export_onnx
from plumewatch_export.parity import check_parity, generated_pictures
from plumewatch_export.precision import Precision
from plumewatch_models.checkpoints import Checkpoint, Header
from plumewatch_models.networks.detector import Network, TopCandidates
from plumewatch_models.recipes import load_recipe

_RECIPE_SIZES = (1, 8, 16)


def export_untrained(recipe: str) -> tuple[Checkpoint, ModelFile]:
    """A recipe's network and its FP16 export. Random weights cost the same as trained ones."""
    torch.manual_seed(0)
    header = Header(
        recipe=load_recipe(recipe, []), classes=("smoke", "fire"), pictures=0, data_sha256=""
    )
    weights = {"model": Network(header.recipe, len(header.classes)).state_dict()}
    checkpoint, pictures = Checkpoint(header, weights), generated_pictures(header.describe())
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"{recipe}.onnx")
        export_onnx(checkpoint, path, [next(pictures)], Precision.FP16)
        return checkpoint, ModelFile.read(path)


def eager_fps(network: Network, detector: Detector, batch: int) -> float:
    """PyTorch's frames a second on one thread, from host memory to boxes; in FP16 on a GPU."""
    on_gpu, fit = detector.runtime.on_gpu, detector.fit(1080, 1920)
    top = TopCandidates(network).eval()
    top = top.half().cuda() if on_gpu else top
    pixels = torch.from_numpy(np.stack([fit.place(sample_fire())] * batch))
    pixels = pixels.pin_memory() if on_gpu else pixels

    def run() -> None:
        for rows in top(pixels.cuda() if on_gpu else pixels).cpu().numpy():
            detector.select(rows, fit)

    with torch.inference_mode():
        run()
        began_at, frames = time.monotonic(), 0
        while time.monotonic() - began_at < TIMED_S:
            run()
            frames += batch
    return frames / (time.monotonic() - began_at)


def check_beside_pytorch(device: Device, recipe: str | None, figures: Figures) -> None:
    """Compare a recipe's network, or else the shipped detector, with PyTorch."""
    if recipe:
        (checkpoint, model), sizes = export_untrained(recipe), [*_RECIPE_SIZES]
    else:
        checkpoint, model = Checkpoint.load(Path("shipped")), ModelFile.read(SHIPPED_MODEL)
        sizes = [*SHIPPED_SIZES]
    sizes = [*CPU_SIZES] if device is Device.CPU else sizes
    detector = load(model, device, sizes[-1], figures)
    for batch in sizes:
        ours = throughput(detector, batch, TIMED_S)
        eager = eager_fps(checkpoint.network(), detector, batch)
        canvas = detector.fit(1080, 1920).canvas
        figures.add(batch=batch, canvas=canvas, fps=round(ours, 1), pytorch_fps=round(eager, 1))
    pictures = [sample_fire(), *generated_pictures(detector.info)]
    parity = check_parity(checkpoint.network(), detector, pictures, Precision.FP16)
    figures.add(parity={name: round(value, 5) for name, value in asdict(parity).items()})
    compare_with_cpu(model, detector, figures)
