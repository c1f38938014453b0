"""Band files: finding one, opening it safely, and reading its pixels as reflectance."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.enums import ColorInterp
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.windows import Window

from plumewatch.errors import InputError
from plumewatch.satellite.geo import Place
from plumewatch.satellite.product import QUANTIFICATION, Scaling
from plumewatch.vision.boxes import Floats

DRIVERS = {".jp2": "JP2OpenJPEG", ".tif": "GTiff", ".tiff": "GTiff", ".png": "PNG"}
"""GDAL's driver by suffix. Left to choose, it would open a VRT, which can name any file or URL."""
MAX_FILE_SIDE_PX = 50_000
_MAX_BLOCK_PIXELS = 11_000**2
_PIXELS_AT_ONCE = 12_000_000
_DARK_PERCENT = 1
_DARK_SAMPLE_SIDE = 512

Indices = NDArray[np.intp]


@dataclass(frozen=True)
class BandSource:
    """Where a band may be had. Nothing is unpacked or fetched before `locate` is called."""

    band: str
    name: str
    locate: Callable[[], Path]
    index: int | None = None
    """Its number from 1, in a file of several bands."""
    scaling: Scaling | None = None
    """Its scaling, if the metadata states it."""
    nominal_m: float | None = None
    """The resolution that its name claims, where a product has the band in several."""
    is_at_hand: bool = True
    """Whether its file is here, and not only listed by a STAC item."""
    is_offset_removed: bool = False
    """Whether a STAC item says that ESA's offset has been taken out of it."""


def open_raster(path: Path, name: str) -> Any:
    """A rasterio dataset, which the caller closes."""
    driver = DRIVERS.get(PurePosixPath(name).suffix.lower())
    if not driver:
        raise InputError(f"{name} is not a JP2, GeoTIFF or PNG file")
    try:
        with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
            dataset = rasterio.open(path, driver=driver)
    except (RasterioError, ValueError):
        raise _damaged(name) from None
    block_pixels = np.prod(dataset.block_shapes[0])
    if max(dataset.shape) > MAX_FILE_SIDE_PX or block_pixels > _MAX_BLOCK_PIXELS:
        dataset.close()
        raise InputError(f"{name} is too large: a band may have {MAX_FILE_SIDE_PX:,} px a side")
    return dataset


def _damaged(name: str) -> InputError:
    return InputError(f"{name} is damaged or cut short: download it again")


class Band:
    """One band of an open file."""

    def __init__(self, source: BandSource, dataset: Any) -> None:
        self.source, self.dataset, self.index = source, dataset, source.index or 1
        self.dtype = np.dtype(dataset.dtypes[self.index - 1])
        kinds = dataset.colorinterp
        self._alpha = len(kinds) if kinds[-1] is ColorInterp.alpha and not source.index else None
        if kinds[self.index - 1] is ColorInterp.palette:
            raise InputError(f"{source.name} holds a palette's colours, not reflectance")
        if dataset.driver == "GTiff":
            # One that is cut short may open without its georeferencing, which would mislead.
            self.numbers(*(np.array([side - 1]) for side in dataset.shape))

    @cached_property
    def place(self) -> Place | None:
        return Place.of(self.dataset, self.source.name)

    @property
    def own_scaling(self) -> Scaling | None:
        """The scaling that the file itself states. With a scale alone, another's offset holds."""
        gain, bias = self.dataset.scales[self.index - 1], self.dataset.offsets[self.index - 1]
        if gain != 1 and bias:
            return Scaling(gain, bias)
        tags = self.dataset.tags(self.index)
        offset = tags.get("BOA_ADD_OFFSET") or tags.get("RADIO_ADD_OFFSET") or bias
        is_usual = math.isclose(gain, 1 / QUANTIFICATION)
        if gain != 1 and not (is_usual and (offset or self.source.scaling)):
            return Scaling(gain)
        try:
            return Scaling.of_offset(float(offset)) if offset else None
        except ValueError:
            raise InputError(f"{self.source.name} has an offset that is no number") from None

    def dark_level(self) -> float:
        """The number below which the darkest hundredth of its data lies; infinite with no data."""
        shape = tuple(min(side, _DARK_SAMPLE_SIDE) for side in self.dataset.shape)
        try:
            # An overview will do, and spares a scan of a small region from reading the whole file.
            sample = self.dataset.read(self.index, out_shape=shape, masked=True).compressed()
        except RasterioError:
            raise _damaged(self.source.name) from None
        sample = sample[sample > 0]
        return float(np.percentile(sample, _DARK_PERCENT)) if sample.size else math.inf

    def nearest(self, shares: Floats, axis: int) -> Indices:
        """The rows (axis 0) or columns that hold these places, in 0..1 of the scene."""
        side: int = self.dataset.shape[axis]
        # A middle that lies exactly between two pixels takes the later, whatever the rounding.
        return np.minimum((shares * side + 1e-6).astype(np.intp), side - 1)

    def numbers(self, rows: Indices, columns: Indices) -> NDArray[np.float32]:
        """The file's numbers at rising rows and columns, with NaN where it says it has none.

        Whole windows are read and picked from, since GDAL would shrink by averaged overviews.
        """
        left, width = int(columns[0]), int(columns[-1] - columns[0]) + 1
        indices = [self.index, *filter(None, [self._alpha])]
        step, parts = max(1, _PIXELS_AT_ONCE // width), []
        for group in np.split(rows, np.flatnonzero(np.diff(rows // step)) + 1):
            window = Window(left, int(group[0]), width, int(group[-1] - group[0]) + 1)
            try:
                block = self.dataset.read(indices, window=window)
            except RasterioError:
                raise _damaged(self.source.name) from None
            parts.append(block.take(group - group[0], 1).take(columns - left, 2))
        raw, *alpha = np.concatenate(parts, 1)
        numbers: NDArray[np.float32] = raw.astype(np.float32)
        if (nodata := self.dataset.nodatavals[self.index - 1]) is not None:
            numbers[raw == nodata] = np.nan
        if alpha:
            numbers[alpha[0] == 0] = np.nan
        return numbers
