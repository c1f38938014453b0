"""A dataset as one file, and a bundle's files as parts of one size."""

import itertools
import os
import tarfile
import tempfile
import zipfile
from pathlib import Path

_CHUNK_BYTES = 1 << 20


def write_dataset(folder: Path, path: Path) -> None:
    """With the files that its links lead to, since those would lead nowhere on the target."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for parent, folders, files in os.walk(folder, onerror=_raise, followlinks=True):
            for name in sorted([*folders, *files]):
                archive.write(Path(parent, name), Path(parent, name).relative_to(folder))


def split(contents: Path, part_bytes: int, folder: Path) -> list[Path]:
    """Write `contents` as a tar file in parts, of which only the last may be smaller."""
    parts: list[Path] = []
    with tempfile.TemporaryFile(dir=folder) as whole:
        with tarfile.open(fileobj=whole, mode="w") as archive:
            archive.add(contents, ".")
        size = whole.tell()
        whole.seek(0)
        for number, start in zip(itertools.count(1), range(0, size, part_bytes)):
            parts.append(folder / f"part-{number:04}")
            with parts[-1].open("wb") as part:
                for offset in range(start, end := min(start + part_bytes, size), _CHUNK_BYTES):
                    part.write(whole.read(min(_CHUNK_BYTES, end - offset)))
    return parts


def _raise(error: OSError) -> None:
    raise error
