"""The data folder: its lock, its token and its evidence files."""

import secrets
from pathlib import Path

from filelock import FileLock, Timeout
from sqlalchemy import URL

from plumewatch.errors import ConflictError
from plumewatch.files import write_atomically
from plumewatch.store.evidence import Evidence

EVIDENCE_FOLDER = "evidence"


def sqlite_url(folder: Path) -> URL:
    """Of the database in a data folder."""
    return URL.create("sqlite", database=str(folder / "plumewatch.db"))


class DataFolder:
    """Held by one service at a time, and readable by its user alone."""

    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().absolute()
        self.token_path = self.path / "token"
        self.database_url = sqlite_url(self.path)
        self._evidence = self.path / EVIDENCE_FOLDER
        for folder in (self.path, self._evidence):
            folder.mkdir(0o700, parents=True, exist_ok=True)
        self._lock = FileLock(self.path / "lock", thread_local=False)
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            raise ConflictError(f"another Plumewatch is running on {self.path}") from None

    def close(self) -> None:
        self._lock.release()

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
