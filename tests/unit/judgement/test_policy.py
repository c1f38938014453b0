import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from plumewatch.judgement.policy import Policy
from plumewatch.judgement.zones import Zones
from tests.support.scene import FAR, HERE, LARGE, Scene, Still, fire, smoke


def polygon(box):
    x1, y1, x2, y2 = box
    return ((x1, y1), (x2, y1), (x2, y2), (x1, y2))


def test_what_spreads_out_of_an_excluded_zone_alerts():
    scene = Scene(exclude=[polygon((0.09, 0.62, 0.22, 0.82))])
    assert scene.show(60, fire(), smoke()) == []
    assert scene.watched_s == 0
    assert scene.show(10, fire(), smoke((0.1, 0.45, 0.22, 0.8))) == ["opened 1"]


def test_only_included_zones_are_watched_even_by_a_plume_far_larger():
    assert Scene(include=[polygon(FAR)]).show(20, fire()) == []
    assert Scene(include=[polygon(FAR)]).show(20, fire(FAR)) == ["opened 1"]
    assert Scene(include=[*map(polygon, (HERE, FAR, (0.6, 0.6, 0.9, 0.9)))]).show(
        20, smoke(LARGE)
    ) == ["opened 1"]


def test_labels_and_the_smallest_size():
    assert Scene(labels=["fire"]).show(20, smoke()) == []
    scene = Scene(min_size=0.25)
    assert scene.show(20, fire()) == []
    assert scene.show(20, fire(LARGE)) == ["opened 1"]


def test_higher_sensitivity_confirms_sooner():
    scenes = [Scene(sensitivity=level) for level in ("high", "normal", "low")]
    for scene in scenes:
        assert scene.show(60, fire(score=0.42)) == ["opened 1"]
    high, normal, low = (scene.log[0][0] for scene in scenes)
    assert high < normal < low


@pytest.mark.parametrize("gap_s", [30, 60])
def test_a_lookout_needs_several_frames_and_outlasts_a_few_without_smoke(gap_s):
    scene = Scene(preset="lookout")
    frames = [(), (), (smoke(),), (), (), (), (), *[(smoke(),)] * 6, (), (), (), (smoke(),)]
    for number, detections in enumerate(frames):
        scene.look(number * gap_s, *detections)
    (opened_s, _), *later = scene.log
    assert 8 * gap_s <= opened_s <= 7 * gap_s + 180
    assert {finding.change for _, finding in later} <= {"updated"}


def test_a_lookout_sees_a_sure_fire_that_never_changes_but_no_still_haze():
    def changes(score):
        scene, thing = Scene(preset="lookout"), Still("smoke", score, HERE)
        return [f.change for number in range(10) for f in scene.look(60 * number, thing)]

    assert (changes(0.9), changes(0.7)) == (["opened"], [])


sides = st.tuples(st.floats(0, 0.45), st.floats(0.55, 1))


@given(sides, sides)
def test_a_zone_holds_its_own_box_however_often_it_is_drawn(xs, ys):
    box = (xs[0], ys[0], xs[1], ys[1])
    assert Zones([polygon(box)] * 2, []).watches(box)
    excluded = Zones([], [polygon(box)] * 2)
    assert excluded.is_blind or not excluded.watches(box)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"exclude": [polygon((0, 0, 1, 1))]}, "nothing to watch"),
        ({"include": [polygon(HERE)], "exclude": [polygon(LARGE)]}, "nothing to watch"),
        ({"include": [[[0, 0], [0.5, 0.5], [1, 1]]]}, "no area"),
        ({"exclude": [polygon((0, 0, 640, 360))]}, "less than or equal to 1"),
        ({"labels": []}, "at least 1"),
    ],
)
def test_a_policy_that_would_blind_or_mislead_is_refused(fields, words):
    with pytest.raises(ValidationError, match=words):
        Policy.model_validate(fields)
