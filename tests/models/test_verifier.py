"""Training the verifier and the change detector, and what the shipped ones can do."""

import json

import numpy as np
import pytest
import torch

from plumewatch.assets import SHIPPED_CHANGE_MODEL
from plumewatch.errors import InputError
from plumewatch.judgement.rules import Rules
from plumewatch.vision.boxes import overlap
from plumewatch.vision.changes import ChangeDetector
from plumewatch.vision.detector import ModelFile
from plumewatch.vision.pictures import encode_jpeg, resize
from plumewatch_models.changes import disturbances
from plumewatch_models.data.dataset import Dataset
from plumewatch_models.synth.photos.rising import Plumes
from plumewatch_models.verifier.cache import Shard, claim
from plumewatch_models.verifier.crops import Origin
from plumewatch_models.verifier.training import Crops, checked_labels
from tests.support.footage import yard_pictures
from tests.support.service import run
from tests.support.squares import write_squares


def test_one_command_trains_both_and_detect_runs_the_verifier(tmp_path):
    calm, burning = (resize(yard_pictures(start_s, 1)[0], 180, 320) for start_s in (0, 10))
    for number in range(12):
        picture = np.roll(burning if number % 2 else calm, number, 1)
        (tmp_path / f"{number}.jpg").write_bytes(encode_jpeg(picture))
        (tmp_path / f"{number}.txt").write_text("1 0.55 0.45 0.2 0.35" * (number % 2))
    (data := tmp_path / "data.yaml").write_text("train: .\nval: .\nnames: [smoke, fire]\n")
    out = tmp_path / ".run"
    short = ("--epochs", 25, "--teacher-crops", 0, "--change-steps", 2)
    done = run("train-verifier", "--data", data, "--out", out, *short)
    assert done.returncode == 0, done.stderr
    assert (out / "plume-v.onnx").stat().st_size < 30e6
    assert ChangeDetector(ModelFile.read(out / "plume-c.onnx")).info.provenance["steps"] == 2

    options = ("--verifier", out / "plume-v.onnx", "--min-score", 0.001, "--json")
    lines = run("detect", tmp_path / "0.jpg", tmp_path / "1.jpg", *options).stdout.splitlines()
    quiet, fire = (json.loads(line)["detections"][0]["verified"] for line in lines)
    assert quiet < 0.5 < fire


def test_a_folder_with_another_datasets_cache_is_refused(tmp_path):
    examples = Dataset(write_squares(tmp_path)).examples("train")
    for _ in range(2):
        claim(tmp_path / "run", examples, "a detector")
    with pytest.raises(InputError, match="other data"):
        claim(tmp_path / "run", examples[1:], "a detector")


class Brightness(torch.nn.Module):
    """A teacher to which bright crops are fires."""

    def forward(self, crops):
        return crops.float().mean((1, 2, 3))[:, None].repeat(1, 400) / 255


def test_the_teacher_rules_out_a_box_on_nothing_and_keeps_the_other_labels(tmp_path):
    burns = torch.arange(400) % 2 == 0
    pixels = (255 * burns).byte()[:, None, None, None].repeat(1, 2, 2, 3)
    origins = torch.where(burns, Origin.BOXED, Origin.EMPTY)
    origins[1] = Origin.BOXED
    crops = Crops([Shard(pixels, torch.zeros(400, 145, 384).half(), origins, burns.float())])
    labels = checked_labels(crops, tmp_path, 400, Brightness)
    assert labels.isnan().nonzero().tolist() == [[1]]
    assert torch.allclose(labels[2:], burns[2:].float(), atol=0.1)


def test_the_shipped_change_detector_finds_laid_smoke_and_not_a_change_of_light():
    changes, rng = ChangeDetector(ModelFile.read(SHIPPED_CHANGE_MODEL)), np.random.default_rng(5)
    view, plumes = resize(yard_pictures(0, 1)[0], 216, 384), Plumes(16, rng)

    def proposed(now):
        return [d.box for d in changes.detect(now, view) if d.score >= Rules.change_score]

    laid = [each for _ in range(30) if (each := plumes.lay(view, 130, rng)).visible.mean() > 0.015]
    found = [any(overlap(box, each.box) > 0.7 for box in proposed(each.picture)) for each in laid]
    assert len(found) > 10 and np.mean(found) >= 0.85
    kinds = (disturbances.exposure, disturbances.shake, disturbances.shadow, disturbances.light)
    assert sum(bool(proposed(disturb(view, rng))) for disturb in kinds * 8) <= 2
