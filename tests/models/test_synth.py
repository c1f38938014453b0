import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from plumewatch.errors import InputError
from plumewatch_models.data.dataset import Dataset
from plumewatch_models.synth.photos.flames import cut_flame, draw_flame
from plumewatch_models.synth.photos.plumes import draw_plume
from plumewatch_models.synth.photos.scene import Canvas
from plumewatch_models.synth.photos.stock import Stock, gather_backgrounds
from plumewatch_models.synth.photos.video import cut_smoke
from tests.support.commands import run_here
from tests.support.footage import write_clip, yard_pictures
from tests.support.squares import write_squares


@pytest.fixture(scope="module")
def yard():
    return yard_pictures(0, 1)[0]


def over(background, layers, left=200, top=60):
    picture, (height, width) = background.astype(np.float32), layers.shape[:2]
    under = picture[top : top + height, left : left + width]
    under[:] = under * (1 - layers[..., 3:]) + layers[..., :3]
    return picture.clip(0, 255).astype(np.uint8)


@settings(max_examples=25)
@given(st.integers(0, 10_000), st.sampled_from(["smoke", "fire"]))
def test_the_box_holds_what_was_painted_and_a_failed_try_leaves_no_trace(yard, seed, label):
    canvas = Canvas(yard, np.random.default_rng(seed))
    painted = canvas.ignite((label,), Stock())
    change = np.abs(canvas.pixels - yard).max(2)
    if not painted:
        assert (change.max(), canvas.objects) == (0, [])
        return
    x1, y1, x2, y2 = np.rint(np.multiply(canvas.objects[0][:4], (640, 360) * 2)).astype(int)
    strong = change > change.max() / 2
    assert strong[y1:y2, x1:x2].sum() >= 0.9 * strong.sum()


def test_a_flame_is_cut_out_of_its_photo_and_an_orange_wall_is_not(yard):
    flame, box = (
        draw_flame(np.random.default_rng(1)),
        np.array([200, 60, 328, 188]) / ((640, 360) * 2),
    )
    tight = (np.add(flame.box(), (200, 60) * 2)) / ((640, 360) * 2)
    cut = cut_flame(over(yard // 2, flame.layers), tight)
    assert np.ptp(cut.box()[::2]) / np.ptp(cut.box()[1::2]) == pytest.approx(
        np.ptp(flame.box()[::2]) / np.ptp(flame.box()[1::2]), rel=0.2
    )
    assert cut_flame(np.full_like(yard, (250, 140, 30)), box) is None


def test_smoke_is_cut_from_a_video_with_its_cover(yard, tmp_path):
    cover = draw_plume(np.random.default_rng(4)).cover
    layers = np.dstack([cover * 245] * 3 + [cover])
    write_clip(tmp_path / "smoke.mp4", [yard // 2] * 5 + [over(yard // 2, layers)] * 15)
    cut = cut_smoke(tmp_path / "smoke.mp4")[0]
    assert cut.cover.sum() / (480 / 640) ** 2 == pytest.approx(cover.sum(), rel=0.3)
    assert cut.layers[..., 1].sum() / cut.cover.sum() > 190
    write_clip(tmp_path / "still.mp4", [yard] * 20)
    with pytest.raises(InputError, match="no smoke was found"):
        cut_smoke(tmp_path / "still.mp4")


def test_a_labelled_fire_is_never_a_background(tmp_path):
    write_squares(tmp_path)
    (tmp_path / "3.txt").write_text("")
    assert gather_backgrounds(tmp_path, ()) == [tmp_path / "3.jpg"]
    for file in [*tmp_path.glob("*.txt"), tmp_path / "data.yaml"]:
        file.unlink()
    (tmp_path / "annotations").mkdir()
    coco = {"images": [{"id": 1, "file_name": "3.jpg"}], "annotations": [], "categories": []}
    (tmp_path / "annotations/instances_train.json").write_text(json.dumps(coco))
    assert gather_backgrounds(tmp_path, ()) == [tmp_path / "3.jpg"]


def test_synth_writes_the_same_dataset_again_compressed_like_its_background(yard, tmp_path):
    (tmp_path / "in").mkdir()
    for number in range(3):
        Image.fromarray(yard[:, number * 50 :]).save(tmp_path / f"in/{number}.jpg", quality=40)
    for name in ("a", "b"):
        done = run_here("synth", tmp_path / "in", "--out", tmp_path / name, "--count", 20)
        assert done.returncode == 0, done.stderr
    train, val, again = (
        Dataset(tmp_path / n).examples(s, may_be_empty=True)
        for n, s in (("a", "train"), ("a", "val"), ("b", "train"))
    )
    assert (len(train), len(val)) == (18, 2)
    assert {int(index) for example in train for index in example.objects[:, 4]} == {0, 1}
    assert [e.path.read_bytes() for e in train] == [e.path.read_bytes() for e in again]
    assert not {e.read().shape for e in train} & {e.read().shape for e in val}
    with Image.open(train[0].path) as made, Image.open(tmp_path / "in/0.jpg") as source:
        assert made.quantization == source.quantization
    assert "is not empty" in run_here("synth", tmp_path / "in", "--out", tmp_path / "a").stderr
