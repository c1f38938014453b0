import json

import numpy as np
import pytest
import torch

from plumewatch.errors import InputError
from plumewatch.vision.pictures import encode_jpeg, read_picture
from plumewatch_models.checkpoints import Checkpoint
from plumewatch_models.data.batches import Batches
from plumewatch_models.data.dataset import Dataset
from plumewatch_models.data.example import Example
from plumewatch_models.recipes import load_recipe
from plumewatch_models.training import run as training
from plumewatch_models.training.clustering import fit_anchors
from plumewatch_models.training.material import Material
from tests.support.commands import run_here
from tests.support.service import run
from tests.support.squares import NARROW, TINY, write_squares

# One process runs them all, so that `trained` is made once.
pytestmark = pytest.mark.xdist_group("training")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_squares(tmp_path_factory.mktemp("squares"))


def start(data, folder, *overrides, name="plume-n", init=None):
    recipe = load_recipe(name, [*(TINY if name == "plume-n" else NARROW), *overrides])
    material = Material.gather([Dataset(data)], recipe, init.header.classes if init else ())
    return training.Run(recipe, material, folder, init)


@pytest.fixture(scope="module")
def trained(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    options = [f"--set={override}" for override in [*TINY, "schedule.epochs=100"]]
    # A process of its own shows that the command needs nothing that only the tests have loaded.
    result = run("train", "plume-n", "--data", data, "--out", folder, *options)
    assert result.returncode == 0, result.stderr
    assert "16 of 16 val pictures are also in train" in result.stderr
    return folder


def test_train_learns_and_leaves_a_model_that_the_service_runs(data, trained):
    best = Checkpoint.load(trained / "best.safetensors").header.best_map50
    assert best > 0.9
    for name in ("model.onnx", "best.safetensors"):
        served = run_here("evaluate", "--data", data, "--model", trained / name, "--json")
        assert json.loads(served.stdout)["map50"] == pytest.approx(best, abs=0.01)
    assert all(read_picture(trained / name).std() > 10 for name in ("curves.png", "samples.jpg"))


def test_fine_tuning_keeps_what_was_learnt_when_the_classes_come_in_another_order(
    trained, tmp_path
):
    data = write_squares(tmp_path)
    data.write_text("train: .\nval: .\nnames: [FIRE, Smoke]\n")
    for file in tmp_path.glob("*.txt"):
        file.write_text(str(1 - int(file.read_text()[0])) + file.read_text()[1:])
    init = Checkpoint.load(trained / "best.safetensors")
    tuned = start(data, tmp_path / "run", "schedule={epochs: 1, learning_rate: 1e-5}", init=init)
    tuned.train()
    assert tuned.header.best_map50 > 0.8
    with pytest.raises(InputError, match="--init is of another recipe"):
        start(data, tmp_path / "other", name="yolov5s", init=init)


def test_dynamic_anchors_learn_from_labels_and_a_teacher_with_another_head(data, trained, tmp_path):
    teacher = f"distil.teacher={trained / 'best.safetensors'}"
    student = start(data, tmp_path, teacher, "schedule.epochs=75", name="yolov5m-smoke")
    student.train()
    assert student.header.best_map50 > 0.8
    # The squares are 24 to 40 px wide, or less where a shift cuts them. Unfitted anchors span
    # 10 to 373 px.
    anchors = Checkpoint.load(student.best_path).groups["model"]["head.anchors"]
    assert 15 < anchors.min() < anchors.max() < 46
    assert str(trained) not in student.header.describe().model_dump_json()


def test_a_teacher_adds_to_the_loss(data, trained, tmp_path):
    losses = []
    for name, teacher in (("alone", "null"), ("taught", trained / "best.safetensors")):
        start(data, tmp_path / name, f"distil.teacher={teacher}").train(
            1e-6, lambda _, loss: losses.append(loss)
        )
    assert losses[1] > losses[0] + 1


def test_anchors_have_the_shape_of_the_objects_in_wide_pictures(tmp_path):
    (tmp_path / "a.jpg").write_bytes(encode_jpeg(np.zeros((90, 180, 3), np.uint8)))
    square = Example(tmp_path / "a.jpg", np.array([[0.4, 0.3, 0.6, 0.7, 0]], np.float32))
    recipe = load_recipe("yolov5s", NARROW)
    anchors = fit_anchors(Batches([square], recipe), recipe.head, 0)
    assert (anchors[..., 0] / anchors[..., 1]).mean() == pytest.approx(1, abs=0.1)


def test_a_run_that_was_killed_past_its_new_budget_still_ends_with_a_best(
    data, tmp_path, monkeypatch
):
    monkeypatch.setattr(training, "_CHECKPOINT_INTERVAL_S", 0)
    with pytest.raises(ZeroDivisionError):
        start(data, tmp_path).train(on_step=lambda *_: 1 / 0)
    start(data, tmp_path).train(1e-6)
    assert Checkpoint.load(tmp_path / "best.safetensors").header.steps == 1


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_a_step_in_mixed_precision_has_the_loss_of_fp32(data, tmp_path, precision):
    losses = []
    for name in ("fp32", precision):
        start(data, tmp_path / name, f"schedule.precision={name}").train(
            1e-6, lambda _, loss: losses.append(loss)
        )
    assert losses[1] != losses[0]
    assert losses[1] == pytest.approx(losses[0], rel=0.05)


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
