"""Many 1080p cameras at once: their looks, CPU, memory and delay, and then all of them suspicious.

python -m benchmarks.scale ../shared/data [--cameras 40] [--minutes 10] [--quiet-only]
"""

import argparse
import itertools
import random
import tempfile
import threading
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.streams import Kind, cores_used, family, staggered
from tests.support.mediamtx import MediaMtx
from tests.support.publisher import Publisher
from tests.support.service import Json, Service

STREAMS = 8
FEW = 4
LONE_TRIALS = 10
CPU_S = 40
STORM_S = 60
# Between two keyframes, so that no fire has the luck of beginning on one.
ONSETS_S = (0.2, 0.6, 1.0, 1.4, 1.8)


class Looks:
    """Follows the `stats` events while its block runs, and samples the service's memory."""

    def __init__(self, service: Service, cameras: list[str]) -> None:
        self._service, self._cameras, self._stop = service, set(cameras), threading.Event()
        self._rows: dict[str, list[Json]] = defaultdict(list)
        self._thread = threading.Thread(target=self._follow)
        self.megabytes: list[float] = []
        self.problems: set[str] = set()

    def __enter__(self) -> "Looks":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()

    def __str__(self) -> str:
        rates, gaps_s, stale = [], [], 0
        for rows in self._rows.values():
            first, last = rows[0], rows[-1]
            risen = (b for a, b in itertools.pairwise(rows) if b["looks"] > a["looks"])
            gaps_s.append(max(np.diff([row["at"] for row in (first, *risen, last)])))
            rates.append((last["looks"] - first["looks"]) / (last["at"] - first["at"]))
            stale += last["stale"] - first["stale"]
        return (
            f"from {min(rates):.3f} to {max(rates):.3f} looks a second each, {stale} dropped; "
            f"the longest pause in a camera's count, which is read each second, was "
            f"{max(gaps_s):.1f} s; problems: {sorted(self.problems) or 'none'}"
        )

    def _follow(self) -> None:
        with self._service.events() as events:
            while not self._stop.is_set():
                stats = events.next("stats")["data"]
                events.seen.clear()
                self.problems.update(stats["problems"])
                processes = family(self._service.process.pid)
                self.megabytes.append(sum(p.memory_info().rss for p in processes) / 1e6)
                for camera in (c for c in stats["cameras"] if c["id"] in self._cameras):
                    counts = {"looks": camera["frames_analysed"], "stale": camera["frames_stale"]}
                    self._rows[camera["id"]].append({"at": stats["uptime_s"], **counts})


class Trials:
    """One more camera, whose picture cuts to a fire."""

    def __init__(self, service: Service, stream: Publisher, data: Path) -> None:
        self._service, self._stream, self._quiet = service, stream, stream.clip
        self._fires = itertools.cycle([(at_s, Kind().clip(data, at_s)) for at_s in ONSETS_S])
        self._rng = random.Random(0)
        self._delays_s: list[float] = []
        self._looks_ms: list[float] = []

    def run(self) -> None:
        service, (onset_s, clip) = self._service, next(self._fires)
        camera = service.await_state(service.add(self._stream.url), "online")["id"]
        time.sleep(self._rng.uniform(2, 4))
        with service.events() as events:
            self._stream.clip, onset_at = clip, time.monotonic() + onset_s
            events.next("alert.opened", camera_id=camera)
            self._delays_s.append(time.monotonic() - onset_at)
        self._looks_ms.append(service.get("stats")["last_alert_look_ms"])
        self._stream.clip = self._quiet
        service.http.delete(f"/api/v1/cameras/{camera}").raise_for_status()

    def report(self) -> str:
        delays_s, looks_ms, self._delays_s, self._looks_ms = self._delays_s, self._looks_ms, [], []
        return (
            f"{len(delays_s)} fires: median {median(delays_s):.2f} s from the first frame to the "
            f"WebSocket, {max(delays_s):.2f} s at most; from asking for the deciding frame to the "
            f"event, median {median(looks_ms):.0f} ms, p99 {np.quantile(looks_ms, 0.99):.0f} ms"
        )


def add(service: Service, streams: list[Publisher], count: int) -> list[str]:
    cameras = [service.add(s.url) for s in itertools.islice(itertools.cycle(streams), count)]
    for camera in cameras:
        service.await_state(camera, "online")
    time.sleep(12)
    return cameras


def say_cpu(service: Service, count: int) -> None:
    share = cores_used(service.process.pid, CPU_S) / count
    stages = service.get("stats")["stage_ms"]
    print(f"{count} cameras: {share:.2%} of a core each; mean ms a stage {stages}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cameras", type=int, default=40)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--quiet-only", action="store_true", help="no fire: for a long run")
    options = parser.parse_args()
    quiet, burns = Kind().clip(options.data), not options.quiet_only
    with (
        tempfile.TemporaryDirectory() as name,
        MediaMtx(Path(name)) as rtsp,
        staggered(rtsp, quiet, min(STREAMS, options.cameras) + 1) as (spare, *streams),
        Service(Path(name)) as service,
    ):
        trials = Trials(service, spare, options.data)
        print(f"No camera: {cores_used(service.process.pid, 10):.2%} of a core")
        if burns:
            for _ in range(LONE_TRIALS):
                trials.run()
            print(f"Alone, {trials.report()}", flush=True)
        cameras = add(service, streams[::2], FEW)
        say_cpu(service, FEW)
        cameras += add(service, streams[1::2] + streams[::2], options.cameras - FEW)
        with Looks(service, cameras) as looks:
            end_at = time.monotonic() + 60 * options.minutes
            say_cpu(service, len(cameras))
            while time.monotonic() < end_at:
                trials.run() if burns else time.sleep(1)
        sixths = [round(median(part)) for part in np.array_split(looks.megabytes, 6)]
        print(f"For {options.minutes:g} minutes: {looks}")
        print(f"MB in each sixth of that: {sixths}; at most {max(looks.megabytes):.0f}", flush=True)
        if burns:
            print(f"Among them, {trials.report()}", flush=True)
            with Looks(service, cameras) as looks, service.events() as events:
                for stream in streams:
                    stream.clip = Kind().clip(options.data, ONSETS_S[0])
                events.listen(STORM_S)
            alerted = {event["data"]["camera_id"] for event in events.of("alert.opened")}
            print(f"With all burning for {STORM_S} s, {len(alerted)} alerted: {looks}")
            print(f"MB at most: {max(looks.megabytes):.0f}")


if __name__ == "__main__":
    main()
