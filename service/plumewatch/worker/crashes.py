"""Finding the camera on whose thread a worker crashed.

Python's fault handler names the thread, by its number, on a pipe of its own. Each camera's thread
has written its own number there before.
"""

import faulthandler
import logging
import os
import re
import threading
from collections.abc import Callable, Iterable
from multiprocessing.connection import Connection
from typing import TextIO

log = logging.getLogger(__name__)

_LOGGED_LINES = 8


class CrashReporter:
    """Writes the crash log: which camera each thread works for, and the stacks at a crash."""

    def __init__(self, pipe: Connection | TextIO) -> None:
        self._pipe = pipe
        faulthandler.enable(pipe.fileno())

    def run_for_camera(self, camera_id: str, work: Callable[[], None]) -> None:
        """Run `work` on this thread, which belongs to the camera until then."""
        self._write_owner(camera_id)
        try:
            work()
        finally:
            self._write_owner("")

    def _write_owner(self, camera_id: str) -> None:
        os.write(self._pipe.fileno(), f"owner {threading.get_ident():#x} {camera_id}\n".encode())


def find_culprit(crash_log: Iterable[str]) -> str | None:
    """The camera whose thread crashed, if one did, from all that a `CrashReporter` has written."""
    owners: dict[int, str] = {}
    culprit, stack = None, list[str]()
    for line in crash_log:
        if owned := re.match(r"owner (0x\w+) (\w*)", line):
            owners[int(owned[1], 16)] = owned[2]
        elif crashed := re.match(r"Current thread (0x\w+)", line):
            culprit, stack = owners.get(int(crashed[1], 16)) or None, [line]
        elif stack:
            stack.append(line)
    if stack:
        log.error("The worker crashed in:\n%s", "".join(stack[:_LOGGED_LINES]).rstrip())
    return culprit
