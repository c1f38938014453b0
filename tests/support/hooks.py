"""Code that runs first in a service's own processes, to stage what cannot be done from outside."""

import os
import time
from multiprocessing.connection import Connection
from pathlib import Path

from plumewatch.worker.wire import Reply

NO_CONNECTIONS = """
import sys

def refuse(event, arguments):
    looks_up = event == "socket.getaddrinfo" and arguments[1] is not None
    connects = event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple)
    if looks_up or connects or event == "socket.gethostbyname":
        raise ConnectionRefusedError(111, "outgoing connections are mocked")

sys.addaudithook(refuse)
"""
"""FFmpeg is covered too, since it is given only an address that Python has just reached."""


def running_first(folder: Path, code: str) -> dict[str, str]:
    """The variables that make every Python process of a service start with this code."""
    (folder / "hook").mkdir()
    (folder / "hook/sitecustomize.py").write_text(code)
    paths = [str(folder / "hook"), os.environ.get("PYTHONPATH")]
    return {"PYTHONPATH": os.pathsep.join(filter(None, paths))}


def hanging_driver(pipe: Connection, _: Connection) -> None:
    """It says that it has reached Ray, and then nothing."""
    pipe.send(Reply(pipe.recv().number))
    time.sleep(1000)
