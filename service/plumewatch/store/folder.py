"""The data folder: its lock, its token and its evidence files."""

import contextlib
import os
import re
import secrets
from pathlib import Path

from filelock import FileLock, Timeout
from sqlalchemy import URL

from plumewatch.errors import ConflictError, InputError
from plumewatch.files import write_atomically
from plumewatch.store.evidence import Evidence
from plumewatch.store.keys import KEY_FILE

EVIDENCE_FOLDER = "evidence"
_SIGNATURES_FOLDER = "outlines"
_HELD_BACK_FOLDER = "held-back"
SUBFOLDERS = (EVIDENCE_FOLDER, _SIGNATURES_FOLDER, _HELD_BACK_FOLDER)
DATABASE_FILE = "plumewatch.db"
POSTGRESQL_MARK = "uses-postgresql"


def sqlite_url(folder: Path) -> URL:
    """The URL of the SQLite database in a data folder."""
    return URL.create("sqlite", database=str(folder / DATABASE_FILE))


def own_database(folder: Path) -> URL:
    """A data folder's SQLite URL, or an error if its site has moved to PostgreSQL."""
    if (mark := folder / POSTGRESQL_MARK).exists():
        raise InputError(
            f"this site is kept in PostgreSQL: give its --database-url, or else delete {mark}"
        )
    return sqlite_url(folder)


def key_path(folder: Path, given: Path | None) -> Path:
    """Where a site's key is."""
    return given.expanduser().absolute() if given else folder / KEY_FILE


class DataFolder:
    """A site's folder, which one service holds at a time and only its user can read."""

    def __init__(self, path: Path, *, shared: bool = False) -> None:
        """Make and lock the folder. One that hubs have `shared` is left to the database's lock."""
        self.path = path.expanduser().absolute()
        self.token_path = self.path / "token"
        self.database_url = sqlite_url(self.path)
        self._evidence = self.path / EVIDENCE_FOLDER
        self._signatures = self.path / _SIGNATURES_FOLDER
        self.held_back = self.path / _HELD_BACK_FOLDER
        for folder in (self.path, self._evidence, self._signatures):
            folder.mkdir(0o700, parents=True, exist_ok=True)
        # A folder from an earlier release lacks it, and the service starts on a full disk too.
        with contextlib.suppress(OSError):
            self.held_back.mkdir(0o700, exist_ok=True)
        self._lock = FileLock(self.path / "lock", thread_local=False)
        if shared:
            return
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            raise ConflictError(f"another Plumewatch is running on {self.path}") from None

    def close(self) -> None:
        self._lock.release()

    def note_postgresql(self) -> None:
        with contextlib.suppress(OSError):
            (self.path / POSTGRESQL_MARK).touch()

    def token(self) -> str:
        """The admin token, made at first use."""
        if self.token_path.exists():
            if self.token_path.stat().st_mode & 0o077:
                self.token_path.chmod(0o600)
            if token := self.token_path.read_text("utf-8-sig", "replace").strip():
                return token
        token = secrets.token_urlsafe(32)
        write_atomically(self.token_path, f"{token}\n".encode(), 0o600)
        return token

    def evidence(self, alert_id: str, escalation: bool = False) -> Evidence:
        return Evidence(self._evidence, alert_id, escalation)

    def evidence_files(self) -> dict[str, list[os.DirEntry[str]]]:
        """Every evidence file, by its alert's id."""
        files: dict[str, list[os.DirEntry[str]]] = {}
        with os.scandir(self._evidence) as entries:
            for entry in entries:
                if named := re.match(r"\.?([0-9a-f]{32})\b", entry.name):
                    files.setdefault(named[1], []).append(entry)
        return files

    def signature_path(self, camera_id: str) -> Path:
        return self._signatures / camera_id
