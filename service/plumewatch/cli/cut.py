"""`plumewatch cut`."""

from pathlib import Path
from typing import Annotated

import typer

from plumewatch.cli.common import finite
from plumewatch.cli.scenes import Offset, Scenes, needs_satellite_extra, progress_bar
from plumewatch.errors import InputError


def cut(
    scenes: Scenes,
    out: Annotated[Path, typer.Option(help="A new folder for the dataset.", file_okay=False)],
    labels: Annotated[
        list[Path] | None,
        typer.Option(
            help="Plumes as GeoJSON or YOLO boxes, once for each scene.",
            show_default="the file of the scene's name beside it",
        ),
    ] = None,
    bands: Annotated[str, typer.Option(help="Separated by commas.")] = "B04,B03,B02,B06",
    resolution: Annotated[int, typer.Option(help="10, 20 or 60 metres a pixel.")] = 60,
    size_px: Annotated[int, typer.Option(min=64, max=2048, help="A picture's side.")] = 640,
    empties: Annotated[
        float,
        typer.Option(
            min=0, max=1000, callback=finite, help="Pictures without smoke for each with."
        ),
    ] = 2,
    offset: Offset = None,
) -> None:
    """Cut labelled Sentinel-2 scenes into a training set, split by scene or by region."""
    with needs_satellite_extra():
        from plumewatch.satellite.bands import parse_bands
        from plumewatch.satellite.chips import Cut, write_set
        from plumewatch.satellite.labels import pair

    if resolution not in (10, 20, 60):
        raise InputError("--resolution is 10, 20 or 60")
    if not (names := parse_bands(bands.replace("+", ",").replace(",", " ").split())):
        raise InputError("--bands names no band")
    pairs = pair(scenes, labels or (), "--labels")
    plan = Cut(names, resolution, size_px, empties, offset)
    with progress_bar("Cutting") as on_progress:
        summary = write_set(pairs, plan, out, on_progress)
    print(f"{out / 'data.yaml'}: {summary}")
