"""Scans of satellite scenes: a stored queue, worked off one at a time."""

import contextlib
import importlib.util
import logging
import threading
import uuid
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, StringConstraints
from sqlalchemy import func, select

from plumewatch.errors import ConflictError, InputError, NotFoundError, missing_extra
from plumewatch.files import find_inside
from plumewatch.hub.background_scan import BackgroundScan
from plumewatch.hub.pages import read_page
from plumewatch.hub.schemas.common import Page
from plumewatch.records import ONE_LINE, Record, check_bbox
from plumewatch.store.journal import Journal
from plumewatch.store.tables import SceneRow
from plumewatch.vision.boxes import Box

log = logging.getLogger(__name__)

MAX_WAITING = 100
# A receiver's limit on a message's size must not lose the whole scan.
_PLUMES_IN_AN_EVENT = 100
_RETRY_S = 2.0
_WAITING = SceneRow.finished_at.is_(None)


class NewScene(Record):
    path: Annotated[str, StringConstraints(min_length=1, max_length=1000, pattern=ONE_LINE)]
    """A path inside `--media-dir` to anything that `plumewatch scan` reads."""
    bbox: Annotated[Box, AfterValidator(check_bbox)] | None = None
    """The area to scan: west, south, east and north, in degrees."""
    min_score: Annotated[float, Field(ge=0, le=1)] | None = None
    offset: Annotated[int, Field(ge=-10_000, le=0)] | None = None
    """The offset that is added to each value, whatever the metadata says."""


class Scene(NewScene):
    id: str
    state: Literal["queued", "running", "scanned", "failed"]
    message: str | None
    """How many plumes were found, or why it failed."""
    plume_count: int | None
    created_at: datetime
    finished_at: datetime | None


class Scenes:
    """The queue of scans. It is stored, so a scan that a stop cuts short begins again."""

    def __init__(self, journal: Journal, media_dir: Path | None, model: Path) -> None:
        self._journal, self._media_dir, self._model = journal, media_dir, model.absolute()
        self._wake, self._stopping, self._lock = threading.Event(), False, threading.Lock()
        self._running: tuple[str, BackgroundScan] | None = None
        self._finished_number = 0
        """The number of the last scan that is over, though a failing disk may not say so yet."""
        self._changing = threading.Lock()
        """The lock that keeps the end of a scan from bringing back a deleted scene."""
        self._thread = threading.Thread(target=self._run, name="scenes", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        with self._lock:
            self._stopping = True
            if self._running:
                self._running[1].kill()
        self._wake.set()
        self._thread.join(_RETRY_S)

    def add(self, new: NewScene, by: str) -> Scene:
        self._locate(new.path)
        if not importlib.util.find_spec("rasterio"):
            raise ConflictError(missing_extra("a scene", "satellite"))
        with self._journal.read() as session:
            waiting = session.scalars(select(func.count()).where(_WAITING)).one()
        if waiting >= MAX_WAITING:
            raise ConflictError(f"{MAX_WAITING} scenes are waiting; add more when they are done")
        with self._journal.write() as tx:
            row = SceneRow(id=uuid.uuid4().hex, request=new.model_dump(), created_at=tx.now)
            tx.put(row)
            tx.audit(by, "scene.added", row.id, new.path)
        self._wake.set()
        return self._show(row)

    def page(self, cursor: int | None, limit: int) -> Page[Scene]:
        return read_page(self._journal, SceneRow, self._show, cursor, limit)

    def get(self, scene_id: str) -> Scene:
        return self._show(self._require(scene_id))

    def plumes(self, scene_id: str) -> dict[str, Any]:
        with self._journal.read() as session:
            geojson = session.scalar(select(SceneRow.geojson).where(SceneRow.id == scene_id))
        if geojson is None:
            raise ConflictError(f"this scene has no result: it is {self.get(scene_id).state}")
        return dict(geojson)

    def delete(self, scene_id: str, by: str) -> None:
        """Delete a scene, and give up its scan if that is not over."""
        with self._changing:
            row = self._require(scene_id)
            with self._journal.write() as tx:
                tx.remove(row)
                tx.audit(by, "scene.deleted", row.id, row.request["path"])
        with self._lock:
            if self._running and self._running[0] == scene_id:
                self._running[1].kill()

    def _require(self, scene_id: str) -> SceneRow:
        with self._journal.read() as session:
            if row := session.scalar(select(SceneRow).where(SceneRow.id == scene_id)):
                return row
        raise NotFoundError("there is no such scene")

    def _locate(self, name: str) -> Path:
        if self._media_dir is None:
            raise InputError("scenes are off: start the service with --media-dir")
        if path := find_inside(self._media_dir, name, Path.exists):
            return path
        # One message for both cases, so that it tells nothing of the files outside.
        raise InputError("the path names no file or folder inside --media-dir")

    def _show(self, row: SceneRow) -> Scene:
        running = self._running
        waiting = "running" if running and running[0] == row.id else "queued"
        ended = "failed" if row.plume_count is None else "scanned"
        names = ("id", "message", "plume_count", "created_at", "finished_at")
        facts = {name: getattr(row, name) for name in names}
        facts["state"] = ended if row.finished_at else waiting
        return Scene.model_validate(row.request | facts)

    def _run(self) -> None:
        while not self._stopping:
            self._wake.clear()
            try:
                later = select(SceneRow).where(_WAITING, SceneRow.number > self._finished_number)
                with self._journal.read() as session:
                    row = session.scalar(later.order_by(SceneRow.number).limit(1))
                if row:
                    self._finish(row, self._scan(row))
                else:
                    self._wake.wait()
            except Exception:
                log.exception("The scenes could not be read or recorded")
                self._wake.wait(_RETRY_S)
            self._running = None

    def _scan(self, row: SceneRow) -> dict[str, Any] | str:
        """Scan a scene, and give its GeoJSON or why there is none."""
        options = {k: v for k, v in row.request.items() if k != "path" and v is not None}
        options |= {"model": self._model, "within": self._media_dir}
        try:
            with self._lock:
                if self._stopping:
                    return "the service stopped"
                scan = BackgroundScan(self._locate(row.request["path"]), options)
                self._running = row.id, scan
            return scan.result()
        except InputError as error:
            return str(error)
        except OSError as error:
            return f"the scan could not run: {error.strerror}"

    def _finish(self, old: SceneRow, result: dict[str, Any] | str) -> None:
        if self._stopping and isinstance(result, str):
            return
        with self._changing, contextlib.suppress(NotFoundError):
            self._require(old.id)
            self._record(old, result)
        self._finished_number = old.number

    def _record(self, old: SceneRow, result: dict[str, Any] | str) -> None:
        with self._journal.write(urgent=True) as tx:
            row = SceneRow(id=old.id, request=old.request, created_at=old.created_at)
            row.finished_at, more = tx.now, {}
            if isinstance(result, str):
                row.message = result
            else:
                plumes = result["features"]
                row.geojson, row.plume_count = result, len(plumes)
                row.message = f"{len(plumes) or 'no'} plume{'s' * (len(plumes) != 1)}"
                more = {key: result[key] for key in ("product_id", "sensing_time", "notes")}
                more["plumes"] = plumes[:_PLUMES_IN_AN_EVENT]
            scene = self._show(row)
            tx.put(row)
            tx.record(f"scene.{scene.state}", row.id, scene.model_dump(mode="json") | more)
