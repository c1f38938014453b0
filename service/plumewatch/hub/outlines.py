"""The outline of each camera's usual view."""

import contextlib

from plumewatch.files import write_atomically
from plumewatch.store.folder import DataFolder


class Outlines:
    """A disk that fails costs only this: the view is learnt anew after the next start."""

    def __init__(self, folder: DataFolder) -> None:
        self._folder = folder
        self._known: dict[str, bytes | None] = {}

    def of(self, camera_id: str) -> bytes | None:
        if camera_id not in self._known:
            with contextlib.suppress(OSError):
                self._known[camera_id] = self._folder.outline_path(camera_id).read_bytes()
        return self._known.get(camera_id)

    def keep(self, camera_id: str, outline: bytes) -> None:
        self._known[camera_id] = outline
        with contextlib.suppress(OSError):
            write_atomically(self._folder.outline_path(camera_id), outline, 0o600)

    def forget(self, camera_id: str) -> None:
        try:
            self._folder.outline_path(camera_id).unlink(missing_ok=True)
        except OSError:
            self._known[camera_id] = None
        else:
            self._known.pop(camera_id, None)
