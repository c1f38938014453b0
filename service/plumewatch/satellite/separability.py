"""Which bands tell smoke from other things (paper 3, section 3.1)."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from affine import Affine
from matplotlib.figure import Figure
from rasterio.features import geometry_mask

from plumewatch.errors import InputError
from plumewatch.satellite.bands import WAVELENGTHS_NM
from plumewatch.satellite.labels import SMOKE, Mark
from plumewatch.satellite.scene import NO_DATA, Raster
from plumewatch.vision.boxes import Floats, Picture
from plumewatch.vision.metadata import FULL_SCALE

log = logging.getLogger(__name__)

_ROWS_AT_ONCE = 256
_ENOUGH_PIXELS = 30
# Blue, orange, green and so on, which stay apart for colour-blind eyes.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")


@dataclass
class Spectrum:
    """The running sums of one cover's reflectance, by band."""

    pixels: int = 0
    _sums: Floats = field(default_factory=lambda: np.zeros((2, 1)))

    def add(self, pixels: Picture) -> None:
        reflectance = pixels / FULL_SCALE["uint16"]
        self._sums = self._sums + np.array([reflectance.sum(0), (reflectance**2).sum(0)])
        self.pixels += len(pixels)

    @property
    def mean(self) -> Floats:
        mean: Floats = self._sums[0] / self.pixels
        return mean

    @property
    def deviation(self) -> Floats:
        deviation: Floats = np.sqrt(np.maximum(self._sums[1] / self.pixels - self.mean**2, 0))
        return deviation


class Spectra:
    """The spectra of all the covers that are marked, over any number of scenes."""

    def __init__(self) -> None:
        self.covers: dict[str, Spectrum] = defaultdict(Spectrum)
        self.without_data = 0

    def sample(self, raster: Raster, marks: Sequence[Mark]) -> None:
        # From the top down, so that a block that has been decoded is still at hand.
        for mark in sorted(marks, key=lambda mark: mark.box[1]):
            if not mark.label:
                raise InputError(f"{mark.origin} has no label, class or cover")
            for pixels in _pixels_of(mark, raster):
                has_data = pixels[:, 0] != NO_DATA
                self.covers[mark.label].add(pixels[has_data])
                self.without_data += int((~has_data).sum())

    def separability(self) -> dict[str, Floats]:
        """H by band, of smoke against each other cover: the means' gap over the deviations' sum."""
        if SMOKE not in self.covers or len(self.covers) < 2:
            found = ", ".join(self.covers) or "nothing"
            raise InputError(f"mark smoke and at least one other cover; there is {found}")
        if few := [name for name, cover in self.covers.items() if cover.pixels < 2]:
            raise InputError(f"{few[0]} has fewer than two pixels with data")
        if few := [name for name, cover in self.covers.items() if cover.pixels < _ENOUGH_PIXELS]:
            log.warning("H means little with under %d pixels of %s", _ENOUGH_PIXELS, ", ".join(few))
        smoke, step = self.covers[SMOKE], 1 / FULL_SCALE["uint16"]
        return {
            name: abs(smoke.mean - other.mean) / np.maximum(smoke.deviation + other.deviation, step)
            for name, other in sorted(self.covers.items())
            if name != SMOKE
        }


def _pixels_of(mark: Mark, raster: Raster) -> Iterator[Picture]:
    """(N, bands): a point's pixel, or those whose middles lie in a polygon."""
    sides = np.array(raster.shape[::-1])
    corners = (np.reshape(mark.box, (2, 2)) * sides).clip(0, sides - 1).astype(int)
    (left, top), (right, bottom) = corners[0].tolist(), (corners[1] + 1).tolist()
    outline = {"type": "Polygon", "coordinates": [(ring * sides).tolist() for ring in mark.rings]}
    for first in range(top, bottom, _ROWS_AT_ONCE):
        pixels = raster.read(first, min(first + _ROWS_AT_ONCE, bottom), left, right)
        if mark.is_point:
            yield pixels[0]
        elif len(mark.rings[0]) < 4:
            raise InputError(f"{mark.origin} is not a closed polygon")
        else:
            move = Affine.translation(left, first)
            yield pixels[geometry_mask([outline], pixels.shape[:2], move, invert=True)]


def plot(path: Path, bands: Sequence[str], spectra: Spectra, h: Mapping[str, Floats]) -> None:
    """Draw the spectral curves with a deviation either side, beside H."""
    figure = Figure((13, 5), layout="constrained")
    curves, bars = figure.subplots(1, 2)
    places, width = np.arange(len(bands)), 0.8 / len(h)
    for number, name in enumerate([SMOKE, *h]):
        cover = spectra.covers[name]
        colour = _COLOURS[(number - 1) % len(_COLOURS)] if number else "black"
        # A dollar sign would start a formula, and a leading underscore would hide the entry.
        title = name.replace("$", r"\$").lstrip("_")
        curves.plot(places, cover.mean, "o-", color=colour, label=f"{title} ({cover.pixels:,} px)")
        low, high = cover.mean - cover.deviation, cover.mean + cover.deviation
        curves.fill_between(places, low, high, color=colour, alpha=0.1, linewidth=0)
        if number:
            shift = (number - 0.5) * width - 0.4
            bars.bar(places + shift, h[name], width, color=colour, label=f"against {title}")
    curves.set(title="Mean reflectance, and one standard deviation", ylabel="Reflectance")
    curves.set_ylim(bottom=0)
    bars.set(title="Separability of smoke", ylabel="H")
    for axes in (curves, bars):
        axes.set_xticks(places, [f"{band}\n{WAVELENGTHS_NM[band]}" for band in bands])
        axes.set_xlabel("Band, and its wavelength in nm")
        axes.legend()
    figure.savefig(path, dpi=110)
