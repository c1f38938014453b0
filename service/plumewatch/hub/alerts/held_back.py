"""Candidates that were held back, each kept for some days with its crop."""

import contextlib
import logging
import queue
import threading
import uuid
from collections.abc import Callable
from datetime import datetime
from itertools import islice
from pathlib import Path

from pydantic import ValidationError

from plumewatch.errors import NotFoundError
from plumewatch.hub.schemas.records import HeldBackCandidate, Page
from plumewatch.worker.messages import HeldBackReport

log = logging.getLogger(__name__)

# With `MOST_CROP_BYTES`, that is 4 MB for a camera and 160 MB in all.
MOST_FOR_A_CAMERA, MOST_IN_ALL = 100, 4000
# Beyond this the disk hangs, and further ones are only counted.
_MOST_UNWRITTEN = 200
_LAST_WAIT_S = 1.0


class HeldBackArchive:
    """Files, written on a thread of its own: in the database, an alarm could wait behind one.

    Each candidate is `NUMBER.json` and `NUMBER.jpg`. Their numbers rise with time.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._kept: dict[int, HeldBackCandidate] = {}
        """By number, oldest first."""
        self._by_camera: dict[str, list[int]] = {}
        self._last_number = 0
        self._read_folder()
        self._unwritten: queue.SimpleQueue[tuple[HeldBackCandidate, bytes] | None]
        self._unwritten = queue.SimpleQueue()
        self._writer = threading.Thread(target=self._write_all, name="held-back", daemon=True)
        self._writer.start()

    def __len__(self) -> int:
        return len(self._kept)

    def close(self) -> None:
        self._unwritten.put(None)
        self._writer.join(_LAST_WAIT_S)

    def keep(self, report: HeldBackReport, camera_name: str, now: datetime) -> None:
        """Returns at once."""
        held = report.candidate
        x1, y1, x2, y2 = (round(value, 4) for value in held.box)
        candidate = HeldBackCandidate.model_validate(
            {
                "id": uuid.uuid4().hex,
                "camera_id": report.camera_id,
                "camera_name": camera_name,
                "time": now,
                "label": held.label,
                "score": round(held.score, 4),
                "box": (x1, y1, x2, y2),
                "probability": round(held.probability, 4),
                "reason": reason_of(report),
            }
        )
        if self._unwritten.qsize() < _MOST_UNWRITTEN:
            self._unwritten.put((candidate, report.jpeg))

    def page(
        self, camera_id: str | None, cursor: int | None, limit: int
    ) -> Page[HeldBackCandidate]:
        """Newest first."""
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
        """Delete these, and count them."""
        with self._lock:
            old = [number for number, kept in self._kept.items() if is_over(kept)]
            for number in old:
                self._forget(number)
        self._delete(old)
        return len(old)

    def _files(self, number: int) -> tuple[Path, Path]:
        return self._folder / f"{number}.json", self._folder / f"{number}.jpg"

    def _read_folder(self) -> None:
        """What a crash has left half written is deleted."""
        stems = {path.stem for path in self._folder.glob("*.j*")}
        for number in sorted(int(stem) for stem in stems if stem.isascii() and stem.isdecimal()):
            self._last_number, (record, crop) = number, self._files(number)
            try:
                candidate = HeldBackCandidate.model_validate_json(record.read_bytes())
                self._delete(self._add(number, candidate) if crop.stat().st_size else [number])
            except (OSError, ValidationError):
                self._delete([number])

    def _write_all(self) -> None:
        has_failed = False
        while entry := self._unwritten.get():
            candidate, jpeg = entry
            number = self._last_number = self._last_number + 1
            record, crop = self._files(number)
            try:
                # Not synced, which would hold up the database's own syncs.
                for path, content in ((crop, jpeg), (record, candidate.model_dump_json().encode())):
                    path.touch(0o600)
                    path.write_bytes(content)
            except OSError as error:
                if not has_failed:
                    log.error("What is held back cannot be kept: %s", error.strerror)
                has_failed, surplus = True, [number]
            else:
                has_failed, surplus = False, self._add(number, candidate)
            self._delete(surplus)

    def _add(self, number: int, candidate: HeldBackCandidate) -> list[int]:
        """List one, and give those that made room. A restless camera pushes out only its own."""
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
    """A `HeldBackReason`."""
    return "look_alike" if report.candidate.learnt else "verifier"
