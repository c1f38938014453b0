from pathlib import Path

import pytest
import torch

from plumewatch.errors import InputError
from plumewatch_models.average import average
from plumewatch_models.checkpoints import Checkpoint


def test_weights_are_averaged_and_other_classes_refused():
    shipped = Checkpoint.load(Path("shipped"))
    weights = shipped.groups["model"]
    tripled = Checkpoint(shipped.header, {"model": {k: 3 * v for k, v in weights.items()}})
    mean = average([shipped, tripled])
    assert mean.header.best_map50 is None
    for name, tensor in mean.network().named_parameters():
        assert torch.allclose(tensor, 2 * weights[name])

    swapped = shipped.header.model_copy(update={"classes": shipped.header.classes[::-1]})
    with pytest.raises(InputError, match="classes"):
        average([shipped, Checkpoint(swapped, shipped.groups)])
