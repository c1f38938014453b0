import pytest

from tests.support.scene import ABOVE, BESIDE, FAR, HERE, LARGE, RULES, Still, fire, smoke
from tests.unit.hub.attended import AttendedScene
from tests.unit.hub.played import Site

STEAM, PLUME = smoke((0.1, 0.2, 0.4, 0.7)), smoke((0.55, 0.5, 0.7, 0.7))
FALSE, SEEN = {"verdict": "false"}, {"state": "acknowledged"}


@pytest.fixture
def scene(data_dir):
    with Site(data_dir) as site:
        yield AttendedScene(site)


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


@pytest.mark.parametrize("decisions", [[{}], [FALSE, {"verdict": None}]])
def test_a_stream_that_lags_alerts_again_at_once_unless_it_is_dismissed(scene, decisions):
    scene.show(10, fire())
    scene.site.clock.advance(600)
    for decision in decisions:
        scene.decide(state="resolved", **decision)
    assert scene.show(5, fire()) == ["opened 2"]


def test_a_dismissal_ends_by_the_clock_and_not_by_the_streams_time(scene):
    scene.show(10, fire())
    scene.decide(**FALSE)
    assert scene.show(10, fire()) == []
    scene.site.clock.advance(3600)
    assert scene.show(5, fire()) == ["opened 2"]


@pytest.mark.parametrize("restarts", [False, True])
def test_a_real_fire_ends_the_quiet_in_its_own_place_alone(scene, restarts):
    for number, flame in enumerate((fire(FAR), fire()), 1):
        assert scene.show(10, flame) == [f"opened {number}"]
        scene.decide(str(number), **FALSE)
    assert scene.show(10, fire(LARGE)) + scene.show(10, fire()) == ["opened 3"]
    scene.decide("3", verdict="real", state="resolved")
    assert scene.alerts.get("2").dismissed_until <= scene.site.clock.now()
    if restarts:
        scene.restart()
    assert scene.show(10, fire(FAR)) == []
    assert len(scene.show(10, fire())) == 1


def test_judging_an_older_alert_real_leaves_todays_quiet(scene):
    shown = scene.show(10, fire()) + scene.show(40) + scene.show(10, fire())
    assert shown == ["opened 1", "ended 1", "opened 2"]
    scene.decide("2", **FALSE)
    scene.decide("1", verdict="real")
    assert scene.show(10, fire()) == []


@pytest.mark.parametrize(("decision", "then"), [(FALSE, "opened 2"), (SEEN, "escalated 1")])
def test_a_bright_flame_hides_no_duller_fire_that_spreads_from_it(scene, decision, then):
    bright = fire(score=0.9)
    scene.show(10, bright)
    scene.decide(**decision)
    assert scene.show(10, bright) == []
    assert scene.show(10, bright, fire(LARGE, 0.35))[:1] == [then]


def test_fog_that_filled_the_picture_is_quiet_only_until_it_has_gone(scene):
    fog = smoke((0, 0, 1, 0.85))
    scene.show(10, fog)
    scene.decide(**FALSE)
    assert scene.show(90, fog) + scene.show(10) + scene.show(10, fog) + scene.show(40) == []
    assert scene.show(10, smoke((0, 0, 0.6, 1))) == ["opened 2"]
