"""Threads, file descriptors and memory, before and after reconnects and cameras that come and go.

python -m benchmarks.leaks [--count 500]
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import psutil

from plumewatch.vision.pictures import resize
from tests.support.footage import write_clip, yard_pictures
from tests.support.mediamtx import MediaMtx
from tests.support.network import eventually
from tests.support.publisher import Publisher
from tests.support.service import Service

AT_ONCE = 25
MEMORY_GROWTH = 0.1
# The API's idle threads end by themselves after 10 s, at the next request.
SETTLE_S = 12
SAMPLES = 5
SAMPLE_INTERVAL_S = 0.3


class Use(NamedTuple):
    threads: int
    descriptors: int
    megabytes: float


def use(service: Service) -> Use:
    """What the hub and its worker use together.

    Each figure is the least of several samples, since some threads and files last only a moment.
    """
    time.sleep(SETTLE_S)
    service.get("stats")
    both, samples = (psutil.Process(service.process.pid), service.worker()), []
    for _ in range(SAMPLES):
        time.sleep(SAMPLE_INTERVAL_S)
        megabytes = round(sum(process.memory_info().rss for process in both) / 1e6)
        samples.append((sum(p.num_threads() for p in both), sum(map(descriptors, both)), megabytes))
    return Use(*map(min, zip(*samples, strict=True)))


def descriptors(process: psutil.Process) -> int:
    """Its file descriptors but the database's, whose pool is bounded and may fill at any time."""
    return int(process.num_fds()) - sum("plumewatch.db" in f.path for f in process.open_files())


def await_a_look_at_each(service: Service) -> None:
    def counts() -> dict[str, int]:
        return {c["id"]: c["frames_analysed"] for c in service.get("stats")["cameras"]}

    before = counts()
    eventually(lambda: all(count > before[key] for key, count in counts().items()), pause_s=0.5)


def reconnect(service: Service, url: str, clip: Path, rounds: int) -> None:
    """Play rounds in which the stream comes, every camera finds it, and it ends."""
    for _ in range(rounds):
        with Publisher(clip, url):
            await_a_look_at_each(service)


def add(service: Service, url: str) -> list[str]:
    return [service.add(url) for _ in range(AT_ONCE)]


def remove(service: Service, cameras: list[str]) -> None:
    for camera in cameras:
        service.http.delete(f"/api/v1/cameras/{camera}").raise_for_status()


def compare(what: str, before: Use, after: Use) -> list[str]:
    print(f"{what}: from {before} to {after}", flush=True)
    allowed = before._replace(megabytes=before.megabytes * (1 + MEMORY_GROWTH))
    sizes = zip(Use._fields, after, allowed, strict=True)
    return [f"{name} in {what}" for name, now, most in sizes if now > most]


def run(folder: Path, count: int) -> list[str]:
    """What leaked. Each start is taken after a first round, which fills pools and caches."""
    pictures = [resize(picture, 180, 320) for picture in yard_pictures(0, 2)[::3]]
    clip = write_clip(folder / "calm.mp4", pictures, fps=5, keyframe_gap_s=0.4)
    with MediaMtx(folder) as rtsp, Service(folder) as service:
        url, uses = rtsp.url("open"), []
        cameras = add(service, url)
        for rounds in (2, count // AT_ONCE - 1):
            reconnect(service, url, clip, rounds)
            with Publisher(clip, url):
                await_a_look_at_each(service)
                uses.append(use(service))
        remove(service, cameras)
        uses.append(use(service))
        with Publisher(clip, url):
            for _ in range(count // AT_ONCE):
                cameras = add(service, url)
                await_a_look_at_each(service)
                remove(service, cameras)
        uses.append(use(service))
    return compare(f"{count} reconnects", *uses[:2]) + compare(f"{count} cameras", *uses[2:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=500)
    with tempfile.TemporaryDirectory() as name:
        leaked = run(Path(name), parser.parse_args().count)
    print(f"Leaked: {', '.join(leaked) or 'nothing'}")
    sys.exit(bool(leaked))


if __name__ == "__main__":
    main()
