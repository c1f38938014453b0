"""Finding the camera on whose thread a worker crashed.

Python's fault handler names the thread, by its number, on a pipe of its own. Each camera's thread
has said its own number there before.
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

_TOLD_LINES = 8


class CrashReporter:
    """The worker's end."""

    def __init__(self, pipe: Connection | TextIO) -> None:
        self._pipe = pipe
        faulthandler.enable(pipe.fileno())

    def on_behalf(self, camera_id: str, work: Callable[[], None]) -> None:
        """Run `work` on this thread, which belongs to the camera until then."""
        self._say(camera_id)
        try:
            work()
        finally:
            self._say("")

    def _say(self, camera_id: str) -> None:
        os.write(self._pipe.fileno(), f"owner {threading.get_ident():#x} {camera_id}\n".encode())


class CrashLog:
    """The hub's end."""

    def __init__(self, pipe: Connection) -> None:
        self._culprit: str | None = None
        self._thread = threading.Thread(
            target=self._listen, args=(pipe,), name="crash_log", daemon=True
        )
        self._thread.start()

    def culprit(self) -> str | None:
        """The camera whose thread crashed, if one did. Call it once the worker has ended."""
        self._thread.join(1.0)
        return self._culprit

    def _listen(self, pipe: Connection) -> None:
        with pipe, open(pipe.fileno(), errors="replace", closefd=False) as lines:
            self._culprit = find_culprit(lines)


def find_culprit(last_words: Iterable[str]) -> str | None:
    """From all that a witness has written."""
    owners: dict[int, str] = {}
    culprit, stack = None, list[str]()
    for line in last_words:
        if owned := re.match(r"owner (0x\w+) (\w*)", line):
            owners[int(owned[1], 16)] = owned[2]
        elif crashed := re.match(r"Current thread (0x\w+)", line):
            culprit, stack = owners.get(int(crashed[1], 16)) or None, [line]
        elif stack:
            stack.append(line)
    if stack:
        log.error("The worker crashed in:\n%s", "".join(stack[:_TOLD_LINES]).rstrip())
    return culprit
