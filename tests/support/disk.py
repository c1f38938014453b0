"""A small disk of our own, and filling it."""

import contextlib
import os
import shutil
import subprocess
from collections.abc import Callable, Iterator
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
