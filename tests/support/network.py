"""Ports, and waiting for things to happen."""

import socket
import time
from collections.abc import Callable
from typing import TypeVar

Value = TypeVar("Value")

# Far more than anything needs, since the machine may be busy.
PATIENCE_S = 60.0


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def eventually(
    check: Callable[[], Value | None], timeout_s: float = PATIENCE_S, pause_s: float = 0.05
) -> Value:
    """The first true value that `check` gives."""
    deadline = time.monotonic() + timeout_s
    while not (value := check()):
        assert time.monotonic() < deadline, f"still {value!r} after {timeout_s:g} s"
        time.sleep(pause_s)
    return value
