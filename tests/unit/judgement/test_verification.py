import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plumewatch.judgement.background import Background
from plumewatch.judgement.judge import AlertState
from plumewatch.judgement.tracks import Proposal
from plumewatch.vision.opinions import Opinion
from tests.support.scene import FAR, HERE, LARGE, RULES, Scene, Still, fire, smoke

SURE, NO = 5.0, -6.0
DOUBTFUL = (RULES.accept_logit + RULES.reject_logit) / 2
LOOKS = np.eye(4)


class Verified(Scene):
    """A scene whose verifier says what the test sets."""

    def __init__(self, logit, flame_logit=SURE, **policy):
        super().__init__(**policy)
        self.logit, self.flame_logit, self.earlier_logit = logit, flame_logit, NO
        self.features, self.crops, self.ask = LOOKS[0], 0, self._answer

    def _answer(self, questions):
        self.crops += len(questions)
        if self.logit is None:
            return None
        logits = (self.earlier_logit if q.is_earlier else self.logit for q in questions)
        return [Opinion(logit, self.flame_logit, self.features) for logit in logits]

    @property
    def opening(self):
        return next(finding for _, finding in reversed(self.log) if finding.change == "opened")


def test_what_the_verifier_accepts_alerts_as_verified_and_no_later():
    alone, verified = Scene(), Verified(SURE)
    assert alone.show(5, fire()) == verified.show(5, fire()) == ["opened 1"]
    assert verified.log[0][0] <= alone.log[0][0]
    assert (verified.opening.verified, alone.log[0][1].verified) == (True, False)
    assert [look.box for look in verified.opening.appearances] == [HERE]


@settings(max_examples=15)
@given(st.lists(st.tuples(st.floats(0, 1), st.floats(0.3, 6)), max_size=5))
def test_a_verifier_that_never_answers_changes_nothing(spells):
    alone, failing = Scene(), Verified(None)
    for scene in (alone, failing):
        for score, duration_s in spells:
            scene.show(duration_s, fire(score=score), smoke(FAR, 1 - score))
    assert (failing.log, failing.watched_s) == (alone.log, alone.watched_s)


def test_what_it_rejects_is_held_back_listed_once_and_costs_little():
    scene = Verified(NO)
    assert scene.show(300, fire()) == []
    assert [(held.label, held.learnt) for held in scene.judge.take_held_back()] == [("fire", False)]
    assert scene.watched_s < 3
    assert scene.crops < 300 / RULES.longest_recheck_s + 8


@pytest.mark.parametrize("then", [SURE, None], ids=["accepted", "the verifier fails"])
@pytest.mark.parametrize("held_s", [3, 200])
def test_what_is_held_is_judged_again_as_it_lasts(then, held_s):
    scene = Verified(NO)
    assert scene.show(held_s, fire()) == []
    scene.logit = then
    assert scene.show(min(2 * held_s + 6, RULES.longest_recheck_s + 3), fire()) == ["opened 1"]
    assert scene.opening.verified == (then is not None)


def test_what_is_held_is_judged_again_at_once_when_it_changes():
    scene = Verified(NO)
    scene.show(100, fire())
    scene.logit = SURE
    assert scene.show(7, fire((0.05, 0.45, 0.3, 0.8))) == ["opened 1"]


@pytest.mark.parametrize(("duration_s", "factor"), [(12, 10), (28, 3), (28, 20)])
@pytest.mark.parametrize("logit", [NO, DOUBTFUL])
def test_what_keeps_growing_from_one_place_alerts_whatever_it_says(duration_s, factor, logit):
    scene = Verified(logit)
    start_s, changes = scene.time_s, []
    while (share := (scene.time_s - start_s) / duration_s) <= 1:
        side = 0.15 * factor ** (share / 2)
        changes += scene.show(0.1, smoke((0.5 - side / 2, 0.95 - side, 0.5 + side / 2, 0.95)))
    assert changes[0] == "opened 1"
    assert not scene.opening.verified


@pytest.mark.parametrize(
    ("box_at", "by_s"),
    [
        (lambda t: (0.4, 0.75 - t / 150, 0.6, 0.95), 30),
        (lambda t: (0.4, 0.0, 0.6, 0.1 + t / 80), 30),
        (lambda t: (0.45 - t / 150, 0.45 - t / 150, 0.55 + t / 150, 0.55 + t / 150), 30),
        (lambda t: (0.45 - min(t, 6) / 30, 0.85 - min(t, 6) / 15, 0.55 + min(t, 6) / 30, 0.95), 30),
        (lambda t: (0.4, 0.95 - 0.1 * 2 ** (t / 60), 0.6, 0.95), 60),
    ],
    ids=["doubles in 30 s", "under a ceiling", "on all sides", "in a burst", "slowly"],
)
def test_any_growth_from_one_place_alerts(box_at, by_s):
    scene = Verified(NO)
    while scene.time_s < by_s and not scene.log:
        scene.show(0.1, smoke(box_at(scene.time_s)))
    assert [finding.change for _, finding in scene.log] == ["opened"]


