"""Candidates that were held back, each kept for some days with its crop."""

import contextlib
import logging
import threading
import uuid
from collections.abc import Callable
from datetime import datetime
from functools import partial
from itertools import islice
from pathlib import Path

from pydantic import ValidationError

from plumewatch.errors import NotFoundError
from plumewatch.hub.schemas.common import Page
from plumewatch.hub.schemas.look_alikes import HeldBackCandidate
from plumewatch.store.disk_queue import DiskQueue
from plumewatch.worker.messages import HeldBackReport

log = logging.getLogger(__name__)

# With `MOST_CROP_BYTES`, that is 4 MB for a camera and 160 MB in all.
MOST_FOR_A_CAMERA = 100
MOST_IN_ALL = 4000
# Beyond this the disk hangs, and further ones are only counted.
_MOST_UNWRITTEN = 200
_CLOSE_TIMEOUT_S = 1.0


class HeldBackArchive:
    """Keeps the candidates as files, since in the database an alarm could wait behind one.

    Each candidate is `NUMBER.json` and `NUMBER.jpg`. Their numbers rise with time.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._kept: dict[int, HeldBackCandidate] = {}
        """The candidates by their numbers, oldest first."""
        self._by_camera: dict[str, list[int]] = {}
        self._disk, self._last_number, self._is_failing = DiskQueue("held-back"), 0, False
        self._read_folder()

    def __len__(self) -> int:
        return len(self._kept)

    def close(self, timeout_s: float = _CLOSE_TIMEOUT_S) -> None:
        self._disk.flush(timeout_s)

    def keep(self, report: HeldBackReport, camera_name: str, now: datetime) -> None:
        """Queue a candidate to be written, without waiting for the disk."""
        held = report.candidate
        candidate = HeldBackCandidate.model_validate(
            {
                "id": uuid.uuid4().hex,
                "camera_id": report.camera_id,
                "camera_name": camera_name,
                "time": now,
                "label": held.label,
                "score": round(held.score, 4),
                "box": [round(value, 4) for value in held.box],
                "probability": round(held.probability, 4),
                "reason": reason_of(report),
            }
        )
        if len(self._disk) < _MOST_UNWRITTEN:
            self._disk.submit(partial(self._write, candidate, report.jpeg))

    def page(
        self, camera_id: str | None, cursor: int | None, limit: int
    ) -> Page[HeldBackCandidate]:
        """A page of one camera's candidates or of all, newest first."""
        with self._lock:
            numbers = list(self._kept) if camera_id is None else self._by_camera.get(camera_id, [])
            older = (n for n in reversed(numbers) if cursor is None or n < cursor)
            chosen = list(islice(older, limit + 1))
            items = [self._kept[number] for number in chosen[:limit]]
        return Page(items=items, next=str(chosen[limit - 1]) if len(chosen) > limit else None)

    def crop(self, candidate_id: str) -> bytes:
        with self._lock:
            number = next((n for n, kept in self._kept.items() if kept.id == candidate_id), None)
        if number is not None:
            with contextlib.suppress(FileNotFoundError):
                return self._files(number)[1].read_bytes()
        raise NotFoundError("there is no such candidate, or it is no longer kept")

    def prune(self, is_over: Callable[[HeldBackCandidate], bool]) -> int:
        """Delete the candidates that `is_over` picks, and return their count."""
        with self._lock:
            old = [number for number, kept in self._kept.items() if is_over(kept)]
            for number in old:
                self._forget(number)
        self._delete(old)
        return len(old)

    def _files(self, number: int) -> tuple[Path, Path]:
        return self._folder / f"{number}.json", self._folder / f"{number}.jpg"

    def _read_folder(self) -> None:
        """List the stored candidates, and delete what a crash has left half written."""
        stems = {path.stem for path in self._folder.glob("*.j*")}
        for number in sorted(int(stem) for stem in stems if stem.isascii() and stem.isdecimal()):
            self._last_number, (record, crop) = number, self._files(number)
            try:
                candidate = HeldBackCandidate.model_validate_json(record.read_bytes())
                self._delete(self._add(number, candidate) if crop.stat().st_size else [number])
            except (OSError, ValidationError):
                self._delete([number])

    def _write(self, candidate: HeldBackCandidate, jpeg: bytes) -> None:
        number = self._last_number = self._last_number + 1
        record, crop = self._files(number)
        try:
            # Not synced, which would hold up the database's own syncs.
            for path, content in ((crop, jpeg), (record, candidate.model_dump_json().encode())):
                path.touch(0o600)
                path.write_bytes(content)
        except OSError as error:
            if not self._is_failing:
                log.error("What is held back cannot be kept: %s", error.strerror)
            self._is_failing, surplus = True, [number]
        else:
            self._is_failing, surplus = False, self._add(number, candidate)
        self._delete(surplus)

    def _add(self, number: int, candidate: HeldBackCandidate) -> list[int]:
        """List a candidate, and return the numbers that made room: those of the busiest camera."""
        with self._lock:
            self._kept[number] = candidate
            own = self._by_camera.setdefault(candidate.camera_id, [])
            own.append(number)
            if len(own) <= MOST_FOR_A_CAMERA and len(self._kept) <= MOST_IN_ALL:
                return []
            oldest = max(self._by_camera.values(), key=lambda kept: (len(kept), -kept[0]))[0]
            self._forget(oldest)
            return [oldest]

    def _forget(self, number: int) -> None:
        camera_id = self._kept.pop(number).camera_id
        self._by_camera[camera_id].remove(number)
        if not self._by_camera[camera_id]:
            del self._by_camera[camera_id]

    def _delete(self, numbers: list[int]) -> None:
        for path in (path for number in numbers for path in self._files(number)):
            with contextlib.suppress(OSError):
                path.unlink()


def reason_of(report: HeldBackReport) -> str:
    """Why the candidate was held back, as a `HeldBackReason`."""
    return "look_alike" if report.candidate.learnt else "verifier"
