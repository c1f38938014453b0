from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plumewatch.judgement.baselines import Baseline
from plumewatch.judgement.judge import AlertState, KnownAlert
from plumewatch.judgement.subjects import Subject
from plumewatch.vision.boxes import Detection
from tests.support.scene import ABOVE, BESIDE, FAR, HERE, LARGE, RULES, Scene, Still, fire, smoke


def test_nothing_and_things_of_other_kinds_are_only_patrolled():
    scene = Scene()
    assert scene.show(60) + scene.show(60, Detection("person", 0.9, HERE)) == []
    assert scene.watched_s == 0


def test_a_flash_is_watched_and_let_go():
    scene = Scene()
    assert scene.show(0.5, fire(score=1.0)) + scene.show(60) == []
    assert 0 < scene.watched_s < 6


def test_a_clear_fire_confirms_fast_and_a_faint_one_later():
    clear, faint = Scene(), Scene()
    assert clear.show(20, fire()) == ["opened 1"]
    assert faint.show(20, fire(score=RULES.suspect_score + 0.06)) == ["opened 1"]
    assert 0.5 < clear.log[0][0] < 2 < faint.log[0][0]


def test_what_the_detector_doubts_must_outlast_a_flash_of_headlights():
    scene, doubted = Scene(), fire(score=RULES.still_score - 0.05)
    assert scene.show(2.5, doubted) + scene.show(30) == []
    assert scene.show(6, doubted) == ["opened 1"]


def test_a_fire_is_confirmed_even_at_a_patrols_pace():
    scene = Scene()
    assert [len(scene.look(time_s, fire())) for time_s in (0, 2, 4, 6)].count(1) == 1


def test_looking_back_confirms_sooner():
    scene = Scene()
    scene.look(8)
    assert scene.look(10, fire()) == []
    findings = [f for step in range(1, 8) for f in scene.look(8 + step / 4, fire())]
    assert [finding.change for finding in findings] == ["opened"]


def test_flames_and_their_smoke_are_one_alert_and_a_far_fire_another():
    scene = Scene()
    assert scene.show(60, fire(), fire(BESIDE), smoke(ABOVE)) == ["opened 1"]
    assert scene.log[0][1].subject == Subject(0.7, (0.08, 0.3, 0.32, 0.8), (HERE, BESIDE), (ABOVE,))
    assert scene.show(10, fire(), fire(FAR)) == ["opened 2"]


def test_an_alert_outlasts_a_lull_and_ends_after_the_quiet_time():
    scene = Scene()
    assert scene.show(5, fire()) + scene.show(20) + scene.show(5, fire()) == ["opened 1"]
    assert scene.show(RULES.resolve_after_s - 3) == []
    assert scene.show(6) == ["ended 1"]
    assert scene.show(5, fire()) == ["opened 2"]


def test_time_without_looks_resolves_nothing():
    scene = Scene()
    scene.show(5, fire())
    scene.time_s += 3600
    assert scene.show(10) + scene.show(5, fire()) == []


def test_flame_and_growth_each_escalate_once():
    scene = Scene()
    scene.show(10, smoke())
    assert scene.show(20, smoke(), fire()) == ["escalated 1"]
    assert scene.show(20, smoke()) + scene.show(20, smoke(), fire()) == []
    assert scene.show(20, fire(ABOVE), fire()) == ["escalated 1"]


def test_growth_counts_from_the_acknowledgement():
    double, fourfold = fire((0.1, 0.6, 0.3, 0.8)), fire((0.1, 0.4, 0.3, 0.8))
    for acknowledged in (False, True):
        scene = Scene()
        scene.show(10, fire())
        assert scene.show(10, double) == []
        if acknowledged:
            scene.review(AlertState.ACKNOWLEDGED)
        assert scene.show(10, fourfold) == ([] if acknowledged else ["escalated 1"])


def test_a_candidate_that_keeps_failing_is_watched_less_until_it_changes():
    scene, watched_s = Scene(), []
    for _ in range(3):
        before_s = scene.watched_s
        for _ in range(40):
            assert scene.show(0.1, smoke(score=RULES.suspect_score + 0.02)) + scene.show(4) == []
        watched_s.append(scene.watched_s - before_s)
    assert watched_s[0] > watched_s[2]
    assert watched_s[2] < 6
    assert scene.show(2.5, smoke()) == ["opened 1"]


