"""Loading the verifier, its word on a still picture, and the crops that people are shown."""

import pickle

import numpy as np
import pytest

from plumewatch.assets import SHIPPED_MODEL
from plumewatch.vision.boxes import Detection
from plumewatch.vision.detector import ModelFile
from plumewatch.vision.pictures import decode_picture
from plumewatch.vision.stills import verify_best
from plumewatch.vision.verifier import Verifier
from plumewatch.worker.crops import MOST_CROP_BYTES, crop_jpeg
from plumewatch.worker.verifier_files import VerifierFiles
from plumewatch.worker.worker import VerifierModels, load_verifier
from tests.support.verifiers import ACCEPTS, write_verifier

NOISE = np.random.default_rng(0).choice(np.array([0, 255], np.uint8), (256, 256, 3))


@pytest.mark.parametrize(
    ("content", "words"),
    [(None, "No such file"), (b"hello", "damaged"), (SHIPPED_MODEL, "another kind")],
)
def test_a_bad_file_is_a_problem_and_no_error(tmp_path, detector, caplog, content, words):
    if content:
        (tmp_path / "v.onnx").write_bytes(content if content == b"hello" else content.read_bytes())
    files = pickle.loads(pickle.dumps(VerifierFiles.read(tmp_path / "v.onnx")))
    loaded = load_verifier(files, detector)
    assert (loaded.verifier, loaded.changes) == (None, None)
    assert words in loaded.problem and words in caplog.text


def test_the_verifier_works_without_the_change_detector_and_can_be_switched_off(tmp_path, detector):
    files = VerifierFiles(ModelFile.read(write_verifier(tmp_path, ACCEPTS)), ModelFile("c", b""))
    loaded = load_verifier(files, detector)
    assert loaded.verifier and "change detector" in loaded.problem
    assert load_verifier(VerifierFiles.read(None), detector) == VerifierModels()


def test_only_the_three_best_of_smoke_and_fire_are_verified(tmp_path):
    verifier = Verifier(ModelFile.read(write_verifier(tmp_path, 0)))
    scores = [("person", 0.95), ("smoke", 0.2), ("fire", 0.9), ("smoke", 0.5), ("fire", 0.3)]
    found = [Detection(label, score, (0.1, 0.1, 0.4, 0.5)) for label, score in scores]
    verified = verify_best(NOISE, found, verifier, verifier.judge)
    assert [(d.label, d.score) for d in verified] == scores
    # This verifier leaves the detector's odds as they are.
    assert [getattr(d, "verified", None) for d in verified] == [None, None, 0.9, 0.5, 0.3]
    assert verify_best(NOISE, found, verifier, lambda _: None) == found
    assert verify_best(NOISE, [], verifier, verifier.judge) == []


@pytest.mark.parametrize(
    "box", [(0, 0, 1, 1), (1, 1, 1, 1), (0, 0.5, 1, 0.501), (0.4, 0.4, 0.6, 0.6)]
)
@pytest.mark.parametrize("picture", [NOISE, NOISE[:2], NOISE[:, :2]])
def test_a_crop_is_small_whatever_it_shows(picture, box):
    jpeg = crop_jpeg(picture, box)
    assert len(jpeg) <= MOST_CROP_BYTES
    assert max(decode_picture(jpeg, "crop").shape) == 256
