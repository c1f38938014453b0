"""`detect` and `replay` with a verifier that works, is off, is missing or fails."""

import json

import pytest

from plumewatch.vision.pictures import encode_jpeg
from tests.support.footage import write_clip
from tests.support.verifiers import ACCEPTS, REJECTS, write_verifier


@pytest.fixture
def picture(tmp_path, fire_picture):
    (tmp_path / "fire.jpg").write_bytes(encode_jpeg(fire_picture))
    return tmp_path / "fire.jpg"


def test_a_still_pictures_three_best_boxes_are_verified(invoke, tmp_path, picture, fire_picture):
    write_clip(tmp_path / "fire.mp4", [fire_picture] * 2)
    options = ["--verifier", write_verifier(tmp_path, REJECTS), "--min-score", 0.001]
    done = invoke("detect", picture, tmp_path / "fire.mp4", "--json", *options)
    still, *frames = (json.loads(line)["detections"] for line in done.stdout.splitlines())
    assert ["verified" in found for found in still[:4]] == [True, True, True, False]
    assert all(0 <= found["verified"] < found["score"] for found in still[:3])
    assert frames[0] and not any("verified" in found for frame in frames for found in frame)
    assert invoke("detect", picture, *options).stdout.count("(verified 0.") == 3


@pytest.mark.parametrize("kind", ["off", "missing", "failing"])
def test_it_goes_on_unverified(invoke, tmp_path, picture, kind):
    options, said = {
        "off": (["--no-verify"], ""),
        "missing": (["--verifier", tmp_path / "gone.onnx"], "No such file"),
        "failing": (["--verifier", write_verifier(tmp_path, 0, overflows=True)], "no numbers"),
    }[kind]
    done = invoke("detect", picture, "--json", *options)
    found = json.loads(done.stdout)["detections"]
    assert done.returncode == 0 and found and not any("verified" in each for each in found)
    assert said in done.stderr and ("verifier" in done.stderr) == bool(said)


def test_replay_goes_by_the_verifier_and_goes_on_without_it(invoke, tmp_path, media):
    def verified(verifier):
        done = invoke("replay", media / "burning.mp4", "--json", "--verifier", verifier)
        assert done.returncode == 0, done.stderr
        assert ("verifier cannot be used" in done.stderr) != verifier.exists()
        return [alert["verified"] for alert in json.loads(done.stdout)["alerts"]]

    assert verified(write_verifier(tmp_path, ACCEPTS)) == [True]
    assert verified(write_verifier(tmp_path, REJECTS)) == []
    assert verified(tmp_path / "gone.onnx") == [False]
