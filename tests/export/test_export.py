import copy
from pathlib import Path

import pytest
import torch

from plumewatch.errors import ModelError
from plumewatch.vision.detector import Detector, ModelFile
from plumewatch.vision.devices import Device
from plumewatch_export.onnx_export import export_onnx
from plumewatch_export.parity import check_parity, generated_pictures
from plumewatch_models.checkpoints import Checkpoint, Header
from plumewatch_models.networks.detector import Network
from plumewatch_models.recipes import load_recipe, shipped_recipes

WEIGHTS = Path(__file__).parents[2] / "models/weights/plume-n.safetensors"


@pytest.mark.parametrize("name", shipped_recipes())
def test_an_untrained_recipe_exports_with_its_metadata(name, tmp_path):
    recipe = load_recipe(name, ["size_px=64"])
    header = Header(recipe=recipe, classes=("fire", "steam", "smoke"), pictures=0, data_sha256="")
    checkpoint = Checkpoint(header, {"model": Network(recipe, 3).state_dict()})
    assert export_onnx(checkpoint, tmp_path / "m.onnx", generated_pictures()).pictures == 5

    model = ModelFile.read(tmp_path / "m.onnx")
    detector = Detector(model, Device.CPU)
    assert (detector.info.classes, detector.info.size_px) == (header.classes, 64)
    assert detector.detect(next(generated_pictures())) == []
    assert str(Path(torch.__file__).parent).encode() not in model.content


def test_the_shipped_model_is_the_export_of_the_kept_weights(detector, fire_picture):
    network = Checkpoint.load(WEIGHTS).network()
    assert check_parity(network, detector, [fire_picture, *generated_pictures()]).pictures == 6

    # The check can fail: on the boxes alone, and on the scores alone.
    for output in (0, 5):
        changed = copy.deepcopy(network)
        for level in changed.head.levels:
            level[-1].bias.data[output] += 0.05
        with pytest.raises(ModelError, match="differs from PyTorch"):
            check_parity(changed, detector, [fire_picture])


def test_a_pickle_is_not_opened(tmp_path):
    torch.save({"model": torch.zeros(1)}, tmp_path / "best.pt")
    with pytest.raises(ModelError, match="safetensors"):
        Checkpoint.load(tmp_path / "best.pt")
