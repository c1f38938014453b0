"""What a client of the chaos run saw, and the checks of the service's record against it."""

import contextlib
import threading
import time
from collections import Counter
from datetime import datetime
from typing import Self

import httpx
from websockets.exceptions import WebSocketException

from benchmarks.chaos_site import Camera, Site
from tests.support.network import eventually
from tests.support.service import Json, Service
from tests.support.web import Web

BLIND_LIMIT_S = 20.0
# A fire that was analysed for this long must have an alert.
SEEN_ENOUGH_S = 12
# Longer without a `stats` event is a service that is down, which its silence reports.
SILENT_S = 2.5
DELIVERED = ("alert.opened", "alert.escalated", "alert.resolved", "camera.fault", "service.fault")


class Record:
    """A subscriber that reconnects with `since`, as a careful client does."""

    def __init__(self, service: Service, site: Site) -> None:
        self._service, self._site, self._stop = service, site, threading.Event()
        self._seen: dict[int, Json] = {}
        self._faults: set[str] = set()
        """The cameras with a fault that stands, and the service's reasons."""
        self._analysed: dict[str, tuple[int, float]] = {}
        """Each camera's count of frames, and when it last rose."""
        self._looks: dict[str, list[float]] = {camera.id: [] for camera in site.cameras}
        self._heard_at = time.time()
        self._unreported_s: dict[str, float] = {}
        self._longest_unreported_s, self._spells = 0.0, set[tuple[str, float]]()
        self._worst = ("", 0)
        """The camera of the longest, and the seq of the last event by then."""
        self._confirmed: dict[str, list[str]] = {}
        self._tried: dict[str, str] = {}
        self._thread = threading.Thread(target=self._listen, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()

    def write(self, camera: Camera, number: int) -> None:
        """Rename a camera right before a fault."""
        name = self._tried[camera.id] = f"{camera.name} ({number})"
        self._service.patch(f"cameras/{camera.id}", name=name)
        self._confirmed.setdefault(camera.id, []).append(name)

    def check(self, receiver: Web) -> list[str]:
        service = self._service
        with contextlib.suppress(AssertionError):
            eventually(
                lambda: all(c["state"] == "online" for c in service.get("cameras")["items"]), 150
            )
        seen, log = dict(self._seen), self._read_log()
        with contextlib.suppress(AssertionError):
            eventually(lambda: not service.get("channels")["items"][0]["pending"])
        broken = [f"event {seq} was seen, and is lost" for seq in seen if log.get(seq) != seen[seq]]
        delivered = {(event["type"], event["time"]) for event in receiver.events()}
        broken += [
            f"event {seq}, {event['type']}, was not delivered"
            for seq, event in log.items()
            if event["type"] in DELIVERED
            and "channel_id" not in event["data"]
            and (event["type"], event["time"]) not in delivered
        ]
        alerts = service.get("alerts", limit=1000)["items"]
        audited = Counter(
            e["subject_id"]
            for e in service.get("audit", limit=1000)["items"]
            if e["action"] == "camera.changed"
        )
        for camera in self._site.cameras:
            broken += self._check_fires(camera, [a for a in alerts if a["camera_id"] == camera.id])
            shown, names = service.get(f"cameras/{camera.id}"), self._confirmed.get(camera.id, [])
            if names and (
                shown["name"] not in (names[-1], self._tried[camera.id])
                or audited[camera.id] < len(names)
            ):
                broken.append(f"{camera.name}: a confirmed write is lost")
            if shown["state"] != "online":
                broken.append(f"{camera.name} is still {shown['state']}: {shown['faults']}")
        if not (
            self._thread.is_alive() and seen and self._spells and time.time() - self._heard_at < 10
        ):
            broken.append("this record is no proof: it saw no event or blind spell, or broke off")
        if self._longest_unreported_s > BLIND_LIMIT_S:
            name, seq = self._worst
            broken.append(f"{name} was blind for {self._longest_unreported_s:.1f} s unreported")
            broken += [f"  {event}" for n, event in log.items() if seq - 12 < n <= seq + 3]
        return broken

    def summary(self) -> str:
        kinds = Counter(event["type"] for event in self._seen.values())
        return (
            f"{len(self._seen)} events seen: {dict(kinds)}\n"
            f"{sum(len(camera.fires) for camera in self._site.cameras)} fires, "
            f"{sum(map(len, self._confirmed.values()))} confirmed writes, "
            f"{len(self._spells)} blind spells over {BLIND_LIMIT_S:g} s; "
            f"the longest that one went unreported was {self._longest_unreported_s:.1f} s"
        )

    def _check_fires(self, camera: Camera, alerts: list[Json]) -> list[str]:
        spans = [(_unix(a["opened_at"]), _unix(a["resolved_at"])) for a in alerts]
        starts = [fire[0] for fire in camera.fires]
        broken = [
            f"{camera.name} alerted without a fire"
            for opened, _ in spans
            if opened < min(starts, default=time.time())
        ]
        for fire, following in zip(camera.fires, [*starts[1:], time.time()], strict=False):
            began, ended = fire[0], fire[-1] if len(fire) > 1 else time.time()
            if (count := sum(began <= opened < following for opened, _ in spans)) > 1:
                broken.append(f"{camera.name} had {count} alerts for one fire")
            looks = [at for at in self._looks[camera.id] if began < at < ended]
            # Standing at the last of them, so that one that resolved in mid-fire does not count.
            if len(looks) >= SEEN_ENOUGH_S and not any(
                o < following and r > looks[-1] for o, r in spans
            ):
                broken.append(f"{camera.name} had no alert for a fire")
            calm = [at for at in self._looks[camera.id] if ended < at < following]
            if len(calm) >= 3 * SEEN_ENOUGH_S and any(o < ended and r > calm[-1] for o, r in spans):
                broken.append(f"{camera.name} kept an alert long after its fire")
        return broken

    def _read_log(self) -> dict[int, Json]:
        with self._service.events(since=0) as events:
            events.next("stats")
            return {event["seq"]: event for event in events.stored()}

    def _listen(self) -> None:
        while not self._stop.wait(0.1):
            quiet = contextlib.suppress(OSError, WebSocketException, httpx.HTTPError)
            with quiet, self._service.events(since=max(self._seen, default=0)) as events:
                while not self._stop.is_set():
                    self._take(events.next())
                    events.seen.clear()

    def _take(self, event: Json) -> None:
        data = event["data"]
        if "seq" in event:
            self._seen[event["seq"]] = event
        if event["type"].endswith(".fault"):
            self._faults.add(data.get("camera_id") or data["reason"])
        elif event["type"].endswith(".recovered"):
            self._faults.discard(data.get("camera_id") or data["reason"])
        elif event["type"] == "stats":
            self._watch_for_blindness(
                {camera["id"]: camera["frames_analysed"] for camera in data["cameras"]}
            )

    def _watch_for_blindness(self, analysed: dict[str, int]) -> None:
        """Blind is what we know to be dark, or what the service's own count shows to be."""
        now = time.time()
        step_s, self._heard_at = now - self._heard_at, now
        for camera in self._site.cameras:
            count, risen_at = self._analysed.get(camera.id, (0, now))
            if analysed[camera.id] > count:
                self._looks[camera.id].append(risen_at := now)
            self._analysed[camera.id] = (analysed[camera.id], risen_at)
            since = min(filter(None, (risen_at, camera.stalled_at, self._site.dark_since)))
            if now - since > BLIND_LIMIT_S:
                self._spells.add((camera.id, risen_at))
            # The unreported parts of one spell add up, whatever was reported between them.
            unreported_s = min(self._unreported_s.get(camera.id, 0.0), now - since)
            if not self._faults & {camera.id, "worker"} and step_s <= SILENT_S:
                unreported_s = min(unreported_s + step_s, now - since)
            self._unreported_s[camera.id] = unreported_s
            if unreported_s > self._longest_unreported_s:
                self._longest_unreported_s = unreported_s
                self._worst = (camera.name, max(self._seen, default=0))


def _unix(stamp: str | None) -> float:
    return datetime.fromisoformat(stamp).timestamp() if stamp else time.time()
