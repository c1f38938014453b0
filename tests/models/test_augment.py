import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plumewatch.vision.pictures import encode_jpeg
from plumewatch_models.data.augment import compose
from plumewatch_models.data.batches import Batches
from plumewatch_models.data.example import Example, Sample
from plumewatch_models.recipes import load_recipe
from plumewatch_models.recipes.schema import AugmentSpec

SIDE = 192
PLAIN = {"brightness": 0, "contrast": 0, "saturation": 0, "blur": 0, "grey": 0}
# Each leaves a white block brighter than the padding, wherever it moves it.
CHANGES = [
    {},
    {"shift": 0.4},
    {"rotate_deg": 180},
    {"cutout": 1},
    {"noise": 1},
    {"blur": 1},
    {"brightness": 0.1, "contrast": 0.1, "saturation": 1, "grey": 0.5},
    {"night": 1},
    {"h264": 1},
    {"shift": 0.2, "rotate_deg": 20, "cutout": 1, "noise": 1},
]


def block(rng, bands=3, white=255):
    height, width = rng.integers(100, 200, 2)
    box = [*rng.integers(0, 40, 2), *rng.integers(70, 100, 2)]
    picture = np.zeros((height, width, bands), np.uint8 if white == 255 else np.uint16)
    picture[box[1] : box[3], box[0] : box[2]] = white
    return Sample(picture, np.array([[*box, 1]], np.float32), np.zeros((0, 5), np.float32))


def assert_all_is_boxed(sample, bright):
    boxed = np.zeros_like(bright)
    for x1, y1, x2, y2, _ in np.rint(np.vstack([sample.objects, sample.unlabelled])).astype(int):
        boxed[max(y1 - 1, 0) : y2 + 1, max(x1 - 1, 0) : x2 + 1] = True
    assert not (bright & ~boxed).any()


@pytest.mark.parametrize("count", [1, 4, 9])
@given(st.integers(0, 10_000), st.sampled_from(CHANGES))
def test_boxes_follow_their_pixels(count, seed, change):
    rng = np.random.default_rng(seed)
    sample = compose([block(rng) for _ in range(count)], SIDE, AugmentSpec(**PLAIN | change), rng)
    assert_all_is_boxed(sample, sample.picture[..., 1] > 190)
    # A turned block fills less of its box, and a cutout hides up to half of what is taught.
    least = 0.95 * (0.1 if "rotate_deg" in change else 1) * (0.45 if "cutout" in change else 1)
    for x1, y1, x2, y2, _ in np.rint(sample.objects).astype(int):
        if min(x2 - x1, y2 - y1) > 8 and len(change) < 4:
            assert (sample.picture[y1 + 1 : y2 - 1, x1 + 1 : x2 - 1, 1] > 135).mean() >= least


@given(st.integers(0, 10_000), st.sampled_from([4, 9]))
def test_every_picture_of_a_mosaic_keeps_its_own_class(seed, count):
    boxes = [np.array([[0, 0, 50, 50, index]], np.float32) for index in range(count)]
    sources = [
        Sample(np.full((50, 50, 3), 20 * box[0, 4], np.uint8), box, box[:0]) for box in boxes
    ]
    spec = AugmentSpec(**PLAIN, mosaic_scale=(0.1, 0.1))
    sample = compose(sources, SIDE, spec, np.random.default_rng(seed))
    middles = ((sample.objects[:, :2] + sample.objects[:, 2:4]) / 2).astype(int)
    assert sample.objects[:, 4].tolist() == [*range(count)]
    assert [sample.picture[y, x, 0] / 20 for x, y in middles] == [*range(count)]


@given(st.integers(0, 10_000), st.sampled_from([1, 3, 5, 9]))
def test_the_box_of_a_turned_block_is_tight_in_any_number_of_bands(seed, bands):
    rng = np.random.default_rng(seed)
    spec = AugmentSpec(**PLAIN, rotate_deg=180, scale=(0.4, 0.5))
    sample = compose([block(rng, bands, 10_000)], SIDE, spec, rng)
    assert sample.picture.shape == (SIDE, SIDE, bands)
    rows, columns = np.nonzero(sample.picture[..., -1] > 3000)
    tight = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
    np.testing.assert_allclose(sample.objects[0, :4], tight, atol=1.6)


@given(st.integers(0, 10_000))
def test_infrared_moves_nothing(seed):
    samples = []
    for share in (0, 1):
        rng = np.random.default_rng(seed)
        samples.append(compose([block(rng)], SIDE, AugmentSpec(**PLAIN, infrared=share), rng))
    assert np.array_equal(samples[0].objects, samples[1].objects)
    assert np.ptp(samples[1].picture, axis=2).max() == 0
    assert (samples[1].picture[samples[0].picture == 255] > 80).all()


@pytest.mark.parametrize("pictures", [4, 9])
def test_a_batch_follows_from_its_step_and_carries_the_unlabelled_regions(tmp_path, pictures):
    (tmp_path / "a.jpg").write_bytes(encode_jpeg(np.zeros((40, 60, 3), np.uint8)))
    example = Example(tmp_path / "a.jpg", np.zeros((0, 5), np.float32), (0,))
    overrides = ["size_px=64", f"augment={{mosaic: 1, mosaic_pictures: {pictures}}}"]
    batches = Batches([example], load_recipe("plume-n", overrides))
    first, again, other = (np.stack([s.picture for s in batches.at(step)]) for step in (3, 3, 4))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    assert all(sample.unlabelled[:, 4].tolist() == [0] * pictures for sample in batches.at(0))
