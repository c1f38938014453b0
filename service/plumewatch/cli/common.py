"""Options and habits that several commands share."""

import contextlib
import getpass
import itertools
import logging
import math
import re
import sys
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from plumewatch.cameras.faults import StreamError
from plumewatch.errors import InputError
from plumewatch.vision.devices import Device
from plumewatch.vision.pictures import files_in

log = logging.getLogger(__name__)

# What a folder is searched for. A file that is named is tried whatever its suffix.
_VIDEO_KINDS = (
    "3gp 264 265 asf avi dav flv gif h264 h265 hevc m2ts m4v mjpeg mjpg mkv mov mp4 mpeg mpg mts "
    "mxf ogv ts webm wmv"
)
VIDEO_SUFFIXES = frozenset(f".{kind}" for kind in _VIDEO_KINDS.split())


def setting(name: str, text: str, **options: Any) -> Any:
    """An option that can also be given as `PLUMEWATCH_<NAME>`."""
    return typer.Option(envvar=f"PLUMEWATCH_{name.upper()}", help=text, **options)


def finite(value: float | None) -> float | None:
    """A range check alone lets 'nan' through."""
    if value is not None and not math.isfinite(value):
        raise typer.BadParameter("must be a finite number")
    return value


Host = Annotated[str, setting("host", "Where to listen; 0.0.0.0 is every interface.")]
Port = Annotated[int, setting("port", "0 takes any free port.", min=0, max=65535)]
DataDir = Annotated[Path, setting("data_dir", "For the database, evidence and token.")]
DatabaseUrl = Annotated[
    str | None,
    setting("database_url", "postgresql://… or sqlite:///…", show_default="SQLite in data-dir"),
]
Model = Annotated[Path, setting("model", "An ONNX model.", show_default="the shipped one")]
VerifierFile = Annotated[
    Path,
    setting("verifier", "The ONNX model that judges candidates.", show_default="the shipped one"),
]
Verify = Annotated[bool, setting("verify", "Use the verifier; without it the detector decides.")]
DeviceChoice = Annotated[Device, setting("device", "A GPU that is named here must work.")]
PatrolS = Annotated[
    float | None,
    setting(
        "patrol_s",
        "Look at a quiet camera this often. Under its keyframe gap, every frame is decoded.",
        min=0.02,
        max=4,
        callback=finite,
        show_default="2, or 1 with NVDEC",
    ),
]
MinScore = Annotated[
    float | None,
    typer.Option(
        min=0, max=1, callback=finite, help="Hide weaker boxes.", show_default="the model's"
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, one object a line.")]
Username = Annotated[
    str | None, typer.Option(help="The camera's. Its password is asked for, or read from a pipe.")
]


def ask_password(username: str | None) -> str | None:
    """Never from an option, since other users can read a command line."""
    if not username:
        return None
    if sys.stdin.isatty():
        return getpass.getpass(f"The camera's password for {username}: ")
    return sys.stdin.readline().rstrip("\r\n")


def complain(error: Exception) -> None:
    """One line on standard error."""
    message = str(error)
    if isinstance(error, OSError) and error.filename:
        message = f"{error.filename}: {error.strerror}"
    print(f"error: {message}", file=sys.stderr)


def new_file(folder: Path, stem: str, suffix: str) -> Path:
    """Make an empty file, never in place of another, which could be the user's original."""
    folder.mkdir(parents=True, exist_ok=True)
    for copy in itertools.count(1):
        path = folder / (f"{stem}{suffix}" if copy == 1 else f"{stem} ({copy}){suffix}")
        with contextlib.suppress(FileExistsError):
            path.touch(exist_ok=False)
            break
    return path


def for_each_file(
    paths: Iterable[Path], suffixes: Collection[str], handle: Callable[[Path, Path], None]
) -> None:
    """Call `handle` with each file and its name below its argument.

    A bad file is reported and the others carry on; the command then exits with 1.
    """
    failed = False
    for path in paths:
        if re.match(r"\w\w+:/", str(path)) and not path.exists():
            # Not quoted, since it may hold a password.
            raise InputError("this command reads files; a camera's URL goes to plumewatch serve")
        root, files = (path, _of_kinds(path, suffixes)) if path.is_dir() else (path.parent, [path])
        if not files:
            failed = True
            complain(InputError(f"{path} holds no file of a kind that this command reads"))
        for file in files:
            try:
                handle(file, file.relative_to(root))
            except InputError as error:
                failed = True
                complain(
                    InputError(f"{file}: {error}") if isinstance(error, StreamError) else error
                )
    if failed:
        raise typer.Exit(1)


def _of_kinds(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """A folder's files of these kinds. The others are told of, since a fire may be in one."""
    files = files_in(folder)
    others = Counter(f.suffix.lower() for f in files if f.suffix.lower() not in suffixes)
    if others:
        kinds = (f"{count} {suffix or 'with no suffix'}" for suffix, count in others.most_common())
        log.warning("Files in %s that are not looked at: %s", folder, ", ".join(kinds))
    return [file for file in files if file.suffix.lower() in suffixes]
