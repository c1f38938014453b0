"""Disks of our own that are small, full, failing, slow or hung."""

import contextlib
import ctypes
import errno
import mmap
import os
import shutil
import subprocess
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path


@contextlib.contextmanager
def small_disk(folder: Path) -> Iterator[Path]:
    """Mount a tmpfs at a new folder."""
    folder.mkdir()
    subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=500m,mode=700", "tmpfs", folder], check=True
    )
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@contextlib.contextmanager
def failing_disk(folder: Path) -> Iterator[Callable[[], object]]:
    """Mount an ext4 at a new folder. The function makes it read-only, as a disk error does."""
    run, image = partial(subprocess.run, check=True), folder.with_suffix(".img")
    folder.mkdir()
    run(["mkfs.ext4", "-q", image, "400M"])
    run(["mount", "-o", "loop,errors=remount-ro", image, folder])
    try:
        # Some kernels report the remount itself as refused.
        yield partial(subprocess.run, ["mount", "-o", "remount,abort", folder])
    finally:
        run(["umount", "--lazy", folder])


@contextlib.contextmanager
def filled(folder: Path) -> Iterator[None]:
    """Not a byte is free until the block ends."""
    filler = folder / "filler"
    with filler.open("ab", buffering=0) as file, contextlib.suppress(OSError):
        os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(folder).free - 5_000_000)
        while True:
            file.write(bytes(4096))
    assert shutil.disk_usage(folder).free < 1_000_000
    try:
        yield
    finally:
        filler.unlink()


class _Controls(ctypes.Structure):
    """The same fields as `controls` in shim.c."""

    _fields_ = [
        (name, ctypes.c_int64)
        for name in (
            *("sync_delay_us", "io_delay_us", "sync_hangs", "io_hangs", "write_errno"),
            *("clock_shift_s", "calls_troubled"),
        )
    ]


class Shim:
    """Troubles `folder / "data"` and the wall clock, for the processes that have its `variables`.

    It preloads shim.c, so it needs a C compiler but no root, and nothing can be left frozen.
    """

    def __init__(self, folder: Path) -> None:
        library, controls = folder / "shim.so", folder / "shim.controls"
        source = Path(__file__).with_name("shim.c")
        subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True)
        controls.write_bytes(bytes(ctypes.sizeof(_Controls)))
        with controls.open("r+b") as file:
            self._controls = _Controls.from_buffer(mmap.mmap(file.fileno(), 0))
        self.variables = {
            "LD_PRELOAD": str(library),
            "SHIM_CONTROLS": str(controls),
            "SHIM_FOLDER": str(folder.resolve() / "data"),
        }

    @property
    def calls_troubled(self) -> int:
        """How many calls have been delayed, held or failed so far."""
        return int(self._controls.calls_troubled)

    def slow(self, delay_s: float = 0.5, *, all_io: bool = False) -> AbstractContextManager[None]:
        """Delay each fsync, or each read, write, open and stat as well."""
        return self._setting("io_delay_us" if all_io else "sync_delay_us", round(1e6 * delay_s))

    def hung(self, *, all_io: bool = True) -> AbstractContextManager[None]:
        """Hold every call, or only each fsync, until the block ends."""
        return self._setting("io_hangs" if all_io else "sync_hangs", 1)

    def failing_writes(self, error: int = errno.EIO) -> AbstractContextManager[None]:
        return self._setting("write_errno", error)

    def clock_shifted(self, shift_s: int) -> AbstractContextManager[None]:
        return self._setting("clock_shift_s", shift_s)

    @contextlib.contextmanager
    def _setting(self, name: str, value: int) -> Iterator[None]:
        setattr(self._controls, name, value)
        try:
            yield
        finally:
            setattr(self._controls, name, 0)
