"""A scene, and some of its bands on one grid of reflectance."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from plumewatch.errors import InputError
from plumewatch.satellite.bands import BANDS
from plumewatch.satellite.geo import Place
from plumewatch.satellite.offsets import overrule
from plumewatch.satellite.product import Product, Scaling
from plumewatch.satellite.sources import Band, BandSource, open_raster
from plumewatch.vision.boxes import Picture
from plumewatch.vision.metadata import FULL_SCALE

NO_DATA = 0
"""The value of every band of a pixel with no data. One with data is at least 1, however dark."""
_WHITE = FULL_SCALE["uint16"]
# Sunlit cloud tops reach this. Beyond it lies only the code for a saturated sensor.
_BRIGHTEST = 2 * _WHITE
_SAMPLED_SIDE = 64
_ASPECT_SLACK = 0.02


@dataclass(frozen=True)
class Raster:
    """Bands on one grid that covers the whole scene."""

    bands: Sequence[Band]
    scalings: Sequence[Scaling]
    shape: tuple[int, int]
    place: Place | None
    is_resampled: bool
    """Whether its pixels have the size that was asked for."""
    notes: tuple[str, ...]
    """What had to be assumed."""

    def read(self, top: int, bottom: int, left: int, right: int) -> Picture:
        """(H, W, bands) uint16 reflectance times 10,000, each from the nearest pixel."""
        ys = (np.arange(top, bottom) + 0.5) / self.shape[0]
        xs = (np.arange(left, right) + 0.5) / self.shape[1]
        pixels = np.empty((len(ys), len(xs), len(self.bands)), np.uint16)
        missing, black = np.zeros(pixels.shape[:2], bool), np.ones(pixels.shape[:2], bool)
        for index, (band, scaling) in enumerate(zip(self.bands, self.scalings, strict=True)):
            numbers = band.numbers(band.nearest(ys, 0), band.nearest(xs, 1))
            missing |= ~np.isfinite(numbers)
            black &= numbers == 0
            # In 8 bits, or as a fraction, dark water is 0 in a band or two.
            if scaling.gain < 1 / 1000:
                missing |= numbers == 0
            numbers = np.nan_to_num(numbers, posinf=0, neginf=0).clip(-1e6, 1e6)
            reflectance = numbers * (scaling.gain * _WHITE) + scaling.bias * _WHITE
            pixels[..., index] = np.rint(reflectance).clip(1, _BRIGHTEST)
        pixels[missing | black] = NO_DATA
        return pixels


@dataclass
class SatelliteScene:
    """An open Sentinel-2 scene, whose bands are opened as they are asked for."""

    name: str
    product: Product
    sources: Sequence[BandSource]
    offset: int | None
    """The user's offset, which overrules the metadata."""
    stack: ExitStack
    """What closes the files that are opened."""
    _datasets: dict[object, Any] = field(default_factory=dict)

    @property
    def bands(self) -> tuple[str, ...]:
        return tuple(band for band in BANDS if any(s.band == band for s in self.sources))

    @property
    def bands_at_hand(self) -> set[str]:
        return {source.band for source in self.sources if source.is_at_hand}

    def protect(self, output: Path) -> None:
        """Refuse to write over a band, which may be a PNG too."""
        if output.exists() and any(source.name == output.name for source in self.sources):
            raise InputError(f"{output} is one of its bands: choose another name")

    def raster(self, names: Sequence[str], resolution_m: float | None) -> Raster:
        """These bands on one grid: with no resolution or no georeferencing, the finest band's."""
        if missing := [name for name in names if name not in self.bands]:
            held = ", ".join(self.bands) or "none"
            raise InputError(f"it lacks the band {', '.join(missing)}; it has {held}")
        bands = [self._choose(name, resolution_m) for name in names]
        finest = max(bands, key=lambda band: band.dataset.width)
        for band in bands:
            _check_same_ground(finest, band)
        scalings, notes = zip(*map(self._scaling, bands), strict=True)
        is_guess = all(notes) and self.product.baseline is None
        if self.offset is None and (overruled := overrule(bands, scalings, is_guess=is_guess)):
            scalings, notes = (overruled[0],) * len(bands), (overruled[1],)
        shape, place = finest.dataset.shape, finest.place
        resamples = bool(place and resolution_m and finest.dtype != np.uint8)
        if place is None:
            notes += ("It has no georeferencing, so its pixels are taken as they are.",)
        elif resamples and resolution_m:
            height, width = np.rint(np.multiply(shape, place.pixel_m) / resolution_m).clip(1)
            shape = int(height), int(width)
        unique_notes = tuple(filter(None, dict.fromkeys(notes)))
        return Raster(bands, scalings, shape, place, resamples, unique_notes)

    def _choose(self, name: str, resolution_m: float | None) -> Band:
        """The band's file of the nearest resolution; of two that are as near, the finer."""

        def distance(pixel_m: float) -> tuple[float, float]:
            return abs(pixel_m - (resolution_m or 0)), pixel_m

        def measured(band: Band) -> tuple[float, float]:
            if band.place:
                return distance(band.place.pixel_m[1])
            return math.inf, -band.dataset.width

        sources = [source for source in self.sources if source.band == name]
        if nominal := [source.nominal_m for source in sources if source.nominal_m]:
            sources = [s for s in sources if s.nominal_m in (None, min(nominal, key=distance))]
        first, *others = sorted(map(self._open, sources), key=measured)
        if others and measured(first) == measured(others[0]):
            twins = f"{first.source.name} and {others[0].source.name}"
            raise InputError(f"it has {name} twice, in {twins}: keep one scene in a folder")
        return first

    def _open(self, source: BandSource) -> Band:
        # The bands of one file share it, or its interleaved pixels would be decoded for each.
        key = source.name if source.index else source
        if key not in self._datasets:
            dataset = open_raster(source.locate(), source.name)
            self._datasets[key] = self.stack.enter_context(dataset)
        if (source.index or 1) > self._datasets[key].count:
            raise InputError(f"{source.name} has fewer bands than are listed for it")
        return Band(source, self._datasets[key])

    def _scaling(self, band: Band) -> tuple[Scaling, str | None]:
        """A band's scaling, with a note if it had to be assumed."""
        if band.dtype == np.uint8:
            note = "Its bands have 8 bits: reflectance is taken as value / 255, with no resampling."
            return Scaling(1 / 255), note
        is_scaled = band.dataset.scales[band.index - 1] != 1
        if band.dtype.kind == "f" and not is_scaled and _holds_fractions(band):
            return Scaling(1.0), "Its bands hold fractions, which are taken as reflectance."
        if self.offset is not None:
            return Scaling.of_offset(self.offset), None
        if stated := band.own_scaling or band.source.scaling:
            return stated, None
        if band.dtype == np.uint16 and "(Raw)" in band.source.name:
            note = "It is named as Copernicus Browser's files are: reflectance is value / 65535."
            return Scaling(1 / 65_535), note
        offset, baseline = self.product.baseline_offset, self.product.baseline
        if offset:
            formula, other = f"(value - {-offset}) / 10000", "0 if it was taken out"
        else:
            formula, other = "value / 10000", "-1000 for ESA's files of baseline 04.00 or later"
        cause = f", as in baseline {baseline:05.2f}" if baseline else ""
        return Scaling.of_offset(offset), (
            f"No metadata states its offset, so reflectance is taken as {formula}{cause}. "
            f"Give --offset {other}."
        )


def _holds_fractions(band: Band) -> bool:
    """Whether floats are reflectance. Earth Engine and SNAP save raw numbers as floats too."""
    shares = (np.arange(_SAMPLED_SIDE) + 0.5) / _SAMPLED_SIDE
    numbers = band.numbers(band.nearest(shares, 0), band.nearest(shares, 1))
    return not (np.nan_to_num(numbers) > 10).any()


def _check_same_ground(a: Band, b: Band) -> None:
    if a.place and b.place:
        same = a.place.matches(b.place)
    else:
        aspects = [band.dataset.width / band.dataset.height for band in (a, b)]
        same = math.isclose(*aspects, rel_tol=_ASPECT_SLACK)
    if not same:
        raise InputError(f"{a.source.name} and {b.source.name} do not cover the same ground")