def test_a_box_that_only_jitters_stays_held_for_half_an_hour():
    scene, rng = Verified(NO), np.random.default_rng(0)
    while scene.time_s < 1800:
        x1, y1, x2, y2 = np.add((0.3, 0.3, 0.6, 0.7), rng.uniform(-0.08, 0.08, 4)).tolist()
        assert scene.show(0.1, smoke((x1, y1, x2, y2))) == []


def by_size(scene, small_logit):
    """Its verifier rejects what is wide, and gives this of anything else."""
    scene.ask = lambda questions: [
        Opinion(NO if q.box[2] - q.box[0] > 0.15 else small_logit, SURE, LOOKS[0])
        for q in questions
    ]
    return scene


def test_a_fire_inside_what_is_held_alerts():
    scene, traffic = by_size(Scene(), SURE), fire((0.0, 0.5, 0.5, 0.9))
    assert scene.show(60, traffic) == []
    assert scene.show(8, traffic, fire((0.1, 0.6, 0.16, 0.68), 0.9)) == ["opened 1"]


def test_what_is_clearly_nothing_does_not_keep_an_alert_beside_it_open():
    scene, sign = by_size(Scene(), SURE), fire((0.3, 0.6, 0.5, 0.8))
    assert scene.show(30, sign) + scene.show(10, sign, fire()) == ["opened 1"]
    assert scene.show(RULES.resolve_after_s + 10, sign) == ["ended 1"]


def test_what_is_held_is_not_let_go_between_answers_by_a_score_that_wavers():
    scene = Verified(0.0)
    assert scene.show(40, fire(score=0.55)) == []
    crops = scene.crops
    assert scene.show(6, fire(score=0.72)) == []
    assert scene.crops == crops
    assert scene.show(RULES.longest_recheck_s, fire(score=0.72)) == ["opened 1"]


def test_the_detectors_doubt_does_not_hold_what_the_verifier_keeps_accepting():
    scene = Verified(1.0)
    assert scene.show(25, fire(score=0.25)) == ["opened 1"]
    assert scene.opening.verified


@pytest.mark.parametrize("held_s", [100, 107, 114])
def test_an_old_rejection_is_outweighed_within_half_a_minute(held_s):
    scene = Verified(-10.0)
    scene.show(held_s, fire())
    scene.logit = 2.0
    assert scene.show(30, fire()) == ["opened 1"]


@pytest.mark.parametrize("then", [SURE, None], ids=["it sees flame", "it fails"])
def test_a_flame_that_was_called_smoke_is_not_covered_by_a_verdict_on_smoke(then):
    scene = Verified(SURE, NO)
    scene.show(10, smoke())
    scene.review(AlertState.RESOLVED, dismissed_for_s=3600)
    assert scene.show(20, smoke(), fire(score=0.9)) == []
    scene.logit, scene.flame_logit = then, SURE
    assert scene.show(10, smoke(), fire(score=0.9)) == ["opened 2"]


def test_a_proposal_does_not_slow_what_the_detector_sees_in_every_other_look():
    scene, proposal = Verified(None), Proposal("smoke", 0.8, HERE)
    for step in range(60):
        scene.look(step / 4, proposal, *[smoke(score=0.64)] * (step % 2))
    assert scene.log[0][1].change == "opened"


def test_what_grows_as_it_moves_away_stays_held():
    scene = Verified(NO)
    while (share := scene.time_s / 28) <= 1:
        side, foot = 0.15 * 4 ** (share / 2), 0.95 - 0.5 * share
        assert scene.show(0.1, smoke((0.5 - side / 2, foot - side, 0.5 + side / 2, foot))) == []


@pytest.mark.parametrize(("logit", "changes"), [(DOUBTFUL, ["opened 1"]), (NO, [])])
def test_only_a_clear_rejection_holds_a_speck(logit, changes):
    assert Verified(logit).show(10, fire((0.5, 0.5, 0.52, 0.52), 0.75)) == changes
    assert Verified(logit).show(10, fire(score=0.75)) == []


def test_a_clear_rejection_ends_a_watch_at_once():
    alone, verified = Scene(), Verified(NO)
    for scene in (alone, verified):
        scene.show(8, Still("fire", 0.4, HERE))
    assert verified.watched_s < 1 < alone.watched_s