@pytest.mark.parametrize(
    ("then", "alerts"),
    [(smoke(), False), (fire(), True), (smoke(LARGE), True), (smoke(BESIDE), True)],
    ids=["the same", "turned to flame", "grown", "elsewhere"],
)
def test_a_dismissal_silences_only_the_same_thing(then, alerts):
    scene = Scene()
    scene.show(5, smoke())
    scene.review(AlertState.RESOLVED, dismissed_for_s=100)
    assert scene.show(90, smoke(), then)[:1] == ["opened 2"] * alerts
    if not alerts:
        assert not scene.judge.watching
        assert scene.show(20, smoke()) == ["opened 2"]


PLUME = smoke((0.1, 0.05, 0.7, 0.7))


@pytest.mark.parametrize(
    "worse",
    [fire((0.45, 0.1, 0.6, 0.4)), fire(LARGE), smoke((0, 0, 1, 1))],
    ids=["other flames", "larger flames", "all smoke"],
)
@pytest.mark.parametrize("state", [AlertState.ACKNOWLEDGED, AlertState.RESOLVED])
def test_a_large_plume_hides_nothing_worse(state, worse):
    scene = Scene()
    scene.show(10, fire(), PLUME)
    scene.review(state, dismissed_for_s=3600)
    assert scene.show(20, fire(), PLUME) == []
    expected = "opened 2" if state is AlertState.RESOLVED else "escalated 1"
    assert scene.show(20, fire(), PLUME, worse)[:1] == [expected]


def test_dismissed_smoke_keeps_a_later_alert_open():
    scene = Scene()
    scene.show(5, smoke())
    scene.review(AlertState.RESOLVED, dismissed_for_s=3600)
    assert scene.show(10, smoke(), fire()) + scene.show(100, smoke()) == ["opened 2"]


def test_the_faint_remains_of_a_dismissed_thing_do_not_alert():
    scene = Scene()
    scene.show(5, smoke())
    scene.review(AlertState.RESOLVED, dismissed_for_s=100)
    assert scene.show(20, smoke()) + scene.show(200, smoke(score=RULES.track_score)) == []


def test_a_restored_alert_carries_on():
    scene = Scene()
    double, fourfold = (0.1, 0.6, 0.3, 0.8), (0.1, 0.4, 0.3, 0.8)
    subject, first = (Subject(0.7, box, (box,)) for box in (double, HERE))
    scene.judge.review(KnownAlert("old", subject, Baseline.of(first), AlertState.OPEN))
    assert scene.show(20, fire(double)) == []
    assert scene.show(20, fire(fourfold)) + scene.show(40) == ["escalated old", "ended old"]


def test_two_dismissed_lamps_hide_no_flame_between_them():
    lamps = fire(), fire((0.37, 0.6, 0.47, 0.8))
    scene = Scene()
    assert scene.show(10, *lamps) == ["opened 1"]
    # It is dismissed while the camera has long been away.
    scene.time_s += 7200
    scene.review(AlertState.RESOLVED, dismissed_for_s=3600)
    assert scene.show(20, *lamps) == []
    assert scene.show(20, *lamps, fire(BESIDE))[:1] == ["opened 2"]


things = st.builds(
    lambda kind, *fields: kind(*fields),
    st.sampled_from([Detection, Still]),
    st.sampled_from(["smoke", "fire"]),
    st.floats(0, 1),
    st.sampled_from([HERE, BESIDE, FAR, ABOVE, LARGE]),
)


@settings(max_examples=40)
@given(st.lists(st.tuples(st.floats(0.1, 40), st.lists(things, max_size=3)), max_size=8))
def test_every_alert_opens_once_ends_once_and_is_updated_sparingly(script):
    scene = Scene()
    for duration_s, detections in script:
        scene.show(duration_s, *detections)
    scene.show(RULES.resolve_after_s + 10)
    assert not scene.judge.watching
    for alert_id in {finding.alert_id for _, finding in scene.log}:
        life = [(time_s, f) for time_s, f in scene.log if f.alert_id == alert_id]
        changes = [finding.change for _, finding in life]
        assert (changes[0], changes[-1]) == ("opened", "ended")
        assert set(changes[1:-1]) <= {"updated", "escalated"}
        assert changes.count("escalated") <= 3 * len(script)
        for (earlier_s, before), (later_s, after) in pairwise(life):
            assert after.change != "updated" or later_s - earlier_s >= RULES.update_interval_s
            assert (before.subject.label, after.subject.label) != ("fire", "smoke")
