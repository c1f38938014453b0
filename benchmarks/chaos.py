"""Eight cameras under a hail of faults, with the service's record checked against our own.

python -m benchmarks.chaos [--minutes 30] [--seed 0]

The data folder is a tmpfs that it mounts, so it needs root, or `unshare -rm` before the command.
"""

import argparse
import contextlib
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import httpx

from benchmarks.chaos_record import Record
from benchmarks.chaos_site import Site
from tests.support.disk import filled, small_disk
from tests.support.mediamtx import MediaMtx
from tests.support.network import eventually
from tests.support.service import Service
from tests.support.web import Web

CAMERAS = 8
FAULTS_A_MINUTE = 100 / 30
# Long enough to show a blind spell that goes unreported.
LONGEST_OUTAGE_S = 26.0


class Storm:
    """Each fault returns once it is over, but for those that others may fall into."""

    def __init__(self, service: Service, site: Site, receiver: Web, rng: random.Random) -> None:
        self._service, self._site, self._receiver, self._rng = service, site, receiver, rng
        self._lasting: dict[str, threading.Timer] = {}
        self.dealt: Counter[str] = Counter()
        self.returns_s: list[float] = []
        """From each loss of the worker until every camera that sends video was online again."""

    def faults(self) -> Iterator[Callable[[], None]]:
        """Every kind, in another order each round."""
        kinds = [self.kill_service, self.freeze_service, self.kill_worker, self.freeze_worker]
        kinds += [
            self.kill_rtsp,
            self.freeze_rtsp,
            self.stall_camera,
            self.drop_receiver,
            self.fill_disk,
        ]
        while True:
            yield from self._rng.sample(kinds, len(kinds))

    def calm_down(self) -> None:
        for timer in self._lasting.values():
            timer.join()

    def kill_service(self) -> None:
        self._service.process.kill()
        self._service.__exit__()
        self._pause(0, 3)
        self._service.__enter__()

    def freeze_service(self) -> None:
        _freeze(self._service.process.pid, self._rng.uniform(2, 12))

    def kill_worker(self) -> None:
        self._lose_worker(signal.SIGKILL)

    def freeze_worker(self) -> None:
        self._lose_worker(signal.SIGSTOP)

    def kill_rtsp(self) -> None:
        with self._site.dark():
            self._site.rtsp.__exit__()
            time.sleep(self._outage_s("kill_rtsp"))
            self._site.rtsp.__enter__()

    def freeze_rtsp(self) -> None:
        with self._site.dark(), self._site.holding_back():
            _freeze(self._site.rtsp.process.pid, self._outage_s("freeze_rtsp"))

    def stall_camera(self) -> None:
        camera = self._rng.choice(self._site.cameras)
        self._for_a_while(camera.name, camera.stall, camera.resume)

    def drop_receiver(self) -> None:
        self._for_a_while("receiver", self._receiver.__exit__, self._receiver.__enter__)

    def fill_disk(self) -> None:
        with filled(self._service.data_dir):
            self._pause(3, 15)
        # What went out unstored may be lost in a crash, so the next kill waits until it is stored.
        eventually(lambda: "database" not in self._service.http.get("/readyz").text)

    def _lose_worker(self, number: signal.Signals) -> None:
        worker = self._service.worker()
        worker.send_signal(number)
        began_at = time.monotonic()
        eventually(lambda: not worker.is_running())
        eventually(lambda: "worker" not in self._service.http.get("/readyz").text)

        def all_watched() -> bool:
            states = {c["id"]: c["state"] for c in self._service.get("cameras")["items"]}
            return all(
                states[camera.id] == "online" or camera.stalled_at for camera in self._site.cameras
            )

        eventually(all_watched, pause_s=0.2)
        self.returns_s.append(time.monotonic() - began_at)

    def _for_a_while(
        self, name: str, begin: Callable[[], object], end: Callable[[], object]
    ) -> None:
        if name in self._lasting:
            self._lasting[name].join()
        begin()
        self._lasting[name] = threading.Timer(self._rng.uniform(LONGEST_OUTAGE_S, 40), end)
        self._lasting[name].start()

    def _outage_s(self, kind: str) -> float:
        """The first of a kind is a long one."""
        return LONGEST_OUTAGE_S if self.dealt[kind] == 1 else self._rng.uniform(1, LONGEST_OUTAGE_S)

    def _pause(self, least_s: float, most_s: float) -> None:
        time.sleep(self._rng.uniform(least_s, most_s))


def _freeze(pid: int, duration_s: float) -> None:
    """Another process thaws it, since a publisher that waits for it holds this one's GIL."""
    script = f"kill -STOP {pid}; sleep {duration_s:.2f}; kill -CONT {pid}"
    subprocess.run(["sh", "-c", script], check=True)


def run(folder: Path, minutes: float, seed: int) -> list[str]:
    """The promises that were broken. It deals each kind of fault at least once."""
    rng = random.Random(seed)
    with (
        small_disk(folder / "data"),
        MediaMtx(folder) as rtsp,
        Site(folder, rtsp, CAMERAS, random.Random(seed)) as site,
        Web() as receiver,
        Service(folder, "--resolve-after-s", 10) as service,
    ):
        service.channel("webhook", url=receiver.url)
        for camera in site.cameras:
            camera.id = service.add(camera.url, camera.name)
        storm, end_at = Storm(service, site, receiver, rng), time.monotonic() + 60 * minutes
        with Record(service, site) as record:
            for number, fault in enumerate(storm.faults()):
                if time.monotonic() > end_at and fault.__name__ in storm.dealt:
                    break
                time.sleep(rng.uniform(1, 8))
                with contextlib.suppress(httpx.HTTPError):
                    record.write(rng.choice(site.cameras), number)
                storm.dealt[fault.__name__] += 1
                fault()
                if service.process.poll() is not None:
                    return [
                        f"the service ended with {service.process.returncode}:\n{service.log()}"
                    ]
            storm.calm_down()
            broken = record.check(receiver)
        print(f"{storm.dealt.total()} faults: {dict(storm.dealt)}\n{record.summary()}")
        print(f"Watched again after a lost worker: {max(storm.returns_s):.1f} s at most")
        if storm.dealt.total() < FAULTS_A_MINUTE * minutes:
            broken.append("too few faults were dealt")
        return broken


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        broken = run(Path(name), options.minutes, options.seed)
    print("\n".join(broken) or "No promise was broken")
    sys.exit(bool(broken))


if __name__ == "__main__":
    main()
