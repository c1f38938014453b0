"""Calls and replies over the pipe between the hub and its own child process."""

import contextlib
import queue
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from typing import Any

from plumewatch.errors import PlumewatchError


@dataclass(frozen=True)
class Call:
    number: int
    method: str
    arguments: tuple[Any, ...] = field(repr=False)


@dataclass(frozen=True)
class Reply:
    number: int
    value: Any = None
    error: PlumewatchError | None = None


def received(pipe: Connection) -> Iterator[Any]:
    """Each message that comes, until the peer is gone."""
    with contextlib.suppress(EOFError, OSError):
        while True:
            yield pipe.recv()


class Outbox:
    """Sends from a thread of its own, so that nobody waits for a peer that has stopped reading."""

    def __init__(self, pipe: Connection) -> None:
        self._queue: queue.SimpleQueue[object] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._run, args=(pipe,), name="outbox", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def put(self, message: object) -> None:
        self._queue.put(message)

    def close(self) -> None:
        """Wait until all is sent, or the peer is gone."""
        self._queue.put(None)
        self._thread.join()

    def _run(self, pipe: Connection) -> None:
        with contextlib.suppress(OSError):
            while (message := self._queue.get()) is not None:
                pipe.send(message)
