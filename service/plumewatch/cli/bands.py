"""`plumewatch bands`."""

import json
import logging
from pathlib import Path
from typing import Annotated

import typer

from plumewatch.cli.client import print_table
from plumewatch.cli.common import AsJson
from plumewatch.cli.scenes import Offset, Scenes, needs_satellite_extra
from plumewatch.errors import InputError

log = logging.getLogger(__name__)


def bands(
    scenes: Scenes,
    samples: Annotated[
        list[Path] | None,
        typer.Option(
            help="Labelled points or polygons as GeoJSON or CSV, once for each scene.",
            show_default="the file of the scene's name beside it",
        ),
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(help="Draw the spectral curves and H, as PNG, SVG or PDF.")
    ] = None,
    offset: Offset = None,
    as_json: AsJson = False,
) -> None:
    """Measure how well each band of Sentinel-2 tells smoke from other covers."""
    with needs_satellite_extra():
        from plumewatch.satellite import separability
        from plumewatch.satellite.bands import BANDS
        from plumewatch.satellite.labels import check_one_level, pair, read_marks
        from plumewatch.satellite.layouts import open_scene

    if plot and plot.suffix.lower() not in (".png", ".jpg", ".svg", ".pdf"):
        raise InputError(f"{plot} must end in .png, .jpg, .svg or .pdf")
    pairs, names, spectra = pair(scenes, samples or (), "--samples"), BANDS, separability.Spectra()
    levels = []
    for path in scenes:
        with open_scene(path) as scene:
            names = tuple(name for name in names if name in scene.bands_at_hand)
            levels.append(scene.product.level)
            if plot:
                scene.protect(plot)
    check_one_level(levels)
    if not names:
        raise InputError("the scenes have no band in common that is on this disk")
    for path, marks in pairs:
        with open_scene(path, offset=offset) as scene:
            raster = scene.raster(names, None)
            for note in raster.notes:
                log.warning("%s: %s", scene.name, note)
            spectra.sample(raster, read_marks(marks, raster))
    if spectra.without_data:
        log.warning("%d sampled pixels have no data, and are left out", spectra.without_data)
    h = spectra.separability()
    if plot:
        plot.parent.mkdir(parents=True, exist_ok=True)
        separability.plot(plot, names, spectra, h)
    if not as_json:
        rows = [(name, *(f"{each[n]:.3f}" for each in h.values())) for n, name in enumerate(names)]
        print_table(("Band", *(f"H against {cover}" for cover in h)), rows)
        return
    for number, name in enumerate(names):
        covers = {
            label: {
                "pixels": c.pixels,
                "mean": round(c.mean[number], 5),
                "std": round(c.deviation[number], 5),
            }
            for label, c in sorted(spectra.covers.items())
        }
        against = {cover: round(values[number], 4) for cover, values in h.items()}
        print(json.dumps({"band": name, "h": against, "covers": covers}))
