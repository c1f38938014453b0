import json

import numpy as np
import pytest

from plumewatch.vision.boxes import Detection
from plumewatch.vision.pictures import encode_jpeg
from plumewatch_models.data.dataset import Example
from plumewatch_models.evaluation import evaluate
from tests.support.service import run

LEFT, RIGHT = (0.0, 0.0, 0.25, 0.5), (0.5, 0.5, 1.0, 1.0)


def score(folder, *pictures):
    path = folder / "any.jpg"
    path.write_bytes(encode_jpeg(np.zeros((8, 8, 3), np.uint8)))
    examples = [
        Example(path, np.array(o).reshape(-1, 5), unlabelled) for o, unlabelled, _ in pictures
    ]
    answers = (found for *_, found in pictures)
    return evaluate(lambda _: next(answers), examples, {0: "smoke", 1: "fire"}, min_score=0.25)


def test_nothing_found_scores_nothing(tmp_path):
    assert score(tmp_path, ([[*LEFT, 1]], (), [])).map50 == 0


def test_average_precision_by_hand(tmp_path):
    hit, weak_hit = Detection("fire", 0.9, LEFT), Detection("fire", 0.1, RIGHT)
    result = score(
        tmp_path,
        ([[*LEFT, 1], [*RIGHT, 1]], (), [hit, weak_hit]),
        ([], (), [Detection("fire", 0.5, LEFT)]),
    )
    # Precision is 1 at 51 of COCO's 101 recall points, and 2/3 at the other 50.
    assert result.map50 == pytest.approx((51 + 50 * 2 / 3) / 101)
    assert (result.precision, result.recall, list(result.classes)) == (0.5, 0.5, ["fire"])


@pytest.mark.parametrize(("unlabelled", "map50"), [((), 0.5), ((0,), 1.0)])
def test_finding_an_unlabelled_class_is_no_mistake(tmp_path, unlabelled, map50):
    boxed = ([[*LEFT, 0]], (), [Detection("smoke", 0.5, LEFT)])
    unboxed = ([], unlabelled, [Detection("smoke", 0.9, LEFT)])
    assert score(tmp_path, boxed, unboxed).map50 == pytest.approx(map50)


def test_the_shipped_detector_keeps_its_promise_on_val(shared_data):
    result = json.loads(
        run("evaluate", "--data", shared_data / "photos/data.yaml", "--json").stdout
    )
    assert result["pictures"] == 642
    assert result["map50"] >= 0.35
