import pytest
from huggingface_hub import constants

from plumewatch.errors import InputError
from plumewatch_models.networks.backbones import TimmBackbone
from plumewatch_models.recipes import load_recipe


def test_imagenet_weights_that_cannot_be_fetched_name_the_ways_without_them(monkeypatch, tmp_path):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(InputError, match=r"--init shipped, or --set backbone\.pretrained=false"):
        TimmBackbone(load_recipe("plume-n", []).backbone, 3, pretrained=True)
    assert not load_recipe("plume-n", ["backbone.pretrained=false"]).backbone.pretrained
