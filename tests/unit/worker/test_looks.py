"""A fire that is a speck in a large picture."""

import math

import numpy as np

from plumewatch.judgement.episodes import Change
from plumewatch.judgement.policy import Policy
from plumewatch.judgement.rules import Rules
from plumewatch.offline.replay import Replay
from plumewatch.vision.boxes import overlap
from plumewatch.vision.pictures import resize
from tests.support.footage import write_clip, yard_pictures

PLACE = (1200 / 1920, 600 / 1080, 1520 / 1920, 780 / 1080)


def inset(path, width, height):
    scene = resize(yard_pictures(0, 1)[0], 1080, 1920)
    pictures = []
    for picture in yard_pictures(8, 7)[::3]:
        pictures.append(np.array(scene))
        pictures[-1][600 : 600 + height, 1200 : 1200 + width] = resize(picture, height, width)
    return write_clip(path, pictures, fps=5)


def best_flame(clip, detector, rules, preset="site"):
    found = [d for m in Replay(clip, detector, rules, Policy(preset=preset)) for d in m.detections]
    return max(
        (d.score for d in found if d.label == "fire" and overlap(d.box, PLACE) > 0.9), default=0
    )


def test_a_crop_and_tiles_each_see_it_better_than_the_whole_picture(tmp_path, detector):
    distant = inset(tmp_path / "distant.mp4", 320, 180)
    whole = best_flame(distant, detector, Rules(small_side=0, glint_interval_s=math.inf))
    assert best_flame(distant, detector, Rules()) > whole + 0.05
    assert best_flame(distant, detector, Rules(), "lookout") > whole + 0.05


def test_a_flame_that_the_whole_picture_does_not_show_alerts_by_its_glint(tmp_path, detector):
    clip = inset(tmp_path / "speck.mp4", 128, 72)

    def alerts(**changes):
        rules = Rules(track_score=0.4, **changes)
        findings = (f for m in Replay(clip, detector, rules, Policy()) for f in m.findings)
        return [f.subject for f in findings if f.change is Change.OPENED]

    assert alerts(glint_interval_s=math.inf) == []
    (alert,) = alerts()
    assert (alert.label, overlap(alert.box, PLACE) > 0.5) == ("fire", True)