def test_the_verifiers_backing_lowers_the_bar():
    faint = smoke(LARGE, RULES.suspect_score + 0.02)
    assert Scene().show(20, faint) == Verified(0.0).show(20, faint) == []
    assert Verified(SURE).show(10, faint) == ["opened 1"]


@pytest.mark.parametrize(("logit", "changes"), [(SURE, ["opened 1"]), (NO, []), (None, [])])
def test_a_proposal_alerts_only_on_the_verifiers_word(logit, changes):
    assert Verified(logit, NO).show(15, Proposal("smoke", 0.99, LARGE)) == changes


def test_a_proposal_counts_by_how_far_it_has_risen():
    risen, level = Verified(2.0, NO), Verified(2.0, NO)
    level.earlier_logit = 2.0
    assert risen.show(15, Proposal("smoke", 0.9, LARGE)) == ["opened 1"]
    assert level.show(15, Proposal("smoke", 0.9, LARGE)) == []


def test_the_verifier_settles_the_label_and_flame_still_escalates():
    scene = Verified(SURE, NO)
    assert scene.show(10, fire()) == ["opened 1"]
    assert scene.opening.subject.label == "smoke"
    scene.flame_logit = SURE
    assert scene.show(8, fire()) == ["escalated 1"]
    assert scene.log[-1][1].subject.label == "fire"


def test_a_camera_that_alerts_on_fire_alone_keeps_that_label():
    scene = Verified(SURE, NO, labels=["fire"])
    assert scene.show(5, fire()) == ["opened 1"]
    assert scene.opening.subject.label == "fire"


def test_there_is_no_all_clear_while_the_verifier_sees_it_burn():
    scene = Verified(SURE)
    scene.show(5, fire())
    unseen = fire(score=0.0)
    assert scene.show(3 * RULES.resolve_after_s, unseen) == []
    scene.logit = NO
    assert scene.show(RULES.resolve_after_s + 3, unseen) == ["ended 1"]


@pytest.mark.parametrize("logit", [SURE, None], ids=["soot that holds still", "no verifier"])
def test_the_all_clear_comes_all_the_same(logit):
    scene = Verified(SURE)
    scene.show(5, fire())
    scene.logit = logit
    assert scene.show(RULES.resolve_after_s + 5) == ["ended 1"]


def with_learnt(thing):
    """A camera that alerted on the thing, and has learnt it as a look-alike."""
    scene = Verified(0.0)
    assert scene.show(15, thing) == ["opened 1"]
    scene.review(AlertState.RESOLVED)
    scene.judge.set_learnt(scene.opening.appearances)
    assert scene.show(100, thing) == []
    return scene


def test_a_learnt_look_alike_stays_quiet_until_that_is_undone():
    scene = with_learnt(fire())
    assert [held.learnt for held in scene.judge.take_held_back()] == [True]
    assert scene.show(60) + scene.show(60, fire()) == []
    scene.judge.set_learnt([])
    assert scene.show(5, fire()) == ["opened 2"]


@pytest.mark.parametrize("news", ["growth", "another place", "another look", "more like a fire"])
def test_a_learnt_look_alike_hides_nothing_else(news):
    scene = with_learnt(fire())
    scene.features = LOOKS[int(news == "another look")]
    scene.logit = SURE if news == "more like a fire" else 0.0
    box = {"growth": (0.08, 0.5, 0.23, 0.8), "another place": FAR}.get(news, HERE)
    assert scene.show(RULES.longest_recheck_s + 3, fire(box))[:1] == ["opened 2"]


def test_a_learnt_lamp_alerts_when_it_begins_to_flicker():
    scene = with_learnt(Still("fire", 0.9, HERE))
    assert scene.show(12, fire(score=0.9)) == ["opened 2"]


def test_smoke_at_a_learnt_lamp_alerts():
    scene = with_learnt(fire())
    assert scene.show(12, fire(), smoke())[:1] == ["opened 2"]


def test_the_background_is_older_than_a_step_and_leaves_out_a_passer_by():
    background, shown = Background(10), {}
    for time_s in range(0, 70, 2):
        view = np.full((4, 6, 3), 255 if time_s == 20 else time_s, np.uint8)
        earlier = background.follow(time_s, view)
        shown[time_s] = None if earlier is None else int(earlier[0, 0, 0])
    assert [shown[time_s] for time_s in (0, 2, 30, 32, 42, 62)] == [None, 0, 0, 10, 30, 40]
    assert background.follow(70, np.zeros((6, 4, 3), np.uint8)) is None
