"""A time limit on a whole exchange, in whichever library it runs.

A socket's own timeout starts anew with each byte, so a peer that drips would hold it for ever.
"""

import contextlib
import errno
import functools
import socket
import sys
import threading
from contextvars import ContextVar
from typing import Any, Self

_entered: ContextVar[tuple["Deadline", ...]] = ContextVar("deadlines", default=())


class Deadline:
    """Shuts down the connections that its `with` block has made or watched, once time is up."""

    def __init__(self, limit_s: float) -> None:
        self.passed = False
        self._lock = threading.Lock()
        self._sockets: list[socket.socket] = []
        self._timer = threading.Timer(limit_s, self.cut)
        self._timer.daemon = True

    def __enter__(self) -> Self:
        _watch_connections()
        self._token = _entered.set((*_entered.get(), self))
        self._timer.start()
        return self

    def __exit__(self, *_: object) -> None:
        _entered.reset(self._token)
        self._timer.cancel()
        with self._lock:
            while self._sockets:
                self._sockets.pop().close()

    def cut(self) -> None:
        """Shut the connections down now. Any thread may call this."""
        with self._lock:
            self.passed = True
            for connection in self._sockets:
                with contextlib.suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)

    def _watch(self, connection: socket.socket) -> None:
        # A duplicate, since TLS takes the descriptor away from the socket that it wraps.
        with self._lock, contextlib.suppress(OSError):
            self._sockets.append(socket.socket(fileno=socket.dup(connection.fileno())))


def watch(connection: socket.socket) -> None:
    """Put a connection that was made earlier under the caller's deadlines."""
    for deadline in _entered.get():
        deadline._watch(connection)


def has_passed() -> bool:
    """Whether any of the caller's deadlines has passed."""
    return any(deadline.passed for deadline in _entered.get())


@functools.cache
def _watch_connections() -> None:
    """Put each new connection in this process under the deadlines of whoever makes it."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "socket.connect":
            watch(arguments[0])
            if has_passed():
                raise TimeoutError(errno.ETIMEDOUT, "the deadline has passed")

    sys.addaudithook(hook)
