"""CPU time for each camera, beside Ultralytics YOLO11n on the same RTSP streams.

python -m venv peer && peer/bin/pip install ultralytics onnx onnxruntime av
python -m benchmarks.speed ../shared/data peer/bin/python [--case NAME]
"""

import argparse
import itertools
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import cv2
from av.video.reformatter import VideoReformatter

from benchmarks.streams import FPS, Kind, cores_used, staggered
from plumewatch.assets import SHIPPED_MODEL
from plumewatch.cameras.recordings import every_frame
from plumewatch.judgement.rules import Rules
from plumewatch.vision.detector import Detector, ModelFile
from plumewatch.vision.devices import Device
from tests.support.mediamtx import MediaMtx
from tests.support.network import eventually
from tests.support.service import Service

PEER = Path(__file__).with_name("peer.py").absolute()
PEER_ENV = os.environ | {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "false", "PYTHONPATH": ""}
MEASURED_S = 20.0
FRAMES = 100


@dataclass(frozen=True)
class Case:
    kind: Kind = field(default_factory=Kind)
    cameras: int = 4
    look_s: float = 2.0
    peers: tuple[str, ...] = ("streams",)


CASES = {
    "usual": Case(peers=("streams", "onnx", "keyframes")),
    "keyframes-10-s": Case(Kind(keyframe_gap_s=10)),
    "h265": Case(Kind(encoder="libx265")),
    "substream": Case(Kind(height=360, kbit_s=512)),
    "every-frame": Case(cameras=1, look_s=1 / FPS),
}


def ours(folder: Path, urls: list[str], case: Case) -> tuple[float, float]:
    """The cores that Plumewatch takes and its looks a second, for all the cameras together."""
    with Service(Path(tempfile.mkdtemp(dir=folder)), "--patrol-s", case.look_s) as service:
        for camera in [service.add(url) for url in urls]:
            service.await_state(camera, "online")
        time.sleep(2 + case.kind.keyframe_gap_s)
        before = service.get("stats")["frames_batched"]
        cores = cores_used(service.process.pid, MEASURED_S)
        return cores, (service.get("stats")["frames_batched"] - before) / MEASURED_S


def theirs(folder: Path, command: list[str], cameras: int) -> tuple[float, float]:
    output = folder / "peer.log"

    def looks() -> int:
        return output.read_text().count("look\n")

    with output.open("w") as file:
        peer = subprocess.Popen(command, cwd=folder, env=PEER_ENV, stdout=file, stderr=file)
    try:
        eventually(lambda: looks() > 3 * cameras or peer.poll() is not None, 180, 0.5)
        assert peer.poll() is None, output.read_text()
        before = looks()
        return cores_used(peer.pid, MEASURED_S), (looks() - before) / MEASURED_S
    finally:
        peer.kill()
        peer.wait()


def frames_per_cpu_s(clip: Path) -> float:
    """The frames that one CPU-second takes from decoded pixels to boxes after NMS."""
    cv2.setNumThreads(0)
    detector = Detector(ModelFile.read(SHIPPED_MODEL), Device.CPU, cores=1)
    frames, scaler = [*itertools.islice(every_frame(clip), FRAMES)], VideoReformatter()
    began_s = time.process_time()
    for frame in frames:
        fit = detector.fit(*frame.shape)
        canvas = fit.place(frame.scaled(fit.height, fit.width, scaler))
        detector.select(detector.infer([canvas])[0], fit, Rules.track_score)
    return FRAMES / (time.process_time() - began_s)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("python", type=Path, help="of an environment that has Ultralytics")
    parser.add_argument("--case", action="append", choices=CASES)
    options = parser.parse_args()
    peer = [str(options.python.absolute()), str(PEER)]
    with tempfile.TemporaryDirectory() as name, MediaMtx(folder := Path(name)) as rtsp:
        # Two seconds of road and two of fire, so that NMS has work.
        clip = Kind().clip(options.data, 1.8).absolute()
        command = [*peer, "frames", str(clip), str(FRAMES)]
        said = subprocess.check_output(command, cwd=folder, env=PEER_ENV, text=True)
        own, other = frames_per_cpu_s(clip), float(said.split()[-1])
        print(f"Frames a CPU-second: {own:.1f} against {other:.1f}, {own / other:.1f} times")
        for title in options.case or CASES:
            case = CASES[title]
            with staggered(rtsp, case.kind.clip(options.data), case.cameras, title) as streams:
                urls, stride = [stream.url for stream in streams], str(round(case.look_s * FPS))
                results = {"plumewatch": ours(folder, urls, case)}
                for kind in case.peers:
                    results[kind] = theirs(folder, [*peer, kind, stride, *urls], case.cameras)
            for who, (cores, looks) in results.items():
                print(
                    f"{title}, {who}: {cores / case.cameras:.2%} of a core and "
                    f"{looks / case.cameras:.2f} looks a second for each camera; "
                    f"{1000 * cores / looks:.0f} CPU-ms a look",
                    flush=True,
                )


if __name__ == "__main__":
    main()
