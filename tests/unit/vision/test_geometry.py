import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision.ops import batched_nms

from plumewatch.vision.boxes import iou, overlap
from plumewatch.vision.candidates import to_detections
from plumewatch.vision.letterbox import PAD_VALUE, Letterbox, canvas_shapes
from plumewatch.vision.metadata import ModelInfo
from plumewatch.vision.nms import nms, weighted_nms

CANVASES = canvas_shapes(320)
INFO = ModelInfo(classes=("smoke", "fire"), size_px=320, min_score=0.25, nms_iou=0.5)
sides = st.integers(1, 4000)


def random_candidates(seed, count):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 60, (count, 2))
    boxes = np.hstack([corners, corners + rng.uniform(5, 60, (count, 2))])
    return np.column_stack([boxes, rng.random(count), rng.integers(0, 2, count)])


def test_iou_and_overlap_by_hand():
    a, b = (0.0, 0.0, 4.0, 4.0), (2.0, 2.0, 4.0, 6.0)
    assert iou(np.array([a]), np.array([a, b, (9, 9, 10, 10)])).tolist() == [[1, 4 / 20, 0]]
    assert overlap(a, b) == overlap(b, a) == 0.5
    assert overlap(a, (1, 1, 1, 1)) == 0


@given(st.integers(0, 10_000), st.integers(0, 80), st.floats(0.05, 0.95))
def test_nms_agrees_with_torchvision(seed, count, max_iou):
    rows = random_candidates(seed, count)
    tensor = torch.from_numpy(rows)
    expected = batched_nms(tensor[:, :4], tensor[:, 4], tensor[:, 5].long(), max_iou)
    assert nms(rows, max_iou, limit=100).tolist() == expected.tolist()
    assert nms(rows, max_iou, limit=3).tolist() == expected.tolist()[:3]


def test_the_usual_cameras_share_one_canvas():
    assert canvas_shapes(320) == ((320, 320), (256, 384), (384, 256))
    assert Letterbox.fit(1080, 1920, CANVASES).canvas == Letterbox.fit(480, 640, CANVASES).canvas


@given(sides, sides, st.sampled_from([64, 320, 640]))
def test_a_picture_fills_its_canvas_and_maps_back_whole(height, width, size_px):
    fit = Letterbox.fit(height, width, canvas_shapes(size_px))
    assert fit.height == fit.canvas[0] or fit.width == fit.canvas[1]
    canvas = fit.place(np.full((fit.height, fit.width, 3), 255, np.uint8))
    assert canvas.shape == (*fit.canvas, 3)
    rows, columns = np.nonzero(canvas[..., 0] != PAD_VALUE)
    inner = np.array([[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]], float)
    assert fit.to_source(inner).tolist() == [[0, 0, 1, 1]]


@given(st.integers(200, 900), st.integers(200, 900), st.floats(0, 0.6), st.floats(0, 0.6))
def test_a_box_follows_its_pixels_back_to_the_source(height, width, x, y):
    picture = np.zeros((height, width, 3), np.uint8)
    box = (x, y, x + 0.3, y + 0.3)
    x1, y1, x2, y2 = np.rint(np.array(box) * (width, height, width, height)).astype(int)
    picture[y1:y2, x1:x2] = 255
    fit = Letterbox.fit(height, width, CANVASES)
    rows, columns = np.nonzero(fit.place(picture)[..., 0] > 127)
    found = np.array([[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]], float)
    assert fit.to_source(found)[0] == pytest.approx(box, abs=0.015)


def test_weak_padded_and_outside_candidates_are_dropped():
    fit = Letterbox.fit(1080, 1920, CANVASES)
    candidates = np.array(
        [
            [0, 20, 192, 128, 0.9, 1],
            [0, 20, 192, 128, 0.8, 0],
            [0, 0, 384, 19, 0.7, 0],
            [200, 50, 300, 99, 0.1, 0],
            [0, 0, 0, 0, 0, 0],
        ]
    )
    found = to_detections(candidates, fit, INFO, 0.25)
    assert [(d.label, d.box) for d in found] == [
        ("fire", (0, 0, 0.5, 0.5)),
        ("smoke", (0, 0, 0.5, 0.5)),
    ]


def test_weighted_nms_by_hand():
    rows = np.array([[0, 0, 10, 10, 0.9, 0], [0, 0, 10, 8, 0.5, 0], [0, 0, 10, 6, 0.8, 1]], float)
    bottom = (0.9 * 10 + 0.5 * 0.8 * 8) / (0.9 + 0.5 * 0.8)
    np.testing.assert_allclose(weighted_nms(rows, 0.5, 100), [[0, 0, 10, bottom, 0.9, 0], rows[2]])


@given(st.integers(0, 10_000))
def test_weighted_nms_keeps_the_same_scores_and_min_score_moves_no_box(seed):
    rng, fit = np.random.default_rng(seed), Letterbox.fit(320, 320, CANVASES)
    corners = rng.uniform(0, 60, (40, 2))
    rows = np.c_[
        corners, corners + rng.uniform(40, 90, (40, 2)), rng.random(40), rng.integers(2, size=40)
    ]
    weighted = INFO.model_copy(update={"nms": "weighted"})
    every, strong = (to_detections(rows, fit, weighted, floor) for floor in (0.001, 0.6))
    assert [d.score for d in every] == [d.score for d in to_detections(rows, fit, INFO, 0.001)]
    assert strong == every[: len(strong)]
