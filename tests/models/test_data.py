import shutil

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from plumewatch.errors import InputError
from plumewatch.vision.pictures import encode_jpeg
from plumewatch_models.data.augment import Sample, compose
from plumewatch_models.data.batches import Batches
from plumewatch_models.data.dataset import Dataset
from plumewatch_models.recipes import load_recipe
from plumewatch_models.recipes.schema import AugmentSpec

DESCRIPTION = (
    "train: [images/a, images/b]\nnames: [Smoke, FIRE]\nunlabelled:\n  images/b: [smoke]\n"
)


def dataset(folder, label="1 0.5 0.5 0.5 0.25\n", description=DESCRIPTION):
    for name in ("a/boxed", "a/empty", "b/boxed"):
        for kind in ("images", "labels"):
            (folder / kind / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / f"images/{name}.jpg").write_bytes(encode_jpeg(np.zeros((40, 60, 3), np.uint8)))
        if "boxed" in name:
            (folder / f"labels/{name}.txt").write_bytes(label.encode())
    (folder / "data.yaml").write_bytes(description.encode())
    return Dataset(folder / "data.yaml")


@pytest.mark.parametrize("label", ["1 0.5 0.5 0.5 0.25", "\ufeff\r\n1.0\t.5  .5 .5 .25 \r\n\r\n"])
def test_labels_as_tools_save_them(tmp_path, label):
    description = "\ufeff" + DESCRIPTION.replace("\n", "\r\n").replace("unlabelled", "unlabeled")
    data = dataset(tmp_path, label, description)
    assert data.classes == ("smoke", "fire")
    box = [0.25, 0.375, 0.75, 0.625, 1]
    read = [(e.objects.tolist(), e.unlabelled) for e in data.examples("train")]
    assert read == [([box], ()), ([], ()), ([box], (0,))]


@pytest.mark.parametrize("row", ["2 .5 .5 .1 .1", "1 .5 .5 .1", "1 320 240 9 9", "1 nan .5 .1 .1"])
def test_a_broken_label_names_its_file_and_line(tmp_path, row):
    with pytest.raises(InputError, match=r"boxed\.txt, line 2"):
        dataset(tmp_path, f"0 .5 .5 .1 .1\n{row}\n").examples("train")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("images/b:", "images/c:", "no folder"),
        ("[smoke]", "[steam]", "'steam'"),
        ("unlabelled", "unlabled", "should read 'unlabelled'"),
        ("train:", "training:", "split 'train'"),
        ("[Smoke, FIRE]", "{0: smoke, 2: fire}", "'names'"),
        ("[Smoke, FIRE]", "[Smoke", "not valid YAML"),
    ],
)
def test_a_broken_description_names_its_cause(tmp_path, old, new, words):
    with pytest.raises(InputError, match=words):
        dataset(tmp_path, description=DESCRIPTION.replace(old, new)).examples("train")


def test_folders_are_found_however_they_are_written(tmp_path):
    description = DESCRIPTION.replace("images/b]", "../images/a/../b]")
    data = dataset(tmp_path, description=description)
    shutil.copytree(tmp_path / "images/b", tmp_path / "images/a/.checkpoints")
    (tmp_path / "images/a/loop").symlink_to(tmp_path / "images/a")
    assert [example.unlabelled for example in data.examples("train")] == [(), (), (0,)]


def test_a_folder_without_its_labels_is_not_taught_as_empty(tmp_path):
    data = dataset(tmp_path)
    (tmp_path / "labels/b").rename(tmp_path / "labels/misnamed")
    with pytest.raises(InputError, match="images/b has no folder"):
        data.examples("train")


def test_a_batch_follows_from_its_step_and_carries_the_unlabelled_regions(tmp_path):
    examples = dataset(tmp_path).examples("train")[2:]
    batches = Batches(examples, load_recipe("plume-n", ["size_px=64"]))
    (pixels, truths), (again, _), (other, _) = (
        batches.at(n, torch.device("cpu")) for n in (3, 3, 4)
    )
    assert pixels.equal(again)
    assert not pixels.equal(other)
    assert all(0 in truth.unlabelled[:, 4] for truth in truths)


@given(st.integers(0, 10_000), st.sampled_from([1, 4]))
def test_boxes_follow_their_pixels(seed, count):
    rng, sources = np.random.default_rng(seed), []
    for _ in range(count):
        height, width = rng.integers(100, 200, 2)
        box = [*rng.integers(0, 50, 2), *rng.integers(60, 100, 2)]
        picture = np.zeros((height, width, 3), np.uint8)
        picture[box[1] : box[3], box[0] : box[2]] = 255
        sources.append(Sample(picture, np.array([[*box, 1]], np.float32), np.zeros((0, 5))))
    sample = compose(sources, 128, AugmentSpec(colour=0, blur=0), rng)

    bright, boxed = sample.picture[..., 0] > 200, np.zeros((128, 128), bool)
    for x1, y1, x2, y2, _ in np.rint(np.vstack([sample.objects, sample.unlabelled])).astype(int):
        assert bright[y1 + 1 : max(y2 - 1, 0), x1 + 1 : max(x2 - 1, 0)].all()
        boxed[max(y1 - 1, 0) : y2 + 1, max(x1 - 1, 0) : x2 + 1] = True
    assert not (bright & ~boxed).any()
