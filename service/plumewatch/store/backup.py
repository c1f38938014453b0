"""A copy of a data folder that is whole, though its service is running."""

import contextlib
import os
import shutil
import sqlite3
import tempfile
from pathlib import Path

from sqlalchemy import URL

from plumewatch.errors import InputError
from plumewatch.files import check_new_folder, write_atomically
from plumewatch.store.folder import DATABASE_FILE, SUBFOLDERS, key_path
from plumewatch.store.site import check_site


def back_up(folder: Path, database: Path, out: Path, key_file: Path | None = None) -> int:
    """Write a new data folder, and count its files. It is called `out` only once it is whole."""
    if not database.is_file():
        raise InputError(f"there is no database {database}")
    key_file = key_path(folder, key_file)
    # A copy that cannot be served must not push a sound one out of somebody's rotation.
    check_site(folder, URL.create("sqlite", database=str(database)), key_file)
    check_new_folder(out)
    out.parent.mkdir(parents=True, exist_ok=True)
    partial = Path(tempfile.mkdtemp(".partial", f".{out.name}.", out.parent))
    try:
        # The database first: evidence is written before its alert, so none can then be missing.
        _copy_database(database, partial / DATABASE_FILE)
        files = [folder / "token"]
        for name in SUBFOLDERS:
            (partial / name).mkdir(0o700)
            files += (folder / name).glob("[!.]*")
        for file in files:
            # Retention may delete one meanwhile, and a given token has no file.
            with contextlib.suppress(FileNotFoundError):
                shutil.copy2(file, partial / file.relative_to(folder))
        # An earlier release's folder has none.
        if key_file.exists():
            write_atomically(key_path(partial, None), key_file.read_bytes(), 0o600)
        os.sync()
        partial.replace(out)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    return sum(path.is_file() for path in out.rglob("*"))


def _copy_database(source: Path, target: Path) -> None:
    target.touch(0o600)
    try:
        with (
            contextlib.closing(sqlite3.connect(source)) as live,
            contextlib.closing(sqlite3.connect(target)) as copy,
        ):
            live.backup(copy)
            (verdict,) = copy.execute("PRAGMA quick_check").fetchone()
    except sqlite3.Error as error:
        raise InputError(f"{source} could not be copied: {error}") from None
    if verdict != "ok":
        raise InputError(f"{source} is damaged: {verdict}")
