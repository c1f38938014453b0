"""When a track is put to the verifier, and what follows from the answer.

The verifier backs what the detector doubts, and holds back what it mistakes. It is no veto: with no
answer the detector alone decides, and what is held is judged again as it lasts or changes.
"""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from plumewatch.judgement.appearances import Appearance, HeldBack
from plumewatch.judgement.baselines import FLICKER_RISE
from plumewatch.judgement.growth import Growth
from plumewatch.judgement.policy import DetectionFilter
from plumewatch.judgement.rules import Rules
from plumewatch.judgement.tracks import Track, likeness, same_thing
from plumewatch.vision.boxes import Box, box_area
from plumewatch.vision.opinions import Opinion, logit_of, probability_of

_MOST_PLACES = 3
# The detector sees no thin smoke at all, so its silence counts no more than this score does.
_LEAST_SCORE = 0.15
# A track has changed once its box overlaps the judged one less than this.
_SAME_BOX = 0.5
# Weight of a new logit in a track's. One lucky crop among many must not decide.
_FOLLOW = 0.6
_WATCHED_ANSWERS = 4
# An answer this far above the earlier ones is followed up at once.
_SURPRISE = 1.0
_UNPROMISING_PAUSE_S = 10.0
_REPORTED_AGAIN_S = 600.0
# A learnt look-alike's crop is this like the one that was judged, hardly more like a fire, and
# hardly larger.
_SAME_LOOK = 0.85
_LEARNT_RISE = 1.5
_LEARNT_GROWTH = 1.7


@dataclass(frozen=True)
class Question:
    """A place to be judged, in this look or else in the camera's background."""

    box: Box
    is_earlier: bool = False


Ask = Callable[[Sequence[Question]], list[Opinion] | None]
"""A function that gives the verifier's opinions, or None if it has none to give in time."""


@dataclass
class _Record:
    """The verifier's answers about one track, and when they were asked for."""

    growth: Growth
    opinion: Opinion | None = None
    """The latest opinion, or None if there was none or the verifier failed."""
    own_logit: float = 0.0
    """The verifier's logit, smoothed over its last few answers."""
    others_logit: float = 0.0
    """The sum of the two detectors' logits, smoothed over the last few looks."""
    answers: int = 0
    asked_s: float = -math.inf
    asked_box: Box = (0.0, 0.0, 0.0, 0.0)
    asked_score: float = 0.0
    asked_liveliness: float = 0.0
    was_confirmed: bool = False
    has_held_still: bool = False
    looks: int = 0
    agreed_s: float = math.inf
    """Since when the verifier by itself has accepted the confirmed track."""
    was_held: bool = False
    is_apart: bool = False
    """Whether it is held as clearly nothing, so that an alert beside it does not take it in."""

    @property
    def logit(self) -> float:
        return self.own_logit + self.others_logit

    def follow(self, track: Track, now_s: float, rules: Rules) -> None:
        """Take a look in which the track was seen."""
        self.growth.follow(track.box, now_s, rules)
        self.has_held_still |= track.holds_still
        change = max(logit_of(track.change_score) - logit_of(rules.telling_change_score), 0.0)
        others = logit_of(max(track.score, _LEAST_SCORE)) + rules.change_weight * change
        self.others_logit += (others - self.others_logit) * (_FOLLOW if self.looks else 1.0)
        self.looks += 1


