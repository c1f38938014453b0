"""Requests that a worker answers: live pictures, probes, imports and uploaded pictures."""

import base64
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import asdict
from functools import partial
from typing import TypeVar

from plumewatch.cameras.faults import FIXES, Fault
from plumewatch.cameras.source import Source
from plumewatch.errors import UnavailableError
from plumewatch.fleet.fleet import Fleet
from plumewatch.hub.cameras.importing import Imported, import_cameras
from plumewatch.hub.cameras.registry import Cameras
from plumewatch.hub.cameras.rows import source_of
from plumewatch.hub.schemas.cameras import Connection, Probe
from plumewatch.vision.boxes import Detection
from plumewatch.worker.interface import WorkerCalls
from plumewatch.worker.messages import LivePicture

T = TypeVar("T")

_CALL_TIMEOUT_S = 20.0
_PROBE_TIMEOUT_S = 50.0
_PROBES_AT_ONCE = 2


class Inspector:
    """Puts a client's request to a worker, and waits for the answer."""

    def __init__(self, cameras: Cameras, fleet: Fleet) -> None:
        self._cameras, self._fleet = cameras, fleet
        self._probes, self._importing = threading.Semaphore(_PROBES_AT_ONCE), threading.Lock()

    def snapshot(self, camera_id: str, most_px: int | None, opened: bool) -> LivePicture:
        camera_id = self._cameras.get(camera_id).id
        return _answer(self._fleet.call(WorkerCalls.snapshot, camera_id, most_px, opened))

    def import_cameras(self, data: bytes, by: str) -> Imported:
        check_login = partial(self._ask_camera, WorkerCalls.check_login)
        # One at a time, or a double click would add every camera twice.
        if not self._importing.acquire(blocking=False):
            raise UnavailableError("another import is running; wait for it to end")
        try:
            return import_cameras(data, self._cameras, check_login, by)
        finally:
            self._importing.release()

    def detect(self, picture: bytes, min_score: float | None) -> list[Detection]:
        return _answer(self._fleet.call_any(None, WorkerCalls.detect, picture, min_score))

    def probe(self, connection: Connection) -> Probe:
        if not self._probes.acquire(blocking=False):
            raise UnavailableError(f"{_PROBES_AT_ONCE} probes are running; wait for one to end")
        try:
            found = self._ask_camera(WorkerCalls.probe, connection)
        finally:
            self._probes.release()
        if isinstance(found, Fault):
            return Probe(fault=found, advice=FIXES.get(found.reason))
        facts = asdict(found)
        picture = f"data:image/jpeg;base64,{base64.b64encode(facts.pop('jpeg')).decode()}"
        return Probe(**facts, picture=picture)

    def _ask_camera(self, method: Callable[[WorkerCalls, Source], T], camera: Connection) -> T:
        call = self._fleet.call_any(camera.node_label, method, source_of(camera))
        return _answer(call, _PROBE_TIMEOUT_S)


def _answer(call: Future[T], timeout_s: float = _CALL_TIMEOUT_S) -> T:
    try:
        return call.result(timeout_s)
    except TimeoutError:
        raise UnavailableError("the worker is too busy to answer") from None
