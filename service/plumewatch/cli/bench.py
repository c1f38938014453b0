"""The command `plumewatch bench`."""

import contextlib
import json
import logging
import re
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import cv2
import psutil
import typer

from plumewatch.cameras.faults import StreamError
from plumewatch.cameras.samples import Encoding, Kind, write_sample
from plumewatch.cli.common import AsJson, finite, with_settings
from plumewatch.errors import InputError
from plumewatch.hub.settings import Settings
from plumewatch.judgement.policy import Preset
from plumewatch.offline.capacity import USABLE_SHARE, Capacity, measure
from plumewatch.vision.detector import ModelFile
from plumewatch.vision.devices import usable_cores
from plumewatch.worker.looks import pace_of
from plumewatch.worker.messages import WorkerConfig
from plumewatch.worker.verifier_files import VerifierFiles
from plumewatch.worker.worker import load_alarm_detector, load_verifier

log = logging.getLogger(__name__)

_ADVICE = {
    "decoding": "Use substreams, and a keyframe every 2 s.",
    "receiving": "Lower the cameras' bit rate, or use substreams.",
    "detecting": "Use a GPU or a smaller model, or raise --patrol-s.",
    "NVDEC": "Use substreams, or --patrol-s 2 with a keyframe every 2 s.",
    "memory": "Use substreams.",
    "the GPU": "Use TensorRT and a larger --batch-size, or raise --patrol-s.",
}


@with_settings("patrol_s", "model", "device")
def bench(
    clip: Annotated[
        Path | None, typer.Argument(help="A recording from your camera, in place of the options.")
    ] = None,
    size: str = f"{Kind.width}x{Kind.height}",
    fps: Annotated[int, typer.Option(min=1, max=60)] = Kind.fps,
    mbit_s: Annotated[float, typer.Option(min=0.05, max=50, callback=finite)] = Kind.mbit_s,
    codec: Encoding = Kind.codec,
    keyframe_gap_s: Annotated[
        float, typer.Option(min=0.04, max=20, callback=finite)
    ] = Kind.keyframe_gap_s,
    *,
    settings: Settings,
    as_json: AsJson = False,
) -> None:
    """Estimate how many cameras of one kind this machine can watch, and what limits that."""
    sides = re.fullmatch(r"\s*([0-9]{2,4})\s*[x\u00d7]\s*([0-9]{2,4})\s*", size.lower())
    if not sides or not all(64 <= int(side) <= 4096 for side in sides.groups()):
        raise InputError("--size must look like 1920x1080, with sides from 64 to 4096")
    cv2.setNumThreads(0)
    config = WorkerConfig(ModelFile.read(settings.model), settings.device, cores=usable_cores())
    detector = load_alarm_detector(config)
    runtime = detector.runtime
    models = load_verifier(VerifierFiles.read(settings.verifier), detector)
    with tempfile.TemporaryDirectory() as folder:
        if clip is None:
            log.info("Encoding a sample of this kind")
            kind = Kind(int(sides[1]), int(sides[2]), fps, mbit_s, codec, keyframe_gap_s)
            write_sample(kind, clip := Path(folder, "sample.mp4"))
        log.info("Measuring on %s (%s)", runtime.device, runtime.reason)
        pace = pace_of(Preset.SITE, settings.patrol_s, nvdec=runtime.on_gpu)
        try:
            capacity = measure(
                clip, detector, models, pace, runtime.on_gpu, usable_cores(), _free_bytes()
            )
        except StreamError as error:
            raise InputError(f"{clip}: {error}") from None
    print(json.dumps(asdict(capacity)) if as_json else _describe(capacity))


def _free_bytes() -> int:
    """The machine's free memory, or a container's limit if that is less."""
    free_bytes: int = psutil.virtual_memory().available
    # It reads "max" where there is no limit.
    with contextlib.suppress(OSError, ValueError):
        return min(free_bytes, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return free_bytes


def _describe(capacity: Capacity) -> str:
    from plumewatch.fleet.local import LocalBackend

    quiet, burning = capacity.quiet, capacity.burning
    costliest = max(("decoding", "receiving", "detecting"), key=quiet.cores.__getitem__)
    cause = costliest if capacity.limit == "the processor" else capacity.limit
    limit = f"{capacity.limit}, mostly by {costliest}" if cause == costliest else capacity.limit
    many = " Give `serve` a worker for every two cores, with --workers." * (usable_cores() > 4)
    most = LocalBackend.most_cameras
    lines = [
        f"About {capacity.cameras} such cameras, while one of them burns."
        + f" One service takes {most} at most." * (capacity.cameras > most),
        f"The limit is {limit}. {_ADVICE[cause]}{many}",
        "",
        f"{'Share of a core':18}{'quiet':>8}{'burning':>9}",
        *(f"{name:18}{quiet.cores[name]:8.2%}{burning.cores[name]:9.2%}" for name in quiet.cores),
        f"{'all':18}{quiet.total:8.2%}{burning.total:9.2%}",
        "",
        *(f"Room in {name}: {count} cameras" for name, count in capacity.by_limit.items()),
        f"This plans on {USABLE_SHARE:.0%} of {usable_cores()} cores, and on "
        f"{capacity.camera_bytes / 1e6:.0f} MB a camera. The detector does "
        f"{capacity.device_fps:.0f} frames a second.",
    ]
    return "\n".join(lines)
