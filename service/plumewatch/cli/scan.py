"""`plumewatch scan`."""

import json
from pathlib import Path
from typing import Annotated

import cv2
import typer

from plumewatch.assets import SCENE_MODEL, SCENE_MODEL_NOTICE
from plumewatch.cli.common import MinScore
from plumewatch.cli.scenes import LAYOUTS, Offset, needs_satellite_extra, progress_bar
from plumewatch.errors import InputError
from plumewatch.files import write_atomically
from plumewatch.net import guard_connections
from plumewatch.records import check_bbox
from plumewatch.vision.boxes import Box
from plumewatch.vision.detector import Detector, ModelFile
from plumewatch.vision.devices import Device


def scan(
    scene: Annotated[Path, typer.Argument(help=f"It is {LAYOUTS}.")],
    out: Annotated[Path, typer.Option(help="The GeoJSON file to write.", dir_okay=False)],
    preview: Annotated[
        Path | None, typer.Option(help="Also write a true-colour JPEG or PNG with the boxes.")
    ] = None,
    bbox: Annotated[
        str | None, typer.Option(help="Scan only west,south,east,north, in degrees.")
    ] = None,
    model: Annotated[
        Path, typer.Option(help="An ONNX model for scenes.", show_default="the shipped one")
    ] = SCENE_MODEL,
    min_score: MinScore = None,
    offset: Offset = None,
    fetch: Annotated[
        bool, typer.Option("--fetch", help="Download the bands that a STAC item has elsewhere.")
    ] = False,
    cores: Annotated[int | None, typer.Option(min=1, max=256, show_default="all")] = None,
    within: Annotated[Path | None, typer.Option(hidden=True)] = None,
) -> None:
    """Find smoke plumes in a Sentinel-2 scene, and write them as GeoJSON."""
    with needs_satellite_extra():
        from plumewatch.satellite import report, scanning
        from plumewatch.satellite.layouts import open_scene

    region = _parse_bbox(bbox) if bbox is not None else None
    _check_output(out, (".geojson", ".json"))
    # An analyst's labels and a STAC item are JSON files beside the scene too.
    if out.exists() and out.stat().st_size and not report.is_untouched(out):
        raise InputError(f"{out} is there, and is not as scan wrote it: choose another name")
    if preview:
        _check_output(preview, (".jpg", ".jpeg", ".png"))
    guard_connections()
    detector = Detector(ModelFile.read(model), Device.CPU, cores=1 if cores == 1 else None)
    with open_scene(scene, offset=offset, fetch=fetch, within=within, cores=cores) as opened:
        if preview:
            report.check_preview(opened, preview)
        with progress_bar("Scanning") as on_progress:
            found = scanning.scan(opened, detector, region, min_score, on_progress)
        notes = [*found.notes, *[SCENE_MODEL_NOTICE] * (model.resolve() == SCENE_MODEL.resolve())]
        text = json.dumps(report.as_geojson(opened, found, notes), indent=1)
        write_atomically(out, f"{text}\n".encode())
        if preview:
            picture = report.preview(opened, found, detector.info.resolution_m)
            write_atomically(preview, cv2.imencode(preview.suffix, picture[..., ::-1])[1].tobytes())
    count = len(found.plumes)
    print(f"{out}: {count or 'no'} plume{'s' * (count != 1)}", *notes, sep="\n")


def _parse_bbox(text: str) -> Box:
    try:
        west, south, east, north = map(float, text.strip("[]() ").replace(",", " ").split())
    except ValueError:
        raise InputError("--bbox is four numbers, as in -8.9,52.4,-8.2,52.9") from None
    try:
        return check_bbox((west, south, east, north))
    except ValueError as error:
        raise InputError(f"--bbox: {error}") from None


def _check_output(path: Path, suffixes: tuple[str, ...]) -> None:
    """Check an output's suffix and make its folder, ahead of a scan that may take minutes."""
    if path.suffix.lower() not in suffixes:
        raise InputError(f"{path} must end in {' or '.join(suffixes)}")
    path.parent.mkdir(parents=True, exist_ok=True)
