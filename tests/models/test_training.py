import json

import pytest
import torch

from plumewatch.errors import InputError
from plumewatch_models import training
from plumewatch_models.checkpoints import Checkpoint
from plumewatch_models.data.dataset import Dataset
from plumewatch_models.recipes import load_recipe
from plumewatch_models.training import Run
from tests.support.service import run
from tests.support.squares import TINY, write_squares


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_squares(tmp_path_factory.mktemp("squares"))


def start(data, folder, *overrides):
    return Run(load_recipe("plume-n", [*TINY, *overrides]), Dataset(data), folder)


def test_train_learns_and_leaves_a_model_that_the_service_runs(data, tmp_path):
    options = [f"--set={override}" for override in [*TINY, "schedule.epochs=100"]]
    result = run("train", "plume-n", "--data", data, "--out", tmp_path, *options)
    assert result.returncode == 0, result.stderr
    trained = Checkpoint.load(tmp_path / "best.safetensors").header.best_map50
    served = run("evaluate", "--data", data, "--model", tmp_path / "model.onnx", "--json")
    assert json.loads(served.stdout)["map50"] == pytest.approx(trained, abs=0.01)
    assert trained > 0.9


def test_an_interrupted_run_resumes_to_the_same_weights(data, tmp_path, monkeypatch):
    def interrupt(progress, _):
        if progress >= 0.5:
            raise KeyboardInterrupt

    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(training, "_CHECKPOINT_INTERVAL_S", 0)
    start(data, tmp_path / "whole", "schedule.epochs=3").train()
    with pytest.raises(KeyboardInterrupt):
        start(data, tmp_path / "cut", "schedule.epochs=3").train(on_step=interrupt)
    resumed = start(data, tmp_path / "cut", "schedule.epochs=3")
    assert resumed.header.steps == 3
    resumed.train()

    whole, cut = (Checkpoint.load(tmp_path / n / "last.safetensors") for n in ("whole", "cut"))
    torch.testing.assert_close(cut.groups, whole.groups)


def test_a_time_limit_ends_the_run_and_another_recipe_cannot_take_its_folder(data, tmp_path):
    limited = start(data, tmp_path, "schedule.epochs=1000000")
    limited.train(max_s=0.5)
    assert limited.header.trained_s >= 0.5
    assert limited.best_path.exists()
    with pytest.raises(InputError, match="differs in loss"):
        start(data, tmp_path, "loss.box=giou")


@pytest.mark.parametrize(
    ("override", "words"),
    [("schedule.epoch=3", "schedule.epoch: Extra"), ("size_px=100", "32"), ("size_px", "like")],
)
def test_a_bad_override_is_named(override, words):
    with pytest.raises(InputError, match=words):
        load_recipe("plume-n", [override])


def test_changed_labels_do_not_resume_and_bad_pictures_are_all_named_at_the_start(tmp_path):
    data = write_squares(tmp_path)
    start(data, tmp_path / "run", "schedule.epochs=1").train()
    (tmp_path / "0.txt").write_text("1 0.5 0.5 0.2 0.2")
    with pytest.raises(InputError, match="differs in its pictures or labels"):
        start(data, tmp_path / "run")
    for name in ("1.jpg", "2.jpg"):
        (tmp_path / name).write_text("not a picture")
    with pytest.raises(InputError, match=r"1\.jpg is damaged.*\n.*2\.jpg is damaged"):
        start(data, tmp_path / "other")
