"""Files: writing them whole, never among old ones, and finding them inside a folder alone."""

import contextlib
import os
from collections.abc import Callable
from pathlib import Path

from plumewatch.errors import InputError


def write_atomically(path: Path, data: bytes, mode: int = 0o666) -> None:
    """Put the whole of `data` on disk at `path`, or leave what was there."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with open(partial, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def check_new_folder(out: Path) -> None:
    """Refuse a folder that is not empty: old pictures would be mixed with new labels."""
    if out.exists() and any(out.iterdir()):
        raise InputError(f"{out} is not empty: choose another --out")


def find_inside(folder: Path, name: str, suits: Callable[[Path], bool]) -> Path | None:
    """The path that a client names, if after all links it lies inside the folder, and `suits`."""
    with contextlib.suppress(OSError, ValueError, RuntimeError):
        path = (folder / name).resolve()
        if path.is_relative_to(folder.resolve()) and suits(path):
            return path
    return None
