"""Code that runs first in a service's own processes, to stage what cannot be done from outside."""

from pathlib import Path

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
    return {"PYTHONPATH": str(folder / "hook")}
