import csv
import json
from pathlib import Path

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from plumewatch.vision.metadata import ModelInfo
from plumewatch.vision.pictures import read_picture
from plumewatch_models.data.example import Example
from plumewatch_models.evaluation import scores, slices
from plumewatch_models.evaluation.mistakes import find_mistakes
from plumewatch_models.evaluation.results import Result
from tests.support.service import run

# One process runs them all, so that `on_val` is made once.
pytestmark = pytest.mark.xdist_group("evaluation")

LEFT, RIGHT, TINY = (0.0, 0.0, 0.25, 0.5), (0.5, 0.5, 1.0, 1.0), (0.3, 0.3, 0.35, 0.35)
CLASSES = ("smoke", "fire")
INFO = ModelInfo(classes=CLASSES, size_px=320, min_score=0.25, nms_iou=0.5)


def result(objects=(), found=(), unlabelled=(), brightness=0.5):
    example = Example(Path("any.jpg"), np.array(objects).reshape(-1, 5), unlabelled)
    return Result(example, np.array(found).reshape(-1, 6), brightness)


def test_nothing_found_scores_nothing():
    assert scores.score([result([[*LEFT, 1]])], CLASSES, 0.25).mean.map50 == 0


def test_average_precision_by_hand():
    burning = result([[*LEFT, 1], [*RIGHT, 1]], [[*LEFT, 1, 0.9], [*RIGHT, 1, 0.1]])
    scored = scores.score([burning, result(found=[[*LEFT, 1, 0.5]])], CLASSES, 0.25)
    # Precision is 1 at 51 of COCO's 101 recall points, and 2/3 at the other 50.
    assert scored.mean.map50 == pytest.approx((51 + 50 * 2 / 3) / 101)
    assert (scored.mean.precision, scored.mean.recall, list(scored.scores)) == (0.5, 0.5, ["fire"])


def test_confusion_and_mistakes_by_hand():
    results = [result([[*LEFT, 1], [*RIGHT, 1]], [[*LEFT, 0, 0.9], [*TINY, 1, 0.5]])]
    assert scores.confusion(results, CLASSES, 0.25) == {
        "smoke": {"smoke": 0, "fire": 0, "(nothing)": 0},
        "fire": {"smoke": 1, "fire": 0, "(nothing)": 1},
        "(nothing)": {"smoke": 0, "fire": 1, "(nothing)": 0},
    }
    assert [(m.kind, m.label, m.score) for m in find_mistakes(results, INFO)] == [
        ("false", "smoke", 0.9),
        ("false", "fire", 0.5),
        ("missed", "fire", 0),
    ]


def test_whole_pictures_by_hand():
    empty = [result(found=[[*LEFT, 0, score / 100]]) for score in range(1, 101)]
    full = [result([[*LEFT, 0]], [[*LEFT, 0, score]]) for score in (0.5, 0.98, 0.985, 1)]
    assert scores.empty_with_detection([*empty, *full], 0.9) == 0.11
    assert scores.separation([*empty, *full]) == 0.5


def test_slices_count_only_their_own():
    day = result([[*LEFT, 1], [*TINY, 1]], [[*RIGHT, 1, 0.9], [*LEFT, 1, 0.8], [*TINY, 1, 0.7]])
    sliced = slices.real_slices([day, result([[*LEFT, 1]], brightness=0.05)], INFO)
    assert sliced["daylight"].scores.map50 == pytest.approx(2 / 3)
    assert (sliced["night"].scores.map50, sliced["low_light"].scores) == (0, None)
    assert (sliced["small"].objects, sliced["small"].scores) == (1, scores.Scores(1, 1, 1, 1))


@pytest.fixture(scope="module")
def on_val(shared_data, tmp_path_factory):
    out = tmp_path_factory.mktemp("report")
    done = run("evaluate", "--data", shared_data / "photos/data.yaml", "--json", "--out", out)
    return json.loads(done.stdout), out


def test_the_shipped_detector_keeps_its_promise_on_val(on_val):
    report, out = on_val
    assert (report["pictures"], report["map50"] >= 0.45) == (642, True)
    simulated = {name: s["map50"] for name, s in report["slices"].items() if s["simulated"]}
    assert list(simulated) == ["fog", "rain", "occlusion"]
    assert all(0 < map50 < report["map50"] for map50 in simulated.values()), simulated
    for name in ("precision-recall.png", "confusion.png", "mistakes.jpg"):
        assert read_picture(out / name).std() > 10
    worst = next(csv.DictReader((out / "mistakes.csv").read_text("utf-8-sig").splitlines()))
    assert (worst["kind"], Path(worst["picture"]).is_file()) == ("false", True)


def test_evaluate_agrees_with_pycocotools_on_what_detect_prints(on_val, shared_data):
    photos, truths, guesses = shared_data / "photos", [], []
    lines = run(
        "detect", photos / "images/val", "--json", "--min-score", "0.001"
    ).stdout.splitlines()
    for number, line in enumerate(map(json.loads, lines)):
        for found in line["detections"]:
            x1, y1, x2, y2 = found["box"]
            place = {"image_id": number, "bbox": [x1, y1, x2 - x1, y2 - y1]}
            guesses.append(
                place | {"category_id": CLASSES.index(found["label"]), "score": found["score"]}
            )
        labels = photos / "labels/val" / f"{Path(line['source']).stem}.txt"
        for index, x, y, w, h in np.loadtxt(labels, ndmin=2) if labels.exists() else ():
            place = {"image_id": number, "bbox": [x - w / 2, y - h / 2, w, h], "area": w * h}
            truths.append(place | {"id": len(truths) + 1, "category_id": int(index), "iscrowd": 0})
    truth = COCO()
    images = [{"id": number} for number in range(len(lines))]
    truth.dataset = {
        "info": {},
        "images": images,
        "annotations": truths,
        "categories": [{"id": 0}, {"id": 1}],
    }
    truth.createIndex()
    peer = COCOeval(truth, truth.loadRes(guesses), "bbox")
    peer.evaluate(), peer.accumulate(), peer.summarize()
    assert [on_val[0]["map50_95"], on_val[0]["map50"]] == pytest.approx(peer.stats[:2], abs=0.001)
