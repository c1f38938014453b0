"""What the commands for Sentinel-2 share. They must load without the `satellite` extra."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import Progress

from plumewatch.errors import PlumewatchError, missing_extra

LAYOUTS = "a .SAFE folder or its zip, a folder of bands, a STAC item, or a GeoTIFF with named bands"
Scenes = Annotated[list[Path], typer.Argument(help=f"Each is {LAYOUTS}.")]
Offset = Annotated[
    int | None,
    typer.Option(
        min=-10_000,
        max=0,
        help="Added to each value, whatever the metadata says: -1000 from baseline 04.00.",
    ),
]


@contextmanager
def needs_satellite_extra() -> Iterator[None]:
    """Turn a failed import into advice on how to install the extra."""
    try:
        yield
    except ModuleNotFoundError:
        raise PlumewatchError(missing_extra("a scene", "satellite")) from None


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], None]]:
    """Show a progress bar on a terminal, and give the function that sets the share done."""
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(title, total=1.0)
        yield lambda done: bar.update(task, completed=done)
