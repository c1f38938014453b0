"""Giving back the memory of frames that are gone."""

import ctypes
import gc
import platform
import time

from plumewatch.vision.devices import usable_cores

_INTERVAL_S = 10.0
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_ARENA_MAX = -8


def share_heaps() -> None:
    """Limit glibc's heaps, before threads start. It would make 8 a core, each keeping its peak."""
    if _GLIBC:
        _GLIBC.mallopt(_M_ARENA_MAX, max(1, usable_cores() // 2))


def keep_returning_memory() -> None:
    """Collect garbage regularly, or Python may keep a deleted camera's frames for hours."""
    # What is loaded by now stays, and need not be searched each time.
    gc.freeze()
    while True:
        time.sleep(_INTERVAL_S)
        gc.collect()
        if _GLIBC:
            _GLIBC.malloc_trim(0)
