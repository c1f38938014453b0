import copy
from functools import cache
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch

from plumewatch.errors import ModelError
from plumewatch.vision.detector import Detector, ModelFile
from plumewatch.vision.devices import Device
from plumewatch.vision.letterbox import Letterbox
from plumewatch_export.onnx_export import export_onnx
from plumewatch_export.parity import check_parity, generated_pictures
from plumewatch_export.precision import Precision
from plumewatch_models.checkpoints import SHIPPED_WEIGHTS, Checkpoint, Header
from plumewatch_models.losses.truth import Truth
from plumewatch_models.networks.detector import Network, TopCandidates
from plumewatch_models.networks.predictions import Output
from plumewatch_models.recipes import load_recipe, shipped_recipes
from plumewatch_models.training.learner import Learner
from tests.support.commands import run_here

CLASSES = ("fire", "steam", "smoke")
# An export takes time by the layer. So of the recipes that differ only in size or in bands, one is
# exported, with few repeats of its layers.
EXPORTED = {
    "plume-n": [],
    "plume-s2": [],
    "yolov5n": [],
    "yolov5m-smoke": ["width=0.25", "depth=0.33"],
    "yolov5s-vit-reduced": ["backbone.layers=2"],
}
# What no shipped recipe has, all at once.
OPTIONS = [
    "backbone={name: mobilenetv3_small_100}",
    "neck={kind: bifpn, passes: 1, cot: true}",
    "attention.spp=cbam",
    "loss.box=focal-eiou",
    "bands=[B4, B3, B2, B6, B8]",
    "pixel_type=uint16",
]


def after_one_step(name, overrides):
    """A checkpoint whose scores are spread out, so that its candidates have a clear order."""
    torch.manual_seed(0)
    recipe = load_recipe(name, ["size_px=64", "schedule.ema_decay=0", *overrides])
    header = Header(recipe=recipe, classes=CLASSES, pictures=0, data_sha256="")
    network = Network(recipe, len(CLASSES))
    for part in network.modules():
        if isinstance(part, torch.nn.BatchNorm2d):
            part.momentum = 0.95
        elif isinstance(part, Output):
            part.weight.data *= 5
    before, learner = (
        copy.deepcopy(network.state_dict()),
        Learner(network, recipe, torch.device("cpu")),
    )
    fit = Letterbox((128, 128), 128, 128)
    pixels = np.stack([fit.place(picture) for picture in generated_pictures(header.describe())])
    truth = Truth(torch.tensor([[8.0, 8, 50, 40, 2]]), torch.zeros(0, 5))
    assert learner.learn(torch.from_numpy(pixels), [truth] * len(pixels), 0, 0) > 0
    after = learner.average.state_dict()
    assert not any(after[key].equal(before[key]) for key in after if "head.levels.0.1" in key)
    return Checkpoint(header, {"model": after})


@cache
def layer_kinds(name):
    with torch.device("meta"):
        network = Network(load_recipe(name), len(CLASSES))
    return {type(part) for part in network.modules()}


@pytest.mark.parametrize("name", sorted(set(shipped_recipes()) - set(EXPORTED)))
def test_a_recipe_learns_and_has_the_layers_of_one_that_is_exported(name):
    after_one_step(name, [])
    assert layer_kinds(name) in map(layer_kinds, EXPORTED)


