import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plumewatch.vision.boxes import Detection
from plumewatch.vision.tiles import crop, merge, region_around, tile_grid


def bright(picture):
    rows, columns = np.nonzero(picture)
    if not len(rows):
        return []
    box = np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
    return [Detection("smoke", 0.9, tuple((box / (picture.shape[::-1] * 2)).tolist()))]


@given(
    st.integers(2, 5),
    st.integers(0, 700),
    st.integers(0, 550),
    st.sampled_from([(16, 18), (40, 100)]),
)
def test_a_thing_comes_back_once_and_in_its_place_wherever_the_seams_are(across, x, y, shape):
    picture = np.zeros((601, 803), bool)
    picture[y : y + shape[0], x : x + shape[1]] = True
    parts = [
        (region, bright(part)) for part, region in (crop(picture, r) for r in tile_grid(across))
    ]
    (found,) = merge(parts, 0.5)
    assert found.box == pytest.approx(bright(picture)[0].box, abs=1e-4)


@given(st.floats(0, 0.95), st.floats(0, 0.95), st.floats(0.1, 1))
def test_a_crop_holds_its_box_and_stays_in_the_picture(x, y, side):
    x1, y1, x2, y2 = region_around((x, y, x + 0.05, y + 0.05), side)
    assert 0 <= x1 <= x <= x + 0.049 <= x2 <= 1
    assert 0 <= y1 <= y <= y + 0.049 <= y2 <= 1
    assert (x2 - x1, y2 - y1) == pytest.approx((side, side))