class Verification:
    """Puts one camera's tracks to the verifier, and backs or holds them by its answers."""

    def __init__(self) -> None:
        self._learnt: Sequence[Appearance] = ()
        self._records: dict[Track, _Record] = {}
        self._held_back: list[HeldBack] = []
        self._reported: list[tuple[float, HeldBack]] = []

    def set_learnt(self, appearances: Sequence[Appearance]) -> None:
        """Take the camera's look-alikes. What is held is judged again in the next look."""
        self._learnt = tuple(appearances)
        for record in self._records.values():
            record.was_confirmed = False

    def review(
        self,
        tracks: Sequence[Track],
        alerted: Collection[Track],
        ask: Ask | None,
        now_s: float,
        rules: Rules,
        detection_filter: DetectionFilter,
    ) -> None:
        """Ask about the tracks that are due after a look, and mark them.

        `alerted` have an alert.
        """
        self._records = {t: self._records.get(t) or _Record(Growth(t.box, now_s)) for t in tracks}
        seen = [(track, record) for track, record in self._records.items() if track.in_view]
        for track, record in seen:
            record.follow(track, now_s, rules)
        alerted = {track for track in alerted if not self._records[track].is_apart}
        due = [pair for pair in seen if _is_due(*pair, pair[0] in alerted, now_s, rules)]
        due.sort(key=lambda pair: (not pair[0].confirmed, pair[1].asked_s, -pair[0].score))
        urgent = sum(track.confirmed and track not in alerted for track, _ in due)
        if due and ask:
            _judge(due[: max(rules.asked_in_a_look, urgent)], ask, now_s, rules)
        for track, record in seen:
            self._mark(track, record, track in alerted, now_s, rules, detection_filter)

    def accepts(self, track: Track, rules: Rules) -> bool:
        """Whether the verifier has agreed that the track is smoke or flame."""
        record = self._records[track]
        best_logit = max(record.logit, record.own_logit)
        return record.opinion is not None and best_logit >= rules.accept_logit

    def appearances(self, tracks: Sequence[Track]) -> tuple[Appearance, ...]:
        """The appearances of those tracks that the verifier has seen."""
        return tuple(
            Appearance(
                t.detected_label, t.box, t.liveliness, opinion.logit, (*opinion.features.tolist(),)
            )
            for t in tracks
            if (opinion := self._records[t].opinion)
        )

    def take_held_back(self) -> list[HeldBack]:
        held_back, self._held_back = self._held_back, []
        return held_back

    def _mark(
        self,
        track: Track,
        record: _Record,
        has_alert: bool,
        now_s: float,
        rules: Rules,
        detection_filter: DetectionFilter,
    ) -> None:
        """Set on a track whether it is backed, relabelled or held back."""
        if (opinion := record.opinion) is None:
            track.backing, track.is_held, track.is_only_patrolled = 0.0, False, False
            track.shows_no_flame = record.was_held = record.is_apart = False
            return
        is_learnt = any(_is_look_alike(track, record, known, rules) for known in self._learnt)
        is_backed = record.logit >= rules.back_logit and not is_learnt
        track.backing = rules.backed_score * is_backed
        is_smoke = is_backed and opinion.flame_logit < rules.smoke_only_logit
        track.shows_no_flame = is_smoke and detection_filter.wants_smoke
        is_clear = is_learnt or record.logit < rules.reject_logit
        is_speck = box_area(track.box) < rules.speck_side**2
        agrees = track.confirmed and record.own_logit >= rules.accept_logit
        record.agreed_s = min(record.agreed_s, now_s) if agrees else math.inf
        is_excused = is_speck or now_s - record.agreed_s >= rules.agreed_for_s
        # Only a new answer lets it go, or the detectors' wavering would, in one look or another.
        is_waiting = record.was_held and record.asked_s < now_s
        is_doubted = is_waiting or record.logit < rules.accept_logit
        is_rejected = is_clear or (is_doubted and not is_excused)
        track.is_held = is_rejected and not has_alert and not record.growth.is_steady
        record.was_held = track.is_held and track.confirmed
        record.is_apart = record.was_held and is_clear
        is_decided = is_clear or record.answers >= _WATCHED_ANSWERS
        track.is_only_patrolled = record.was_held and is_decided
        if is_clear and not has_alert and track.probation_began_s is not None:
            track.end_probation(now_s, rules)
        if record.was_held:
            probability = round(probability_of(record.logit), 4)
            held = HeldBack(track.label, track.score, track.box, probability, is_learnt)
            self._report(held, now_s)

    def _report(self, held: HeldBack, now_s: float) -> None:
        self._reported = [pair for pair in self._reported if now_s - pair[0] < _REPORTED_AGAIN_S]
        boxes = (other.box for _, other in self._reported if other.label == held.label)
        if not any(same_thing(box, held.box) for box in boxes):
            self._reported.append((now_s, held))
            self._held_back.append(held)


