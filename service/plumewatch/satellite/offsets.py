"""Checking what metadata says of ESA's offset against a scene's darkest pixels.

With the offset in, black is 1,000. Catalogues take it out of some files, and do not always say so.
"""

import math
from collections.abc import Sequence

from plumewatch.satellite.product import QUANTIFICATION, USUAL_OFFSET, Scaling
from plumewatch.satellite.sources import Band

# Atmospheric correction leaves water and shadow a little below black, but not by 0.03.
_BELOW_BLACK = 700
# Water, shadow and plants, with the offset in. Bare ground without it is darker than this in
# blue, or brighter in red.
_NEAR_BLACK = (900, 1500)
_VISIBLE = {"B02", "B03", "B04"}
_WITH = Scaling.of_offset(USUAL_OFFSET)
_WITHOUT = Scaling.of_offset(0)


def overrule(
    bands: Sequence[Band], scalings: Sequence[Scaling], *, is_guess: bool
) -> tuple[Scaling, str] | None:
    """The scaling of all the bands, with a note, if their pixels contradict these scalings.

    They are a guess if neither metadata nor a product's name tells the offset.
    """
    if all(_is_same(scaling, _WITH) for scaling in scalings):
        # A JP2 file is ESA's own, and has the offset that its metadata states.
        if any(band.dataset.driver == "JP2OpenJPEG" for band in bands):
            return None
        darkest = min(band.dark_level() for band in bands)
        if darkest < _BELOW_BLACK:
            return _WITHOUT, (
                f"Its darkest values are {darkest:.0f}, too low to have ESA's offset in, so "
                "reflectance is taken as value / 10000. Give --offset -1000 to overrule that."
            )
    elif all(_is_same(scaling, _WITHOUT) for scaling in scalings) and (
        is_guess or all(band.source.is_offset_removed for band in bands)
    ):
        low, high = _NEAR_BLACK
        levels = {band.source.band: band.dark_level() for band in bands}
        darkest = min(levels.values())
        if darkest >= low and all(levels.get(name, math.inf) <= high for name in _VISIBLE):
            return _WITH, (
                f"Its darkest values are {darkest:.0f}, as with ESA's offset still in, so "
                "reflectance is taken as (value - 1000) / 10000. Give --offset 0 to overrule that."
            )
    return None


def _is_same(a: Scaling, b: Scaling) -> bool:
    return math.isclose(a.gain, b.gain, rel_tol=1e-6) and abs(a.bias - b.bias) < 1 / QUANTIFICATION
