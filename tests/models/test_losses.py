import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision import ops

from plumewatch_models.losses import detection_loss
from plumewatch_models.losses.anchors import NOBODY, match_anchors
from plumewatch_models.losses.assignment import assign
from plumewatch_models.losses.boxes import ciou_loss, diou_loss, focal_eiou_loss, giou_loss
from plumewatch_models.losses.distillation import distillation_loss
from plumewatch_models.losses.truth import Truth
from plumewatch_models.networks.anchors import AnchorPredictions, Refinement
from plumewatch_models.networks.predictions import Predictions
from plumewatch_models.recipes.schema import LossSpec

CENTRES = torch.cartesian_prod(*[torch.arange(4.0, 64, 8)] * 2)
GUESSES = torch.cat([CENTRES - 10, CENTRES + 10], 1)
NOTHING = torch.zeros(0, 5)


def test_box_losses_by_hand():
    a, b = torch.tensor([0.0, 0, 2, 2]), torch.tensor([1.0, 1, 3, 3])
    assert giou_loss(a, b) == pytest.approx(1 - 1 / 7 + 2 / 9)
    assert diou_loss(a, b) == ciou_loss(a, b) == pytest.approx(1 - 1 / 7 + 2 / 18)
    # IoU 1/2, centres 1 apart, a hull of 4 x 2, and widths that differ by 2.
    wide = torch.tensor([0.0, 0, 4, 2])
    assert focal_eiou_loss(a, wide) == pytest.approx(0.5**0.5 * (1 / 2 + 1 / 20 + 4 / 16))
    v = 4 / math.pi**2 * (math.atan(2) - math.atan(1)) ** 2
    assert ciou_loss(a, wide) == pytest.approx(1 / 2 + 1 / 20 + v * v / (1 / 2 + v))


@given(st.integers(0, 10_000))
def test_box_losses_agree_with_torchvision(seed):
    corners, sides = torch.rand(2, 2, 20, 2, generator=torch.Generator().manual_seed(seed)) * 50
    a, b = torch.cat([corners, corners + sides + 1], 2)
    torch.testing.assert_close(giou_loss(a, b), ops.generalized_box_iou_loss(a, b))
    torch.testing.assert_close(diou_loss(a, b), ops.distance_box_iou_loss(a, b))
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
    detection_loss(Predictions(GUESSES[None], logits, CENTRES), [truth], LossSpec()).backward()
    pushed_down = logits.grad[0] > 0
    assert pushed_down[:, 0].tolist() == (CENTRES[:, 0] > 32).tolist()
    assert pushed_down[:, 1].all()


def anchored(refined_objectness=None):
    """One 20 px anchor in each cell, all of them undecided."""
    logits, objectness = (torch.zeros(shape, requires_grad=True) for shape in ((1, 64, 2), (1, 64)))
    anchors, strides = torch.full((64, 2), 20.0), torch.full((64,), 8.0)
    refinement = (
        None if refined_objectness is None else Refinement(GUESSES[None], refined_objectness)
    )
    return AnchorPredictions(
        GUESSES[None], logits, CENTRES, objectness, anchors, strides, refinement
    )


@pytest.mark.parametrize("side", [20, 2])
def test_an_object_takes_its_own_cell_and_the_two_nearest_whatever_its_size(side):
    middle = torch.tensor([22.0, 27])
    objects = torch.cat([middle - side / 2, middle + side / 2, torch.ones(1)])[None]
    taken = CENTRES[match_anchors(anchored(), objects) != NOBODY]
    assert taken.tolist() == [[20, 20], [20, 28], [28, 28]]


def test_the_anchor_loss_by_hand():
    # The object is one anchor's own box. All 64 objectnesses and both classes are at a half.
    truth = Truth(torch.tensor([[10.0, 10, 30, 30, 1]]), NOTHING)
    loss = detection_loss(anchored(), [truth], LossSpec())
    assert loss.item() == pytest.approx((64 + 0.5 * 2) * math.log(2))


def test_the_box_and_refinement_losses_by_hand():
    # The object is the middle quarter of its one anchor, which the refinement has left as it was.
    truth = Truth(torch.tensor([[15.0, 15, 25, 25, 1]]), NOTHING)
    loss = detection_loss(anchored(torch.zeros(1, 64)), [truth], LossSpec(box="giou"))
    assert loss.item() == pytest.approx((2 * 64 + 0.5 * 2) * math.log(2) + 2 * 2.5 * 0.75)


def test_anchors_learn_nothing_of_an_unlabelled_class_but_still_of_the_other():
    predictions = anchored()
    detection_loss(
        predictions, [Truth(NOTHING, torch.tensor([[0.0, 0, 64, 64, 0]]))], LossSpec()
    ).backward()
    assert (predictions.logits.grad[0, :, 0] == 0).all()
    assert (predictions.logits.grad[0, :, 1] > 0).all()


def test_an_easy_negative_is_filtered_from_the_loss_and_from_the_answer():
    easy = CENTRES[:, 0] > 32
    predictions = anchored(torch.where(easy, -6.0, 0.0)[None])
    detection_loss(predictions, [Truth(NOTHING, NOTHING)], LossSpec()).backward()
    assert (predictions.objectness.grad[0] == 0).tolist() == easy.tolist()
    assert predictions.scores[0, :, 0].tolist() == torch.where(easy, 0.0, 0.25).tolist()


def test_distillation_pulls_towards_the_teacher_and_rests_there():
    taught = torch.randn(1, 64, 2, generator=torch.Generator().manual_seed(0))
    teacher = Predictions(GUESSES[None], taught, CENTRES)
    for start in (torch.zeros(1, 64, 2), taught.clone()):
        student = Predictions(GUESSES[None], start.requires_grad_(), CENTRES)
        distillation_loss(student, teacher, LossSpec()).backward()
        wanted = (student.scores - teacher.scores) / teacher.scores.amax(2).sum()
        torch.testing.assert_close(start.grad, wanted)
