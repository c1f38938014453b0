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


class Use(NamedTuple):
    threads: int
    descriptors: int
    megabytes: float


def use(service: Service) -> Use:
    """Of the hub and its worker together."""
    time.sleep(SETTLE_S)
    service.get("stats")
    both = (psutil.Process(service.process.pid), service.worker())
    megabytes = sum(process.memory_info().rss for process in both) / 1e6
    return Use(sum(p.num_threads() for p in both), sum(p.num_fds() for p in both), round(megabytes))


def await_a_look_at_each(service: Service) -> None:
    def counts() -> dict[str, int]:
        return {c["id"]: c["frames_analysed"] for c in service.get("stats")["cameras"]}

    before = counts()
    eventually(lambda: all(count > before[key] for key, count in counts().items()), pause_s=0.5)


def churn(service: Service, rtsp: MediaMtx, clip: Path, rounds: int) -> None:
    """Each round adds cameras, makes each lose its stream and find it again, and removes them."""
    url = rtsp.url("open")
    for _ in range(rounds):
        with Publisher(clip, url):
            cameras = [service.add(url) for _ in range(AT_ONCE)]
            await_a_look_at_each(service)
        with Publisher(clip, url):
            eventually(
                lambda: all(c["reconnects"] for c in service.get("stats")["cameras"]), pause_s=0.5
            )
            await_a_look_at_each(service)
            for camera in cameras:
                service.http.delete(f"/api/v1/cameras/{camera}").raise_for_status()


def run(folder: Path, count: int) -> list[str]:
    """What leaked. The first round counts as the start, since it fills pools and caches."""
    pictures = [resize(picture, 180, 320) for picture in yard_pictures(0, 2)[::3]]
    clip = write_clip(folder / "calm.mp4", pictures, fps=5, keyframe_gap_s=0.4)
    with MediaMtx(folder) as rtsp, Service(folder) as service:
        print(f"With no camera yet: {use(service)}")
        churn(service, rtsp, clip, 1)
        before = use(service)
        churn(service, rtsp, clip, count // AT_ONCE)
        after = use(service)
    print(f"After the first {AT_ONCE}: {before}\nAfter {count} more, each reconnected: {after}")
    allowed = before._replace(megabytes=before.megabytes * (1 + MEMORY_GROWTH))
    return [name for name, now, most in zip(Use._fields, after, allowed, strict=True) if now > most]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=500)
    with tempfile.TemporaryDirectory() as name:
        leaked = run(Path(name), parser.parse_args().count)
    print(f"Leaked: {', '.join(leaked) or 'nothing'}")
    sys.exit(bool(leaked))


if __name__ == "__main__":
    main()
