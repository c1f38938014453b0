"""Alerts with more than one plume in view, and plumes over a restart."""

from dataclasses import replace

import pytest

from plumewatch.judgement.baselines import Baseline
from plumewatch.judgement.judge import AlertState, KnownAlert
from plumewatch.judgement.subjects import Subject
from tests.support.scene import ABOVE, BESIDE, FAR, HERE, Scene, Still, fire, smoke

FOG = (0.0, 0.1, 1.0, 0.9)
LEFT, RIGHT = (0.05, 0.2, 0.25, 0.9), (0.75, 0.2, 0.95, 0.9)
FOGS = {"billowing": [smoke(FOG)], "still": [Still("smoke", 0.85, FOG)], "gone": []}


def plume(area):
    half = area**0.5 / 2
    return smoke((0.5 - half, 0.85 - 2 * half, 0.5 + half, 0.85))


def rise(scene, first_area, *others):
    """Twelvefold, in 24 s."""
    areas = [first_area * 12 ** (step / 11) for step in range(12)]
    return [change for area in areas for change in scene.show(2, *others, plume(area))]


@pytest.mark.parametrize("fog", FOGS)
@pytest.mark.parametrize("first_area", [0.005, 0.05])
@pytest.mark.parametrize("was_there", [False, True])
def test_a_plume_that_grows_inside_acknowledged_fog_escalates(fog, first_area, was_there):
    scene = Scene()
    assert scene.show(10, *FOGS[fog] or [smoke(FOG)]) == ["opened 1"]
    if was_there:
        assert scene.show(10, *FOGS[fog], plume(first_area)) == []
    scene.review(AlertState.ACKNOWLEDGED)
    assert rise(scene, first_area, *FOGS[fog]) == ["escalated 1"]


def test_a_plume_that_grows_inside_fog_that_nobody_has_seen_to_escalates():
    scene = Scene()
    assert scene.show(30, smoke(FOG)) == ["opened 1"]
    assert rise(scene, 0.01, smoke(FOG)) == ["escalated 1"]


def test_a_plume_that_grows_inside_dismissed_fog_alerts():
    scene = Scene()
    scene.show(10, smoke(FOG))
    scene.review(AlertState.RESOLVED, dismissed_for_s=3600)
    assert rise(scene, 0.01, smoke(FOG))[0] == "opened 2"


def test_acknowledged_smoke_that_swells_and_sinks_or_dies_down_is_no_news():
    scene = Scene()
    scene.show(10, plume(0.5))
    scene.review(AlertState.ACKNOWLEDGED)
    for area in (0.1, 0.5, 0.1, 0.5, 0.2, 0.05, 0.01):
        assert scene.show(8, plume(area)) == []


def two_alerts(kind, first, second):
    scene = Scene()
    assert scene.show(4, kind(first)) == ["opened 1"]
    assert scene.show(10, kind(first), kind(second)) == ["opened 2"]
    return scene


@pytest.mark.parametrize("kind", [smoke, fire])
@pytest.mark.parametrize("gone_s", [4, 10])
@pytest.mark.parametrize("reach", [0.77, 0.83])
@pytest.mark.parametrize(("order", "own", "other"), [((LEFT, RIGHT), 1, 2), ((RIGHT, LEFT), 2, 1)])
def test_one_of_two_that_comes_back_wide_keeps_its_alert(kind, gone_s, reach, order, own, other):
    scene = two_alerts(kind, *order)
    changes = scene.show(gone_s) + scene.show(35, kind((0.05, 0.2, reach, 0.9)))
    assert set(changes) == {f"escalated {own}", f"ended {other}"}


@pytest.mark.parametrize("order", [(LEFT, RIGHT), (RIGHT, LEFT)])
def test_neither_of_two_alerts_clears_while_smoke_covers_both(order):
    scene = two_alerts(smoke, *order)
    changes = scene.show(4) + scene.show(40, smoke(FOG))
    assert {change.split()[0] for change in changes} == {"escalated"}
    assert sorted(scene.show(40)) == ["ended 1", "ended 2"]


def crops_after_restart(subject, baseline):
    scene, crops = Scene(), set()
    # The hub stores no plumes.
    scene.judge.review(KnownAlert("old", replace(subject, plumes=()), baseline, AlertState.OPEN))
    for _ in range(8):
        scene.show(1)
        crops.add(scene.judge.crops.candidate)
    return crops - {None}


@pytest.mark.parametrize(
    "subject",
    [
        Subject(0.5, HERE, (), (HERE,)),
        Subject(0.5, (0.1, 0.6, 0.32, 0.8), (), (HERE, BESIDE)),
        Subject(0.5, (0.1, 0.6, 0.32, 0.8), (HERE,), (BESIDE,)),
    ],
    ids=["one", "two", "beside a flame"],
)
def test_small_plumes_get_their_crops_after_a_restart(subject):
    crops = crops_after_restart(subject, Baseline.of(subject))
    assert crops == {box for _, box in subject.parts}


@pytest.mark.parametrize(
    "parts",
    [(), (("smoke", FAR),), (("smoke", FAR), ("smoke", FOG), ("smoke", ABOVE), ("smoke", FOG))],
    ids=["none", "elsewhere", "larger"],
)
def test_the_crop_after_a_restart_is_where_the_plume_was_last(parts):
    assert crops_after_restart(Subject(0.5, HERE, ()), Baseline(FOG, (), parts)) == {HERE}
