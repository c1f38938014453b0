"""Ports, and waiting for things to happen."""

import getpass
import socket
import tempfile
import time
from collections.abc import Callable
from ipaddress import IPv4Address
from itertools import count
from pathlib import Path
from typing import TypeVar

from filelock import FileLock

Value = TypeVar("Value")

# Far more than anything needs, since the machine may be busy.
PATIENCE_S = 60.0
# Above Ray's ports, and below those that the system gives to connections and to `--port 0`.
_PORTS = range(20_000, 32_000)
_PORT_COUNTER = Path(tempfile.gettempdir()) / f"plumewatch-test-ports-{getpass.getuser()}"
_addresses = count(2)


def free_port(in_a_row: int = 1) -> int:
    """A port that stays free, or the first of several, which is a multiple of their number.

    All test processes count in one file. A port that the system had picked could go to another
    test before its server starts, or while it stands for a camera that is switched off.
    """
    with FileLock(_PORT_COUNTER.with_suffix(".lock")):
        _PORT_COUNTER.touch()
        unused = int(_PORT_COUNTER.read_text() or _PORTS.start)
        candidates = [*range(unused, _PORTS.stop), *_PORTS]
        first: int = next(
            port
            for port in candidates
            if port % in_a_row == 0 and all(map(_can_bind, range(port, port + in_a_row)))
        )
        _PORT_COUNTER.write_text(str(first + in_a_row))
    return first


def _can_bind(port: int) -> bool:
    try:
        for kind in (socket.SOCK_STREAM, socket.SOCK_DGRAM):
            with socket.socket(type=kind) as probe:
                probe.bind(("127.0.0.1", port))
    except OSError:
        return False
    return True


def own_address() -> str:
    """A loopback address that no earlier test has sent from, so with no wrong token against it."""
    return str(IPv4Address("127.0.0.0") + next(_addresses))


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
