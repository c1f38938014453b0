"""The options and helpers that several commands share."""

import contextlib
import getpass
import itertools
import logging
import math
import re
import sys
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import asdict
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, cast

import typer

from plumewatch.cameras.faults import StreamError
from plumewatch.errors import InputError
from plumewatch.hub.settings import Settings
from plumewatch.vision.pictures import files_in

log = logging.getLogger(__name__)

Command = Callable[..., None]

# What a folder is searched for. A file that is named is tried whatever its suffix.
_VIDEO_KINDS = (
    "3gp 264 265 asf avi dav flv gif h264 h265 hevc m2ts m4v mjpeg mjpg mkv mov mp4 mpeg mpg mts "
    "mxf ogv ts webm wmv"
)
VIDEO_SUFFIXES = frozenset(f".{kind}" for kind in _VIDEO_KINDS.split())


def finite(value: float | None) -> float | None:
    """Refuse 'nan' and 'inf', since a range check alone lets 'nan' through."""
    if value is not None and not math.isfinite(value):
        raise typer.BadParameter("must be a finite number")
    return value


def variable_of(name: str) -> str:
    """The environment variable that stands in for an option."""
    return f"{Settings.model_config['env_prefix']}{name.upper()}"


def option_of(name: str) -> Any:
    """The option for a field of `Settings`, with its variable, help and limits."""
    field = Settings.model_fields[name]
    limits = {key: value for limit in field.metadata for key, value in asdict(limit).items()}
    return typer.Option(
        envvar=variable_of(name),
        help=field.description,
        min=limits.get("ge"),
        max=limits.get("le"),
        callback=finite if limits else None,
        **cast(dict[str, Any], field.json_schema_extra),
    )


def with_settings(*names: str) -> Callable[[Command], Command]:
    """Replace a command's parameter `settings` by the options for these fields of `Settings`."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**given: Any) -> None:
            command(settings=Settings(**{name: given.pop(name) for name in names}), **given)

        own = [p.replace(kind=p.KEYWORD_ONLY) for p in signature(command).parameters.values()]
        at = [parameter.name for parameter in own].index("settings")
        own[at : at + 1] = map(_parameter_of, names)
        run.__signature__ = Signature(own)  # type: ignore[attr-defined]
        return run

    return decorate


def _parameter_of(name: str) -> Parameter:
    field = Settings.model_fields[name]
    annotation = Annotated[field.annotation, option_of(name)]  # type: ignore[name-defined]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=field.default, annotation=annotation)


EVERY_SETTING = [name for name, field in Settings.model_fields.items() if not field.exclude]
DataDir = Annotated[Path, option_of("data_dir")]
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
    """Read a camera's password from the terminal or a pipe: others can read a command line."""
    if not username:
        return None
    if sys.stdin.isatty():
        return getpass.getpass(f"The camera's password for {username}: ")
    return sys.stdin.readline().rstrip("\r\n")


def complain(error: Exception | str) -> None:
    """Print an error as one line on standard error."""
    if isinstance(error, OSError) and error.filename:
        error = f"{error.filename}: {error.strerror}"
    print(f"error: {error}", file=sys.stderr)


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
            complain(f"{path} holds no file of a kind that this command reads")
        for file in files:
            try:
                handle(file, file.relative_to(root))
            except InputError as error:
                failed = True
                complain(f"{file}: {error}" if isinstance(error, StreamError) else error)
    if failed:
        raise typer.Exit(1)


def _of_kinds(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """A folder's files of these kinds. The others are logged, since a fire may be in one."""
    files = files_in(folder)
    others = Counter(f.suffix.lower() for f in files if f.suffix.lower() not in suffixes)
    if others:
        kinds = (f"{count} {suffix or 'with no suffix'}" for suffix, count in others.most_common())
        log.warning("Files in %s that are not looked at: %s", folder, ", ".join(kinds))
    return [file for file in files if file.suffix.lower() in suffixes]
