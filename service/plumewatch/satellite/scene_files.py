"""A scene's files, in a folder or a zip."""

import os
import shutil
import zipfile
import zlib
from itertools import count, islice
from pathlib import Path, PurePosixPath

from plumewatch.errors import InputError

MAX_UNPACKED_BYTES = 4_000_000_000
"""The most that a zip may unpack to. A whole product is a little over 1 GB."""
MAX_FILES = 2000
_MAX_TEXT_BYTES = 20_000_000


class SceneFiles:
    """A scene's files in a folder, by relative name. No link may lead out of `boundary`."""

    def __init__(self, path: Path, boundary: Path | None) -> None:
        self.path, self.boundary = path, boundary.resolve() if boundary else None

    def names(self) -> list[PurePosixPath]:
        """Every file at any depth, but for hidden ones."""
        files = (Path(top, name) for top, _, names in os.walk(self.path) for name in names)
        found = [file.relative_to(self.path).as_posix() for file in islice(files, MAX_FILES + 1)]
        return self._visible(found)

    def has(self, name: PurePosixPath) -> bool:
        return os.path.isfile(self.path / name)

    def file(self, name: PurePosixPath) -> Path:
        """The path at which a library can open a file."""
        path = (self.path / name).absolute()
        if self.boundary and not Path(os.path.realpath(path)).is_relative_to(self.boundary):
            raise InputError(f"{name} is a link that leads outside {self.boundary.name}")
        if not self.has(name):
            raise InputError(f"there is no file {name}")
        return path

    def text(self, name: PurePosixPath) -> bytes:
        """The bytes of a metadata file."""
        path = self.file(name)
        if path.stat().st_size > _MAX_TEXT_BYTES:
            raise InputError(f"{name} is over {_MAX_TEXT_BYTES // 10**6} MB, so it is no metadata")
        return path.read_bytes()

    def _visible(self, names: list[str]) -> list[PurePosixPath]:
        if len(names) > MAX_FILES:
            raise InputError(f"it holds over {MAX_FILES:,} files: give one scene")
        paths = sorted(map(PurePosixPath, names))
        return [p for p in paths if not any(part.startswith((".", "__MACOSX")) for part in p.parts)]


class ZipFiles(SceneFiles):
    """A scene's files in a zip. Only those asked for are unpacked, under names of our own."""

    def __init__(self, archive: zipfile.ZipFile, scratch: Path) -> None:
        super().__init__(Path(str(archive.filename)), None)
        self._archive, self._scratch, self._numbers = archive, scratch, count()
        members = [member for member in archive.infolist() if not member.is_dir()]
        # zipfile never gives more of a member than the size that is declared here.
        if (size := sum(member.file_size for member in members)) > MAX_UNPACKED_BYTES:
            raise InputError(
                f"the zip unpacks to {size / 1e9:.1f} GB, "
                f"over the limit of {MAX_UNPACKED_BYTES / 1e9:g} GB"
            )
        self._members = {PurePosixPath(m.filename.replace("\\", "/")): m for m in members}

    def names(self) -> list[PurePosixPath]:
        return self._visible([str(name) for name in self._members])

    def has(self, name: PurePosixPath) -> bool:
        return name in self._members

    def file(self, name: PurePosixPath) -> Path:
        if not self.has(name):
            raise InputError(f"there is no file {name}")
        path = self._scratch / f"{next(self._numbers)}{name.suffix}"
        try:
            with self._archive.open(self._members[name]) as packed, path.open("wb") as unpacked:
                shutil.copyfileobj(packed, unpacked)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise InputError(f"{name.name} cannot be unpacked: {error}") from None
        return path
