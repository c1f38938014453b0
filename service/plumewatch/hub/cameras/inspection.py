"""Requests that a worker answers: live pictures, probes, imports and uploaded pictures."""

import base64
import threading
from concurrent.futures import Future
from dataclasses import asdict
from functools import partial
from typing import Any

from plumewatch.cameras.faults import FIXES, Fault
from plumewatch.errors import UnavailableError
from plumewatch.fleet.backend import Workers
from plumewatch.hub.cameras.importing import Imported, import_cameras
from plumewatch.hub.cameras.registry import Cameras
from plumewatch.hub.cameras.rows import source_of
from plumewatch.hub.schemas.records import Connection, Probe
from plumewatch.vision.boxes import Detection
from plumewatch.worker.messages import LivePicture

_CALL_TIMEOUT_S = 20.0
_PROBE_TIMEOUT_S = 50.0
_PROBES_AT_ONCE = 2


class Inspector:
    """Puts a client's request to a worker, and waits for the answer."""

    def __init__(self, cameras: Cameras, fleet: Workers) -> None:
        self._cameras, self._fleet = cameras, fleet
        self._probes, self._importing = threading.Semaphore(_PROBES_AT_ONCE), threading.Lock()

    def snapshot(self, camera_id: str, most_px: int | None, opened: bool) -> LivePicture:
        camera_id = self._cameras.get(camera_id).id
        live: LivePicture = _answer(self._fleet.tell(camera_id, "snapshot", most_px, opened))
        return live

    def import_cameras(self, data: bytes, by: str) -> Imported:
        check_login = partial(self._ask_camera, "check_login")
        # One at a time, or a double click would add every camera twice.
        if not self._importing.acquire(blocking=False):
            raise UnavailableError("another import is running; wait for it to end")
        try:
            return import_cameras(data, self._cameras, check_login, by)
        finally:
            self._importing.release()

    def detect(self, picture: bytes, min_score: float | None) -> list[Detection]:
        detections: list[Detection] = _answer(self._fleet.ask_any("detect", picture, min_score))
        return detections

    def probe(self, connection: Connection) -> Probe:
        if not self._probes.acquire(blocking=False):
            raise UnavailableError(f"{_PROBES_AT_ONCE} probes are running; wait for one to end")
        try:
            found = self._ask_camera("probe", connection)
        finally:
            self._probes.release()
        if isinstance(found, Fault):
            return Probe(fault=found, advice=FIXES.get(found.reason))
        facts = asdict(found)
        picture = f"data:image/jpeg;base64,{base64.b64encode(facts.pop('jpeg')).decode()}"
        return Probe(**facts, picture=picture)

    def _ask_camera(self, method: str, camera: Connection) -> Any:
        call = self._fleet.ask_any(method, source_of(camera), node_label=camera.node_label)
        return _answer(call, _PROBE_TIMEOUT_S)


def _answer(call: Future[Any], timeout_s: float = _CALL_TIMEOUT_S) -> Any:
    try:
        return call.result(timeout_s)
    except TimeoutError:
        raise UnavailableError("the worker is too busy to answer") from None
