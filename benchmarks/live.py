"""Time the real service on RTSP cameras: how soon one alerts, and how eight are batched.

python -m benchmarks.live ../shared/data/clips/fire/roof.mp4
"""

import argparse
import random
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from benchmarks.streams import cpu_s
from tests.support.mediamtx import MediaMtx
from tests.support.publisher import Publisher
from tests.support.service import Service

BURNING_CAMERAS = 8
BATCHING_S = 30.0


def time_to_alert_s(service: Service, url: str) -> float:
    """The time from just before the POST to the event's arrival on the WebSocket."""
    with service.events() as events:
        began_at = time.monotonic()
        camera = service.add(url)
        events.next("alert.opened", camera_id=camera)
        taken_s = time.monotonic() - began_at
    service.http.delete(f"/api/v1/cameras/{camera}").raise_for_status()
    return taken_s


def measure_batching(service: Service, rtsp: MediaMtx, clip: Path, rng: random.Random) -> None:
    """Measure the batches of cameras whose streams are out of step, as real ones are."""
    with ExitStack() as stack, service.events() as events:
        for number in range(BURNING_CAMERAS):
            service.add(stack.enter_context(Publisher(clip, rtsp.url(f"open{number}"))).url)
            time.sleep(rng.uniform(0, 2))
        for _ in range(BURNING_CAMERAS):
            events.next("alert.opened")
        before, cpu_before_s = service.get("stats"), cpu_s(service.process.pid)
        events.listen(BATCHING_S)
        after, used_s = service.get("stats"), cpu_s(service.process.pid) - cpu_before_s
    frames, batches, span_s = (
        after[name] - before[name] for name in ("frames_batched", "batches", "uptime_s")
    )
    print(
        f"{BURNING_CAMERAS} burning cameras for {span_s:.0f} s: mean batch {frames / batches:.2f}, "
        f"{frames / span_s / BURNING_CAMERAS:.1f} looks a second each, "
        f"{sum(camera['frames_stale'] for camera in after['cameras'])} stale, "
        f"{len(events.of('alert.opened'))} alerts, {used_s / span_s:.0%} of one core"
    )
    print(f"Mean ms a stage: {after['stage_ms']}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clip", type=Path, help="H.264 or H.265, burning throughout")
    parser.add_argument("--trials", type=int, default=20)
    options, rng = parser.parse_args(), random.Random(0)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with MediaMtx(folder) as rtsp, Service(folder) as service:
            print(f"Device: {service.get('stats')['device']}")
            times_s = []
            with Publisher(options.clip, rtsp.url("open")) as camera:
                for _ in range(options.trials):
                    # So that trials join at all points of the clip, and between its keyframes.
                    time.sleep(rng.uniform(0, 2))
                    times_s.append(time_to_alert_s(service, camera.url))
            print(
                f"Registering to alert, {options.trials} trials: median {median(times_s):.1f} s, "
                f"from {min(times_s):.1f} to {max(times_s):.1f} s"
            )
            measure_batching(service, rtsp, options.clip, rng)


if __name__ == "__main__":
    main()
