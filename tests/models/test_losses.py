import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision import ops

from plumewatch_models.losses.assignment import assign
from plumewatch_models.losses.boxes import ciou_loss, giou_loss
from plumewatch_models.losses.detection import Truth, anchor_free_loss
from plumewatch_models.networks.heads import Predictions
from plumewatch_models.recipes.schema import LossSpec

CENTRES = torch.cartesian_prod(*[torch.arange(4.0, 64, 8)] * 2)
GUESSES = torch.cat([CENTRES - 10, CENTRES + 10], 1)
NOTHING = torch.zeros(0, 5)


def test_box_losses_by_hand():
    a, b = torch.tensor([0.0, 0, 2, 2]), torch.tensor([1.0, 1, 3, 3])
    assert giou_loss(a, b) == pytest.approx(1 - 1 / 7 + 2 / 9)
    assert ciou_loss(a, b) == pytest.approx(1 - 1 / 7 + 2 / 18)


@given(st.integers(0, 10_000))
def test_box_losses_agree_with_torchvision(seed):
    corners, sides = torch.rand(2, 2, 20, 2, generator=torch.Generator().manual_seed(seed)) * 50
    a, b = torch.cat([corners, corners + sides + 1], 2)
    torch.testing.assert_close(giou_loss(a, b), ops.generalized_box_iou_loss(a, b))
    torch.testing.assert_close(ciou_loss(a, b), ops.complete_box_iou_loss(a, b))


def test_an_object_between_the_cells_is_still_learnt():
    objects = torch.tensor([[5.0, 5, 7, 7, 1], [20, 20, 60, 60, 0]])
    cells, rows, quality, emphasis = assign(GUESSES, torch.full((64, 2), 0.01), CENTRES, objects)
    assert CENTRES[cells[rows == 0]].tolist() == [[4, 4]]
    assert (quality * emphasis)[rows == 0] > 1
    assert (rows == 1).sum() == 10
    assert len(set(cells.tolist())) == len(cells)


def test_an_unlabelled_class_is_not_taught_as_absent():
    logits = torch.zeros(1, 64, 2, requires_grad=True)
    left_half_may_smoke = torch.tensor([[0.0, 0, 32, 64, 0]])
    truth = Truth(NOTHING, left_half_may_smoke)
    anchor_free_loss(Predictions(GUESSES[None], logits, CENTRES), [truth], LossSpec()).backward()
    pushed_down = logits.grad[0] > 0
    assert pushed_down[:, 0].tolist() == (CENTRES[:, 0] > 32).tolist()
    assert pushed_down[:, 1].all()
