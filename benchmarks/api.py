"""The API's answers with a million stored events, 100 subscribers, 40 cameras and a fire.

python -m benchmarks.api
"""

import asyncio
import itertools
import multiprocessing
import sqlite3
import tempfile
import time
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import numpy as np
from websockets.asyncio.client import connect

from plumewatch.assets import DEMO_FOOTAGE, SAMPLE_FIRE, SAMPLE_QUIET
from tests.support.service import Service

EVENTS = 1_000_000
EVENTS_AN_ALERT = 10
SUBSCRIBERS = 100
CAMERAS = 40
MEASURED_S = 65
COUNT = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?) "


def fill(database: Path) -> None:
    """Fill the database with copies of its one real alert and event."""
    with closing(sqlite3.connect(database)) as db, db:
        for table, key, count, changes in (
            ("alerts", "number", EVENTS // EVENTS_AN_ALERT, {"id": "printf('%032x', i)"}),
            ("events", "seq", EVENTS, {"subject_id": f"printf('%032x', i / {EVENTS_AN_ALERT})"}),
        ):
            names = [row[1] for row in db.execute(f"PRAGMA table_info({table})") if row[1] != key]
            values = ", ".join(changes.get(name, f'"{name}"') for name in names)
            first = f"(SELECT * FROM {table} ORDER BY {key} LIMIT 1)"
            columns = ", ".join(f'"{name}"' for name in names)
            db.execute(
                f"{COUNT} INSERT INTO {table} ({columns}) SELECT {values} FROM n, {first}", [count]
            )


def subscribe(url: str, headers: dict[str, str]) -> None:
    async def one() -> None:
        async with connect(url, additional_headers=headers, proxy=None) as socket:
            async for _ in socket:
                pass
        raise ConnectionError("a subscriber was closed")

    async def every() -> None:
        await asyncio.gather(*(one() for _ in range(SUBSCRIBERS)))

    asyncio.run(every())


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        service = Service(Path(name), "--media-dir", DEMO_FOOTAGE)
        with service, service.events() as events:
            burning = service.add(f"file://{SAMPLE_FIRE.name}")
            old = events.next("alert.opened")["data"]["id"]
            service.patch(f"alerts/{old}", state="resolved")
            service.patch(f"cameras/{burning}", paused=True)
        fill(service.data_dir / "plumewatch.db")
        with service:
            quiet = [service.add(f"file://{SAMPLE_QUIET.name}") for _ in range(CAMERAS - 1)]
            service.patch(f"cameras/{burning}", paused=False)
            listeners = multiprocessing.get_context("spawn").Process(
                target=subscribe, args=(service.events_url, service.headers), daemon=True
            )
            listeners.start()
            time.sleep(15)
            paths = ["cameras", f"cameras/{burning}", "stats", f"alerts/{old}", "alerts"]
            paths += ["alerts?state=open", f"alerts?camera_id={quiet[0]}", "alerts?verdict=real"]
            paths += [f"alerts?opened_{end}=2020-01-01T00:00:00Z" for end in ("from", "before")]
            paths += ["PATCH", "the first event after an old since"]
            times_ms, end_at = defaultdict(list), time.monotonic() + MEASURED_S
            for number, path in enumerate(itertools.cycle(paths)):
                began_at, took_s = time.monotonic(), None
                if began_at > end_at:
                    break
                if path == "PATCH":
                    service.patch(f"cameras/{quiet[0]}", name=str(number))
                elif " " in path:
                    with service.events(since=number * 7919 % EVENTS) as events:
                        events.next()
                        took_s = time.monotonic() - began_at
                else:
                    service.http.get(f"/api/v1/{path}").raise_for_status()
                times_ms[path].append(1000 * (took_s or time.monotonic() - began_at))
                time.sleep(0.02)
            assert listeners.is_alive()
            print(f"{service.get('stats')['last_seq']} events")
            listeners.kill()
    rest = [time_ms for path, own in times_ms.items() if " " not in path for time_ms in own]
    for path, own in {**times_ms, "all of REST": rest}.items():
        middle, high = np.quantile(own, (0.5, 0.99))
        print(f"{path[:45]:45} {len(own):5} times: median {middle:5.1f} ms, p99 {high:5.1f} ms")


if __name__ == "__main__":
    main()
