"""The cameras of the speed benchmarks: real footage, enlarged, with a sensor's noise."""

import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

from tests.support.mediamtx import MediaMtx
from tests.support.publisher import Publisher

WORK = Path("runs/streams")
QUIET = "clips/quiet/road.mp4"
FIRE = "clips/fire/roof.mp4"
FPS = 25


@dataclass(frozen=True)
class Kind:
    height: int = 1080
    kbit_s: int = 4000
    encoder: str = "libx264"
    keyframe_gap_s: int = 2

    def clip(self, data: Path, fire_at_s: float | None = None) -> Path:
        """A road, which may cut to a burning roof. It is kept in `WORK`."""
        name = "-".join(map(str, (*vars(self).values(), fire_at_s)))
        path, gop, rate = WORK / f"{name}.mp4", FPS * self.keyframe_gap_s, f"{self.kbit_s}k"
        if path.exists():
            return path
        WORK.mkdir(parents=True, exist_ok=True)
        fitted = f"fps={FPS},scale={self.height * 16 // 9}:{self.height},setsar=1"
        scenes = f"[0]{fitted},"
        if fire_at_s is not None:
            scenes += f"trim=end={fire_at_s}[road];[1]{fitted}[roof];[road][roof]concat,"
        options = f"keyint={gop}:min-keyint={gop}:scenecut=0:bframes=0:open-gop=0"
        command: list[object] = ["ffmpeg", "-y", "-i", data / QUIET, "-i", data / FIRE, "-t", 10]
        command += ["-filter_complex", f"{scenes}noise=alls=5:allf=t", "-an", "-pix_fmt", "yuv420p"]
        command += ["-c:v", self.encoder, "-preset", "superfast", f"-{self.encoder[3:]}-params"]
        command += [options, "-b:v", rate, "-maxrate", rate, "-bufsize", rate]
        partial = path.with_name(f".{path.name}")
        subprocess.run([*map(str, command), partial], check=True, capture_output=True)
        return partial.replace(path)


@contextmanager
def staggered(rtsp: MediaMtx, clip: Path, count: int, name: str = "") -> Iterator[list[Publisher]]:
    """Streams whose keyframes are spread over 2 s, as those of separate cameras are."""
    with ExitStack() as stack:
        streams = []
        for number in range(count):
            streams.append(stack.enter_context(Publisher(clip, rtsp.url(f"open{name}{number}"))))
            time.sleep(2 / count)
        yield streams


def family(pid: int) -> list[psutil.Process]:
    return [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]


def cpu_s(pid: int) -> float:
    """The CPU time of a process and all its children, in the kernel too."""
    return sum(sum(process.cpu_times()[:2]) for process in family(pid))


def cores_used(pid: int, duration_s: float) -> float:
    began_at, before_s = time.monotonic(), cpu_s(pid)
    time.sleep(duration_s)
    return (cpu_s(pid) - before_s) / (time.monotonic() - began_at)
