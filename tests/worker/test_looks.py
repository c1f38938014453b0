"""A fire that is a speck in a large picture."""

import numpy as np
import pytest

from plumewatch.vision.boxes import overlap
from plumewatch.vision.pictures import resize
from plumewatch.watch.policy import Policy
from plumewatch.watch.rules import Rules
from plumewatch.worker.replay import Replay
from tests.support.footage import write_clip, yard_pictures

PLACE = (1200 / 1920, 600 / 1080, 1520 / 1920, 780 / 1080)


@pytest.fixture(scope="module")
def distant(tmp_path_factory):
    scene = resize(yard_pictures(0, 1)[0], 1080, 1920)
    pictures = []
    for picture in yard_pictures(8, 4)[::3]:
        pictures.append(np.array(scene))
        pictures[-1][600:780, 1200:1520] = resize(picture, 180, 320)
    return write_clip(tmp_path_factory.mktemp("distant") / "distant.mp4", pictures, fps=5)


def best_flame(clip, detector, rules, preset="site"):
    found = [d for m in Replay(clip, detector, rules, Policy(preset=preset)) for d in m.detections]
    return max(
        (d.score for d in found if d.label == "fire" and overlap(d.box, PLACE) > 0.9), default=0
    )


def test_a_crop_and_tiles_each_see_it_better_than_the_whole_picture(distant, detector):
    whole = best_flame(distant, detector, Rules(small_side=0))
    assert best_flame(distant, detector, Rules()) > whole + 0.05
    assert best_flame(distant, detector, Rules(), "lookout") > whole + 0.05
