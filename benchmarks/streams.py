"""The cameras of the speed benchmarks: real footage, enlarged, with a sensor's noise."""

import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support.mediamtx import MediaMtx
from tests.support.publisher import Publisher

WORK = Path("runs/streams")
QUIET, FIRE = "clips/quiet/road.mp4", "clips/fire/roof.mp4"
FPS = 25


@dataclass(frozen=True)
class Kind:
    height: int = 1080
    kbit_s: int = 4000
    encoder: str = "libx264"
    keyframe_gap_s: int = 2

    def clip(self, data: Path, source: str = QUIET) -> Path:
        """Ten seconds, or two keyframe gaps. It is kept in `WORK`."""
        name = "-".join(map(str, (Path(source).stem, *vars(self).values())))
        path, gop, rate = WORK / f"{name}.mp4", FPS * self.keyframe_gap_s, f"{self.kbit_s}k"
        if not path.exists():
            WORK.mkdir(parents=True, exist_ok=True)
            filters = f"fps={FPS},scale={self.height * 16 // 9}:{self.height},noise=alls=5:allf=t"
            options = f"keyint={gop}:min-keyint={gop}:scenecut=0:bframes=0:open-gop=0"
            command = ["ffmpeg", "-v", "error", "-y", "-stream_loop", "-1", "-i", data / source]
            command += ["-t", str(max(10, 2 * self.keyframe_gap_s)), "-an", "-vf", filters]
            command += ["-c:v", self.encoder, "-preset", "superfast", "-pix_fmt", "yuv420p"]
            command += ["-b:v", rate, "-maxrate", rate, "-bufsize", rate]
            command += [f"-{self.encoder[3:]}-params", options, "-f", "mp4", f"{path}.partial"]
            subprocess.run([*map(str, command)], check=True, capture_output=True)
            Path(f"{path}.partial").replace(path)
        return path


@contextmanager
def staggered(rtsp: MediaMtx, clip: Path, count: int, name: str = "") -> Iterator[list[Publisher]]:
    """Streams whose keyframes are spread over 2 s, as those of separate cameras are."""
    with ExitStack() as stack:
        streams = []
        for number in range(count):
            streams.append(stack.enter_context(Publisher(clip, rtsp.url(f"open{name}{number}"))))
            time.sleep(2 / count)
        yield streams