@pytest.mark.parametrize(("name", "overrides"), [*EXPORTED.items(), ("yolov5n", OPTIONS)])
def test_a_recipe_builds_learns_exports_and_is_served_at_two_sizes(name, overrides, tmp_path):
    checkpoint = after_one_step(name, overrides)
    info, top = checkpoint.header.describe(), TopCandidates(checkpoint.network())
    export_onnx(checkpoint, tmp_path / "m.onnx", generated_pictures(info))
    model = ModelFile.read(tmp_path / "m.onnx")
    assert str(Path(torch.__file__).parent).encode() not in model.content

    detector = Detector(model, Device.CPU, max_batch=3)
    assert detector.info.model_dump(exclude={"provenance"}) == info.model_dump(
        exclude={"provenance"}
    )
    for canvas, batch in (((96, 160), 1), ((192, 128), 3)):
        fit = Letterbox(canvas, *canvas)
        canvases = [fit.place(picture) for picture in generated_pictures(info)][:batch]
        with torch.no_grad():
            wanted = top(torch.from_numpy(np.stack(canvases))).numpy()
        for rows in zip(detector.infer(canvases), wanted, strict=True):
            served, own = (detector.select(candidates, fit, 1e-6)[:3] for candidates in rows)
            assert len(own) == 3
            assert [d.label for d in served] == [d.label for d in own]
            np.testing.assert_allclose(
                *([(d.score, *d.box) for d in x] for x in (served, own)), atol=2e-3
            )
    if overrides is OPTIONS:
        with pytest.raises(ModelError, match="takes uint16 bands B4"):
            detector.require_photos()


@pytest.mark.parametrize("precision", [Precision.FP16, Precision.INT8])
def test_the_unusual_layers_export_in_the_smaller_formats(precision, tmp_path):
    """A ViT, Mish, CBAM, SE, CoT and dynamic anchors in one network."""
    overrides = ["backbone={layers: 1, dim: 48}", "width=0.125", "activation=mish", "neck.cot=true"]
    overrides += ["attention={scales: cbam, spp: se}", "head.refine=true"]
    checkpoint = after_one_step("yolov5s-vit", overrides)
    pictures = list(generated_pictures(checkpoint.header.describe()))
    assert (
        export_onnx(checkpoint, tmp_path / "m.onnx", pictures, precision, pictures).score_error
        > 1e-6
    )


def test_the_shipped_model_is_the_export_of_the_kept_weights(detector, fire_picture):
    network = Checkpoint.load(SHIPPED_WEIGHTS).network()
    pictures = [fire_picture, *generated_pictures(detector.info)]
    assert check_parity(network, detector, pictures).pictures == 6

    # Each check can fail: on the boxes alone, and on the scores alone.
    for precision, error in zip(Precision, (0.1, 0.5, 1.5), strict=True):
        for output in (0, 5):
            changed = copy.deepcopy(network)
            for level in changed.head.levels:
                level[-1].bias.data[output] += error
            with pytest.raises(ModelError, match="differs from PyTorch"):
                check_parity(changed, detector, [fire_picture], precision)


@pytest.mark.parametrize(("precision", "weights"), [("fp16", "FLOAT16"), ("int8", "INT8")])
def test_a_smaller_format_is_really_used_and_still_sees_the_fire(
    precision, weights, shared_data, detector, fire_picture, tmp_path
):
    out, data = tmp_path / "m.onnx", shared_data / "photos/data.yaml"
    done = run_here(
        "export", "shipped", "--out", out, "--precision", precision, "--data", data, "--tensorrt"
    )
    largest = max(onnx.load(out).graph.initializer, key=lambda tensor: np.prod(tensor.dims))
    assert onnx.TensorProto.DataType.Name(largest.data_type) == weights
    (found, *_), (wanted, *_) = (
        [d for d in model.detect(fire_picture) if d.label == "fire"]
        for model in (Detector(ModelFile.read(out)), detector)
    )
    assert (found.score, *found.box) == pytest.approx((wanted.score, *wanted.box), abs=0.1)
    if detector.runtime.device is Device.CPU and "cached" not in done.stdout:
        assert done.returncode == 1
        assert "is written, but no engine" in done.stderr


def test_int8_needs_data(tmp_path):
    assert (
        "needs --data"
        in run_here("export", "shipped", "--out", tmp_path / "m", "--precision", "int8").stderr
    )


def test_a_pickle_is_not_opened(tmp_path):
    torch.save({"model": torch.zeros(1)}, tmp_path / "best.pt")
    with pytest.raises(ModelError, match="safetensors"):
        Checkpoint.load(tmp_path / "best.pt")
