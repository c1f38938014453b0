"""What a client of the service saw, and the changes that it was told were stored."""

import contextlib
import itertools
import math
import threading
import time
from typing import Self

import httpx
from websockets.exceptions import WebSocketException

from benchmarks.chaos.ledger import Span
from benchmarks.chaos.receivers import identity
from plumewatch.judgement.tamper import TamperKind
from tests.support.service import Json, Service

BLIND_SITE = ("worker", "downtime")
"""The service's faults that say that no camera is watched."""
_WRITE_INTERVAL_S = 3.0


class Record:
    """A subscriber that reconnects with `since`, and an operator who keeps renaming a camera."""

    def __init__(self, service: Service, renamed_id: str) -> None:
        self._service, self.renamed_id, self._stop = service, renamed_id, threading.Event()
        self.stored: dict[int, Json] = {}
        self.unstored: dict[str, float] = {}
        """The identity of each event that came ahead of the store, and when."""
        self.timeline: list[tuple[float, Json]] = []
        self.confirmed_names: list[str] = []
        self.unanswered_names: list[str] = []
        self._shown: dict[str, list[Span]] = {}
        self._stored_faults: set[str] = set()
        self._threads = [
            threading.Thread(target=work, daemon=True) for work in (self._listen, self._write)
        ]

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        for thread in self._threads:
            thread.join()

    def shown(self, *faults: str) -> list[Span]:
        """When these stood: each a service's reason, or a channel's or a camera's id."""
        return [span for fault in faults for span in self._shown.get(fault, [])]

    def stands(self, *faults: str) -> bool:
        return any(end == math.inf for _, end in self.shown(*faults))

    def _write(self) -> None:
        service = self._service
        with httpx.Client(headers=service.headers, timeout=30, trust_env=False) as client:
            for name in (f"name {number}" for number in itertools.count()):
                if self._stop.wait(_WRITE_INTERVAL_S):
                    return
                url = f"{service.url}/api/v1/cameras/{self.renamed_id}"
                try:
                    if client.patch(url, json={"name": name}).status_code == 200:
                        self.confirmed_names.append(name)
                except httpx.HTTPError:
                    self.unanswered_names.append(name)

    def _listen(self) -> None:
        while not self._stop.wait(0.1):
            quiet = contextlib.suppress(OSError, WebSocketException)
            with quiet, self._service.events(since=max(self.stored, default=0)) as events:
                # What came unstored may have died with the service. If not, it comes again.
                for fault in list(self._shown):
                    self._show(fault, fault in self._stored_faults)
                ahead: set[str] = set()
                while not self._stop.is_set():
                    self._take(events.next(), ahead)
                    events.seen.clear()

    def _take(self, event: Json, ahead: set[str]) -> None:
        if event["type"] in ("stats", "gap"):
            return
        data, is_stored = event["data"], "seq" in event
        is_news = identity(event) not in ahead
        self.timeline.append((time.monotonic(), event))
        if is_stored:
            self.stored[event["seq"]] = event
        else:
            ahead.add(identity(event))
            self.unstored.setdefault(identity(event), time.monotonic())
        news = event["type"].partition(".")[2]
        # A fault of the picture does not tell of a lost stream.
        if news in ("fault", "recovered") and data["reason"] not in list(TamperKind):
            fault = data.get("camera_id") or data.get("channel_id") or data["reason"]
            if is_stored:
                (self._stored_faults.add if news == "fault" else self._stored_faults.discard)(fault)
            if is_news:
                self._show(fault, news == "fault")

    def _show(self, fault: str, stands: bool) -> None:
        spans = self._shown.setdefault(fault, [])
        if stands and not self.stands(fault):
            spans.append((time.monotonic(), math.inf))
        elif not stands and self.stands(fault):
            spans[-1] = (spans[-1][0], time.monotonic())