def still_burns(boxes: Sequence[Box], ask: Ask, rules: Rules) -> bool:
    """Whether the verifier sees smoke or flame in any of the first few of these places."""
    opinions = ask([Question(box) for box in boxes[:_MOST_PLACES]]) if boxes else None
    return any(opinion.logit >= rules.accept_logit for opinion in opinions or ())


def _is_due(track: Track, record: _Record, has_alert: bool, now_s: float, rules: Rules) -> bool:
    """Whether to ask about a track in this look. `has_alert` if it is near an alert."""
    if track.confirmed and not record.was_confirmed:
        return True
    waited_s, is_telling = now_s - record.asked_s, track.change_score >= rules.telling_change_score
    if has_alert:
        # Only its label is still in question, and whether faint smoke is still there.
        pause_s = rules.longest_recheck_s / (4 if track.shows_no_flame else 1)
        return (track.confirmed or is_telling) and waited_s >= pause_s
    # A lookout's looks are so rare that each of its tracks can have a crop.
    is_promising = track.confirmed or is_telling or track.is_gathering(rules) or rules.tiles
    if not is_promising:
        is_stray = max(track.score, track.change_score) <= rules.suspect_score
        is_passing = record.looks == 1 and not track.is_watched
        if is_stray or is_passing or (record.logit < 0 and waited_s < _UNPROMISING_PAUSE_S):
            return False
    has_changed = (
        likeness(track.box, record.asked_box) < _SAME_BOX
        or track.score > record.asked_score + 2 * rules.changed_score
        or track.liveliness - record.asked_liveliness >= FLICKER_RISE
    )
    pause_s = rules.first_recheck_s * 2.0 ** min(record.answers - 1, 16)
    longest_s = rules.longest_recheck_s if track.confirmed else rules.longest_cooldown_s
    if not track.confirmed and record.logit < rules.reject_logit:
        pause_s *= 4
    return waited_s >= min(pause_s, rules.first_recheck_s * 2 if has_changed else longest_s)


def _judge(due: Sequence[tuple[Track, _Record]], ask: Ask, now_s: float, rules: Rules) -> None:
    """Ask about these tracks, and then about how the proposed ones looked earlier."""
    opinions = ask([Question(track.box) for track, _ in due]) or []
    answers = {track: opinion for (track, _), opinion in zip(due, opinions, strict=False)}
    changed = [
        t for t, said in answers.items() if t.change_score and said.logit > rules.reject_logit
    ]
    earlier = ask([Question(track.box, is_earlier=True) for track in changed]) if changed else None
    rises = {
        t: answers[t].logit - then.logit for t, then in zip(changed, earlier or (), strict=False)
    }
    for track, record in due:
        if track.confirmed and not record.was_confirmed:
            record.answers = 0
        record.asked_s, record.asked_box, record.was_confirmed = now_s, track.box, track.confirmed
        record.asked_score, record.asked_liveliness = track.score, track.liveliness
        record.answers += 1
        if opinion := answers.get(track):
            logit = opinion.logit + rules.rise_weight * max(rises.get(track, 0.0), 0.0)
            if track.confirmed and logit > max(record.own_logit + _SURPRISE, 0.0):
                record.answers = 1
            record.own_logit += (logit - record.own_logit) * (_FOLLOW if record.opinion else 1.0)
        record.opinion = opinion


def _is_look_alike(track: Track, record: _Record, known: Appearance, rules: Rules) -> bool:
    """Whether a track is a learnt look-alike: in its place, with its look, and no worse."""
    assert record.opinion is not None
    # A lamp shows motion as it comes on. Once it has held still, any flicker there is new.
    usual = 0.0 if record.has_held_still else known.liveliness
    return (
        track.detected_label == known.label
        and same_thing(track.box, known.box)
        and box_area(track.box) < _LEARNT_GROWTH * box_area(known.box) + rules.least_gain / 4
        and track.liveliness - usual < FLICKER_RISE
        and known.likeness(record.opinion.features) >= _SAME_LOOK
        and record.opinion.logit < known.logit + _LEARNT_RISE
    )
