"""The signature of each camera's usual view."""

import contextlib
from collections.abc import Iterable
from functools import partial

from plumewatch.files import write_atomically
from plumewatch.store.disk_queue import DiskQueue
from plumewatch.store.folder import DataFolder

_CLOSE_TIMEOUT_S = 0.3


class SceneSignatures:
    """Keeps the signatures in memory, and on disk if it can. A lost one is learnt anew."""

    def __init__(self, folder: DataFolder) -> None:
        self._folder, self._disk = folder, DiskQueue("scene signatures")
        self._known: dict[str, bytes] = {}
        self._unwritten: set[str] = set()

    def load(self, camera_ids: Iterable[str]) -> None:
        for camera_id in camera_ids:
            with contextlib.suppress(OSError):
                self._known[camera_id] = self._folder.signature_path(camera_id).read_bytes()

    def close(self) -> None:
        self._disk.flush(_CLOSE_TIMEOUT_S - self._disk.busy_s)

    def of(self, camera_id: str) -> bytes | None:
        return self._known.get(camera_id)

    def keep(self, camera_id: str, signature: bytes) -> None:
        self._known[camera_id] = signature
        self._write_soon(camera_id)

    def forget(self, camera_id: str) -> None:
        self._known.pop(camera_id, None)
        self._write_soon(camera_id)

    def _write_soon(self, camera_id: str) -> None:
        if camera_id not in self._unwritten:
            self._unwritten.add(camera_id)
            self._disk.submit(partial(self._write, camera_id))

    def _write(self, camera_id: str) -> None:
        self._unwritten.discard(camera_id)
        path = self._folder.signature_path(camera_id)
        if signature := self._known.get(camera_id):
            write_atomically(path, signature, 0o600)
        else:
            path.unlink(missing_ok=True)
