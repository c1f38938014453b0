"""Check and time the GPU paths, with no network. Each step runs alone, in 8 minutes at most.

python -m benchmarks.gpu [STEP...]      every step, if none is named; `--list` lists them

The papers' recipes have random weights, which cost the same. The step `cpu:plume-n` rehearses one
without a GPU.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

from plumewatch.assets import DEMO_FOOTAGE, SAMPLE_FIRE, SAMPLE_QUIET, SHIPPED_MODEL
from plumewatch.errors import DeviceError
from plumewatch.logs import configure_logging
from plumewatch.vision.detector import Detector, ModelFile
from plumewatch.vision.devices import Device, load_tensorrt, usable_cores
from plumewatch.worker.capacity import sample_fire, throughput
from plumewatch_export.onnx_export import export_onnx
from plumewatch_export.parity import check_parity, generated_pictures
from plumewatch_export.precision import Precision
from plumewatch_models.checkpoints import Checkpoint, Header
from plumewatch_models.networks.detector import Network, TopCandidates
from plumewatch_models.recipes import load_recipe
from tests.support.service import Service

WORK = Path("runs/gpu")
SHIPPED, RECIPES = "plume-n", ("yolov5m-smoke", "yolov5s-vit", "yolov5s-se-mish")
STEPS = [f"{d}:{what}" for d in ("cuda", "tensorrt") for what in (SHIPPED, "service", *RECIPES)]
STEP_LIMIT_S, TIMED_S, QUIET_CAMERAS, SKIPPED = 480, 2.0, 15, 77
# As a share, since random weights give scores of 0.005.
SCORE_TOLERANCE = 0.1
H100_FPS = {SHIPPED: 5000, "yolov5m-smoke": 850}


def prepare(name: str) -> tuple[Checkpoint, ModelFile]:
    """A recipe's network, and its FP16 export, which is kept for the other device's step."""
    if name == SHIPPED:
        return Checkpoint.load(Path("shipped")), ModelFile.read(SHIPPED_MODEL)
    torch.manual_seed(0)
    header = Header(
        recipe=load_recipe(name, []), classes=("smoke", "fire"), pictures=0, data_sha256=""
    )
    weights = {"model": Network(header.recipe, len(header.classes)).state_dict()}
    checkpoint, path = Checkpoint(header, weights), WORK / f"{name}.onnx"
    if not path.exists():
        export_onnx(checkpoint, path, [next(generated_pictures(header.describe()))], Precision.FP16)
    return checkpoint, ModelFile.read(path)


def eager_fps(network: Network, detector: Detector, batch: int) -> float:
    """PyTorch on one thread, likewise from host memory to boxes; in FP16 on a GPU."""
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


def check_model(device: Device, name: str) -> None:
    checkpoint, model = prepare(name)
    sizes = (1, 2) if device is Device.CPU else (1, 8, 32, 64) if name == SHIPPED else (1, 8, 16)
    began_at = time.monotonic()
    detector = Detector(model, device, sizes[-1], usable_cores())
    print(f"{detector.name} is ready after {time.monotonic() - began_at:.0f} s")
    print(f"It has a CUDA graph: {detector.runtime.has_cuda_graph}")
    pictures = [sample_fire(), *generated_pictures(detector.info)]
    print(f"To PyTorch: {check_parity(checkpoint.network(), detector, pictures, Precision.FP16)}")
    cpu, fit = Detector(model, Device.CPU), detector.fit(1080, 1920)
    pair = [fit.place(picture) for picture in pictures[:2]]
    # Full batches, since only those run on the CUDA graph. Two, since a stale one repeats itself.
    for order in (pair, pair[::-1]):
        got = detector.infer(order * (sizes[-1] // 2))[:, :10, 4]
        wanted = np.tile(cpu.infer(order)[:, :10, 4], (sizes[-1] // 2, 1))
        np.testing.assert_allclose(got, wanted, SCORE_TOLERANCE, 1e-4)
    for batch in sizes:
        ours = throughput(detector, batch, TIMED_S)
        eager = eager_fps(checkpoint.network(), detector, batch)
        print(f"Batch {batch:2} at {fit.canvas}: {ours:6.0f} FPS, and PyTorch eager {eager:6.0f}")
    if name in H100_FPS:
        print(f"The target on an H100 is {H100_FPS[name]} FPS")
    for title, run in (("same", sorted(sizes * 5)), ("changing", sizes * 5)):
        began_at = time.monotonic()
        for batch in run:
            detector.infer(pair[:1] * batch)
        print(f"Batches of {title} size: {1000 * (time.monotonic() - began_at) / len(run):.1f} ms")


def check_service(device: Device) -> None:
    # Here, since the service's start is waited for less long than an engine may take.
    Detector(ModelFile.read(SHIPPED_MODEL), device, 8)
    options = ("--device", device, "--media-dir", DEMO_FOOTAGE)
    with (
        tempfile.TemporaryDirectory() as name,
        Service(Path(name), *options) as service,
        service.events() as events,
    ):
        for _ in range(QUIET_CAMERAS):
            service.add(f"file://{SAMPLE_QUIET.name}")
        events.next("alert.opened", camera_id=service.add(f"file://{SAMPLE_FIRE.name}"))
        events.listen(15)
        stats = service.get("stats")
    print({key: stats[key] for key in ("model", "workers", "cores_used", "stage_ms")})
    decoders = {camera["decoder"] for camera in stats["cameras"]}
    assert decoders == {"software" if device is Device.CPU else "nvdec"}, decoders
    assert (stats["device"], stats["problems"], stats["alerts_opened"]) == (device, [], 1), stats
    assert all(camera["state"] == "online" for camera in stats["cameras"]), stats


def run_step(step: str) -> None:
    configure_logging()
    name, _, what = step.partition(":")
    if (device := Device(name)) is Device.TENSORRT:
        try:
            load_tensorrt()
        except DeviceError as error:
            print(error)
            sys.exit(SKIPPED)
    check_service(device) if what == "service" else check_model(device, what)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("steps", nargs="*", default=STEPS)
    parser.add_argument("--list", action="store_true")
    parser.add_argument("--here", action="store_true", help="in this process, with no time limit")
    options, outcomes = parser.parse_args(), {}
    if options.list or options.here:
        for step in options.steps:
            run_step(step) if options.here else print(step)
        return
    for step in options.steps:
        print(f"\n{step}", flush=True)
        command = [sys.executable, "-m", "benchmarks.gpu", "--here", step]
        try:
            status = subprocess.run(command, timeout=STEP_LIMIT_S).returncode
            outcomes[step] = {0: "passed", SKIPPED: "not run"}.get(status, "FAILED")
        except subprocess.TimeoutExpired:
            outcomes[step] = "FAILED: out of time"
    print("", *(f"{step}: {outcome}" for step, outcome in outcomes.items()), sep="\n")
    sys.exit(any("FAILED" in outcome for outcome in outcomes.values()))


if __name__ == "__main__":
    main()
