"""Candidates that the detector misses in some looks, or labels one way and then the other."""

from itertools import cycle

import pytest

from tests.support.scene import BESIDE, HERE, Scene, Still, fire, smoke

DOUBTED = 0.64


def play(looks, duration_s=40, scene=None):
    """When each change came, with these looks repeated four a second."""
    scene = scene or Scene()
    start = len(scene.log)
    for _, detections in zip(range(duration_s * 4), cycle(looks)):
        scene.look(scene.time_s, *detections)
        scene.time_s += 0.25
    return [(f.change, time_s) for time_s, f in scene.log[start:] if f.change != "updated"]


@pytest.mark.parametrize("kind", [fire, smoke])
@pytest.mark.parametrize(("seen", "missed"), [(1, 1), (2, 2), (3, 1)])
def test_a_box_that_is_missed_briefly_confirms_but_later_than_a_steady_one(kind, seen, missed):
    thing = kind(score=DOUBTED)
    [(_, steady_s)] = play([[thing]], 5)
    [(change, time_s)] = play([[thing]] * seen + [[]] * missed, 15)
    assert change == "opened"
    assert steady_s < time_s < 12


def test_a_box_in_every_other_look_keeps_the_camera_watched_until_it_confirms():
    scene = Scene()
    changes = [scene.show(0.1, *[fire(score=DOUBTED)] * (look % 2)) for look in range(36)]
    assert [change for change in changes if change] == [["opened 1"]]


@pytest.mark.parametrize("score", [0.3, DOUBTED])
@pytest.mark.parametrize("run", [1, 4])
def test_a_box_whose_label_alternates_confirms(score, run):
    change, time_s = play([[fire(score=score)]] * run + [[smoke(score=score)]] * run, 12)[0]
    assert change == "opened"
    assert 3 < time_s < 10


@pytest.mark.parametrize(
    "looks",
    [
        [[Still("fire", DOUBTED, HERE)], []],
        [[Still("fire", DOUBTED, HERE)], [Still("smoke", DOUBTED, HERE)]],
        [[fire(score=DOUBTED)]] * 3 + [[]] * 3,
        [[fire(score=DOUBTED)]] * 8 + [[]] * 8,
        [[fire(score=0.3)], []],
        [[fire(score=0.3)], [smoke(BESIDE, 0.3)]],
    ],
    ids=["blinking", "blinking with two labels", "flashing", "passing", "faint", "two things"],
)
def test_lights_and_faint_glimpses_still_do_not_confirm(looks):
    assert play(looks) == []


def test_stray_boxes_of_flame_on_a_confirmed_plume_do_not_add_up():
    scene = Scene()
    assert scene.show(5, smoke()) == ["opened 1"]
    assert play([[smoke()]] * 5 + [[fire(score=DOUBTED)]], scene=scene) == []
