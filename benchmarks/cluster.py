"""One real hub, with SIMULATED workers for 100, 1,000 and 10,000 cameras.

The hub, its database, its API and its placement are real. Ray, the workers and the cameras are
not: one process sends each worker's statistics every second, and five fires a second.
"""

import argparse
import contextlib
import json
import secrets
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from pathlib import Path

import httpx
import numpy as np
import psutil
from sqlalchemy import insert
from websockets.sync.client import connect

from plumewatch.clock import Clock
from plumewatch.judgement.policy import Policy
from plumewatch.store.database import open_database
from plumewatch.store.keys import KEY_FILE
from plumewatch.store.tables import CameraRow
from tests.support.network import eventually, free_port
from tests.support.postgres import Postgres
from tests.support.service import environment

_SCRAPE_INTERVAL_S = 15
_TITLES = (
    "Cameras|Start, s|Hub's CPU|Hub's memory, MB|/metrics, MB|in s|/stats, MB|stats event, MB|"
    "Alerts|Report to subscriber, ms: median|p99|most"
)


def register(url: str, key_file: Path, count: int) -> None:
    shared = {"transport": "tcp", "paused": False, "created_at": Clock().now()}
    shared["policy"] = Policy().model_dump(mode="json")
    rows = [
        {"id": uuid.uuid4().hex, "name": f"Camera {n}", "url": f"rtsp://192.0.2.1/{n}", **shared}
        for n in range(count)
    ]
    engine = open_database(url, key_file)
    with engine.begin() as connection:
        connection.execute(insert(CameraRow), rows)
    engine.dispose()


def measure(cameras: int, seconds: float, folder: Path, url: str) -> list[str]:
    """With a subscriber, and a scrape every 15 s."""
    register(url, folder / KEY_FILE, cameras)
    port, token, began_at = free_port(), secrets.token_hex(), time.monotonic()
    headers = {"Authorization": f"Bearer {token}"}
    command = [
        sys.executable,
        "-m",
        "benchmarks.simulated",
        str(cameras),
        str(folder),
        str(port),
        url,
    ]
    with contextlib.ExitStack() as stack:
        log = stack.enter_context((folder / "log").open("w"))
        hub = psutil.Process(
            stack.enter_context(
                subprocess.Popen(command, env=environment(PLUMEWATCH_TOKEN=token), stderr=log)
            ).pid
        )
        stack.callback(hub.terminate)
        http = httpx.Client(
            base_url=f"http://127.0.0.1:{port}", headers=headers, trust_env=False, timeout=60
        )

        def all_online() -> bool:
            return all(c["state"] == "online" for c in http.get("/api/v1/stats").json()["cameras"])

        eventually(lambda: "Listening" in (folder / "log").read_text())
        eventually(all_online, 120, 1)
        start_s, scrapes, done = time.monotonic() - began_at, [], threading.Event()

        def scrape() -> None:
            while not done.wait(_SCRAPE_INTERVAL_S):
                reply = http.get("/metrics").raise_for_status()
                scrapes.append((len(reply.content), reply.elapsed.total_seconds()))

        time.sleep(5)
        scraper = threading.Thread(target=scrape)
        scraper.start()
        hub.cpu_percent()
        try:
            delays_ms, event_bytes = listen(port, headers, seconds)
            share = hub.cpu_percent()
        finally:
            done.set()
            scraper.join()
        assert all_online()
        assert "Traceback" not in (folder / "log").read_text()
        size, took_s = np.mean(scrapes, 0)
        return [
            f"{cameras:,}",
            f"{start_s:.0f}",
            f"{share:.0f}%",
            f"{hub.memory_info().rss / 1e6:.0f}",
            f"{size / 1e6:.2f}",
            f"{took_s:.2f}",
            f"{len(http.get('/api/v1/stats').content) / 1e6:.2f}",
            f"{event_bytes / 1e6:.2f}",
            str(len(delays_ms)),
            *(f"{ms:.0f}" for ms in np.percentile(delays_ms, (50, 99, 100))),
        ]


def listen(port: int, headers: dict[str, str], seconds: float) -> tuple[list[float], int]:
    """Each new alert's delay in ms, and the size of a `stats` event."""
    url = f"ws://127.0.0.1:{port}/api/v1/events"
    delays_ms, size, since_ns = [], 0, time.monotonic_ns()
    with connect(url, additional_headers=headers, proxy=None) as socket:
        while time.monotonic_ns() - since_ns < seconds * 1e9:
            event = json.loads(text := socket.recv())
            if event["type"] == "stats":
                size = max(size, len(text))
            elif event["type"] == "alert.opened" and int(event["data"]["id"], 16) > since_ns:
                assert "seq" in event
                delays_ms.append((time.monotonic_ns() - int(event["data"]["id"], 16)) / 1e6)
    return delays_ms, size


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cameras", type=int, nargs="+", default=[100, 1000, 10_000])
    parser.add_argument("--seconds", type=float, default=100, help="of each; 16 at least")
    parser.add_argument("--sqlite", action="store_true", help="in place of PostgreSQL")
    options = parser.parse_args()
    print(f"SIMULATED workers\n\n| {_TITLES.replace('|', ' | ')} |\n{'|---' * 12}|")
    with contextlib.ExitStack() as stack:
        postgres = None if options.sqlite else stack.enter_context(Postgres())
        for cameras in options.cameras:
            with tempfile.TemporaryDirectory() as folder:
                url = postgres.new_database() if postgres else f"sqlite:///{folder}/hub.db"
                row = measure(cameras, options.seconds, Path(folder), url)
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
