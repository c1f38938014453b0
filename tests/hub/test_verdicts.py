import pytest

from tests.hub.attended import AttendedScene
from tests.support.scene import ABOVE, BESIDE, HERE, LARGE, RULES, Still, fire, smoke

STEAM, PLUME = smoke((0.1, 0.2, 0.4, 0.7)), smoke((0.55, 0.5, 0.7, 0.7))
FALSE, SEEN = {"verdict": "false"}, {"state": "acknowledged"}


@pytest.fixture
def scene(tmp_path):
    return AttendedScene(tmp_path)


@pytest.mark.parametrize(("nuisance", "real"), [(STEAM, PLUME), (fire(), fire(BESIDE))])
@pytest.mark.parametrize(("decision", "then"), [(FALSE, "opened 2"), (SEEN, "escalated 1")])
def test_a_decision_covers_nothing_that_joined_unannounced(scene, nuisance, real, decision, then):
    assert scene.show(10, nuisance) + scene.show(15, nuisance, real) == ["opened 1"]
    scene.decide(**decision)
    assert scene.show(10, nuisance, real)[:1] == [then]


def test_a_separate_plume_is_announced_in_time_and_a_verdict_then_covers_it(scene):
    scene.show(10, STEAM)
    assert scene.show(RULES.spread_interval_s + 60, STEAM, PLUME) == ["escalated 1"]
    scene.decide(**FALSE)
    assert scene.show(60, STEAM, PLUME) == []


def test_a_verdict_covers_the_smoke_that_rose_from_a_harmless_flame(scene):
    flame = fire((0.05, 0.62, 0.3, 0.95))
    assert scene.show(10, flame) + scene.show(60, flame, smoke(ABOVE)) == ["opened 1"]
    scene.decide(verdict="harmless")
    scene.restart()
    assert scene.show(60, flame, smoke(ABOVE)) == []


def test_a_verdict_does_not_cover_an_escalation_that_crossed_it(scene):
    scene.show(20, smoke())
    scene.reports = False
    assert scene.show(2, smoke(), fire(LARGE)) == ["escalated 1"]
    scene.reports = True
    assert scene.decide(**FALSE).label == "smoke"
    assert scene.show(10, smoke(), fire(LARGE)) == ["opened 2"]


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("waits_s", [0, 20])
@pytest.mark.parametrize("decision", [FALSE, SEEN])
def test_a_flame_on_a_lamp_that_was_judged_as_it_came_on(scene, decision, waits_s, restarts):
    lamp = Still("fire", 0.72, HERE)
    assert scene.show(3, fire(score=0.72)) + scene.show(waits_s, lamp) == ["opened 1"]
    scene.decide(**decision)
    assert scene.show(30, lamp) == []
    if restarts:
        scene.restart()
    assert scene.show(30, lamp) == []
    assert len(scene.show(60, fire((0.09, 0.55, 0.22, 0.8)))) == 1


def test_a_still_lamp_beside_a_fire_does_not_escalate_it_again_and_again(scene):
    lamp = Still("fire", 0.72, BESIDE)
    scene.show(20, fire(), lamp, smoke(ABOVE))
    for _ in range(10):
        assert scene.show(3, lamp, smoke(ABOVE)) + scene.show(3, fire(), lamp, smoke(ABOVE)) == []
    assert scene.show(90, lamp, smoke(ABOVE)) == []


def test_a_puff_that_was_judged_once_it_had_faded_stays_quiet_at_each_of_its_sizes(scene):
    def puff():
        stages = ((0.08, 4), (0.15, 4), (0.3, 10), (0.15, 6), (0.08, 12))
        shown = [
            c
            for side, s in stages
            for c in scene.show(s, smoke((0.3, 0.7 - side, 0.3 + side, 0.7)))
        ]
        return shown + scene.show(45)

    assert puff()[-1] == "ended 1"
    scene.decide(verdict="harmless")
    assert puff() == []
    assert scene.show(10, smoke((0, 0, 0.9, 0.8))) == ["opened 2"]
