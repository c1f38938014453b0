"""Tracks: detections followed from look to look, with the evidence that they gather."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from plumewatch.judgement.cues import Crop
from plumewatch.judgement.rules import Rules
from plumewatch.vision.boxes import Box, Detection, box_area, enclosing, iou, overlap, widened

SAME_PLACE_OVERLAP = 0.3
# A tiny box misses its last place altogether when the camera shakes by this much.
_SHAKE = 0.01
_MAX_TRACKS = 64
# Weight of a new look in a track's box and in its motion; both change from frame to frame.
_FOLLOW = 0.4
# A track clearly has motion from here up, and holds still from as far below 1 down.
_CLEAR_MOTION = 0.75
STILL = 1 - _CLEAR_MOTION
# Liveliness follows motion over this long, which is longer than someone takes to walk past.
_LIVELINESS_S = 4.0
_SURE_GAIN = 0.05
# A box with under half of a track's score is mostly a stray guess. But from this score it counts
# towards a confirmed one, or a bright barbecue would hide the duller fire that spreads from it.
_FIRM_SCORE = 0.3
# No flame holds still for this long.
_LAMP_S = 8.0
# A box this many times smaller than another is not the same thing, though it lies inside.
_UNLIKE_AREAS = 8.0
# Smoke over this share of the picture may be fog, with a plume of its own inside.
_WIDE = 0.25
# The detector drops a look or two of a real fire. A sign or a road stays dark for longer.
_BRIEF_LOOKS = 2

MeasureMotion = Callable[["Track"], float | None]
"""A function that gives a track's motion in the newest look, in 0..1, or None if unknown."""


def same_place(a: Box, b: Box) -> bool:
    """Whether two boxes overlap enough to be in one place, allowing for a camera's shake."""
    return overlap(widened(a, _SHAKE), widened(b, _SHAKE)) >= SAME_PLACE_OVERLAP


def same_thing(a: Box, b: Box) -> bool:
    """Whether two boxes are alike in place and size: a plume before a grey wall is not the wall."""
    small, large = sorted((box_area(a), box_area(b)))
    return same_place(a, b) and large <= _UNLIKE_AREAS * small


def likeness(a: Box, b: Box) -> float:
    """The intersection over union of two boxes."""
    return float(iou(np.array([a]), np.array([b]))[0, 0])


class Proposal(Detection):
    """A place that has changed as if by smoke. It is no evidence unless the verifier backs it."""


@dataclass(eq=False)
class Track:
    """Smoke or fire in one place."""

    detected_label: str
    box: Box
    score: float
    seen_s: float
    change_score: float = 0.0
    """The score of the latest look's `Proposal` for it, if it had one."""
    backing: float = 0.0
    """The score that the verifier vouches for."""
    is_held: bool = False
    """Whether the verifier has rejected it, so that it raises no alert for now."""
    is_only_patrolled: bool = False
    """Whether it is held, and no longer worth keeping the camera in the `watch` mode."""
    shows_no_flame: bool = False
    """Whether the verifier sees smoke but no flame in it."""
    evidence: float = 0.0
    confirmed: bool = False
    in_view: bool = True
    """Whether it was seen in the latest look."""
    motion: float | None = None
    """How much it changes shape, in 0..1, smoothed over looks; None while unknown."""
    liveliness: float = 0.0
    """Its mean motion over the last few seconds."""
    was_measured: bool = False
    still_s: float = 0.0
    """How long it has been seen without motion."""
    active_s: float = 0.0
    """When it last showed motion, or gave evidence."""
    gaining: bool = False
    """Whether the latest look gave evidence."""
    missed_looks: int = 0
    missed_evidence: float = 0.0
    """What the looks since it was last seen have cost."""
    cropped_s: float = -math.inf
    """When it last had a second look."""
    probation_began_s: float | None = None
    """When the camera began to be watched for its sake; None outside a probation."""
    cooldown_s: float = 0.0
    cooldown_until_s: float = 0.0
    best_score: float = 0.0
    rejected_area: float = 0.0

    @property
    def label(self) -> str:
        return "smoke" if self.shows_no_flame else self.detected_label

    @property
    def backed_score(self) -> float:
        return max(self.score, self.backing)

    @property
    def has_motion(self) -> bool:
        return self.motion is not None and self.motion >= _CLEAR_MOTION

    @property
    def holds_still(self) -> bool:
        return self.still_s >= _LAMP_S and self.liveliness <= STILL

    @property
    def is_watched(self) -> bool:
        return (self.confirmed or self.probation_began_s is not None) and not self.is_only_patrolled

    def is_gathering(self, rules: Rules) -> bool:
        return self.evidence > rules.confirm_evidence / 4

    def memory_s(self, rules: Rules) -> float:
        """How long it is kept unseen: past its cooldown, or it would come back as new each time."""
        seen_seldom = self.cooldown_s and self.cropped_s >= self.seen_s
        cooldown_s = rules.longest_cooldown_s if seen_seldom else self.cooldown_s
        return rules.lose_after_s + 2 * cooldown_s

    def see(self, detections: Sequence[Detection], now_s: float) -> None:
        """Take this look's detections of the track, if any."""
        self.in_view = bool(detections)
        scores = [found.score for found in detections if not isinstance(found, Proposal)]
        self.change_score = max((d.score for d in detections if isinstance(d, Proposal)), default=0)
        if detections:
            self.score, self.seen_s = max(scores, default=0.0), now_s
            least = min(self.score / 2, _FIRM_SCORE) if self.confirmed else self.score / 2
            new = enclosing([d.box for d in detections if d.score >= least])
            x1, y1, x2, y2 = (a + _FOLLOW * (b - a) for a, b in zip(self.box, new, strict=True))
            self.box = (x1, y1, x2, y2)

    def update_motion(self, motion: float | None, step_s: float) -> None:
        """Take this look's measure of motion, or None if there was nothing to compare."""
        if motion is not None:
            if self.motion is None:
                self.motion = motion
            if not self.was_measured:
                self.liveliness, self.was_measured = motion, True
            self.motion += _FOLLOW * (motion - self.motion)
            weight = -math.expm1(-min(step_s, 1.0) / _LIVELINESS_S)
            self.liveliness += (motion - self.liveliness) * weight
            self.still_s = self.still_s + step_s if self.motion <= STILL else 0.0
        elif not self.confirmed:
            self.motion = None

    def update_evidence(self, credit_s: float, now_s: float, rules: Rules) -> None:
        """Gain or lose evidence for the latest look, which stands for `credit_s` of time."""
        score = min(self.backed_score, rules.top_score) if self.in_view else 0.0
        gain = excess = score - self._threshold(self.motion or 0.0, rules)
        if score < rules.still_score:
            gain = min(gain, rules.doubtful_gain)
        if self.in_view and self.score >= rules.sure_score:
            gain = max(gain, _SURE_GAIN)
        # A cue withholds evidence. Only the detector's own doubt takes much of it away.
        change = max(gain, min(score - rules.suspect_score, -rules.changed_score / 2))
        self._credit(change * credit_s, max(excess - gain, 0.0) * credit_s, rules)
        self.gaining = gain > 0
        if self.gaining or (self.motion or 0.0) > STILL:
            self.active_s = now_s
        is_lost = now_s - self.seen_s > rules.lose_after_s
        if is_lost or now_s - self.active_s > rules.settled_after_s:
            self.confirmed, self.evidence = False, 0.0
        elif self.evidence >= rules.confirm_evidence:
            self.confirmed, self.probation_began_s = True, None
        if not self.confirmed:
            unmeasured = self.motion is None
            promising = score > self._threshold(1.0, rules) if unmeasured else self.gaining
            # The whole picture shows too little of a small thing to judge it by its score.
            unclear = self.in_view and is_small(self.box, rules) and self.cropped_s < now_s
            worth_a_crop = unclear and self.score > 0 and (unmeasured or self.has_motion)
            self._update_probation(promising or worth_a_crop, now_s, rules)

    def end_probation(self, now_s: float, rules: Rules) -> None:
        """Stop watching it, until it has changed or its cooldown is over."""
        doubled_s = max(2 * self.cooldown_s, rules.first_cooldown_s)
        self.cooldown_s = min(doubled_s, rules.longest_cooldown_s)
        self.probation_began_s, self.cooldown_until_s = None, now_s + self.cooldown_s
        self.rejected_area = box_area(self.box)

    def wait(self, step_s: float) -> None:
        """Extend its probation by a look in which another small track had the crop."""
        if self.probation_began_s is not None:
            self.probation_began_s += step_s

    def _credit(self, amount: float, withheld: float, rules: Rules) -> None:
        """Change the evidence. What doubt has `withheld` makes good a brief gap before this look.

        Otherwise a miss would cost more than a doubted look can earn, whatever its score.
        """
        if self.in_view and self.backed_score:
            if self.missed_looks <= _BRIEF_LOOKS:
                amount += min(withheld, self.missed_evidence)
            self.missed_looks, self.missed_evidence = 0, 0.0
        else:
            self.missed_looks += 1
            self.missed_evidence += min(-amount, self.evidence)
        self.evidence = min(max(self.evidence + amount, 0.0), rules.confirm_evidence)

    def _threshold(self, motion: float, rules: Rules) -> float:
        """The score above which a look is evidence."""
        lowest = rules.suspect_score + rules.smoke_margin * (self.label == "smoke")
        return rules.still_score - motion * (rules.still_score - lowest)

    def _update_probation(self, suspicious: bool, now_s: float, rules: Rules) -> None:
        """Start or end the probation during which the camera is watched for this track's sake."""
        gathering = self.is_gathering(rules)
        if self.probation_began_s is None:
            changed = (
                self.score > self.best_score + rules.changed_score
                or box_area(self.box) > rules.growth * self.rejected_area
            )
            if suspicious and (now_s >= self.cooldown_until_s or changed or gathering):
                self.probation_began_s = now_s
        elif now_s - self.probation_began_s >= rules.probation_s and not gathering:
            self.end_probation(now_s, rules)
        if self.probation_began_s is not None:
            self.best_score = max(self.best_score, self.score)


class Tracker:
    """The tracks of one camera."""

    def __init__(self) -> None:
        self.tracks: list[Track] = []

    def update(
        self,
        detections: Sequence[Detection],
        motion: MeasureMotion,
        crop: Crop | None,
        step_s: float,
        now_s: float,
        rules: Rules,
    ) -> None:
        """Take one look, which came `step_s` after the one before, and perhaps had a crop too."""
        matches: list[list[Detection]] = [[] for _ in self.tracks]
        strong = [found for found in detections if found.score >= rules.track_score]
        for found in sorted(strong, key=lambda d: (isinstance(d, Proposal), -d.score)):
            if (index := self._track_of(found, strong)) is not None:
                matches[index].append(found)
            elif found.score > rules.suspect_score or is_small(found.box, rules):
                self.tracks.append(Track(found.label, found.box, found.score, now_s))
                matches.append([found])
        # Those that were seen go first, since a miss is judged by what was seen in its place.
        for track, own in sorted(zip(self.tracks, matches, strict=True), key=lambda p: not p[1]):
            if crop and is_small(track.box, rules):
                if crop.holds(track.box):
                    track.cropped_s = now_s
                elif not any(found.score > rules.suspect_score for found in own):
                    track.wait(step_s)
                    continue
            track.see(own, now_s)
            if own:
                track.update_motion(motion(track), min(step_s, rules.sighted_gap_s))
            is_excused = not (own and track.backed_score) and self._is_relabelled(track, now_s)
            credit_s = 0.0 if is_excused else min(step_s, rules.longest_credit_s)
            track.update_evidence(credit_s, now_s, rules)
        alive = [t for t in self.tracks if now_s - t.seen_s <= t.memory_s(rules)]
        self.tracks = sorted(alive, key=lambda t: (-t.evidence, -t.seen_s))[:_MAX_TRACKS]

    def _is_relabelled(self, track: Track, now_s: float) -> bool:
        """Whether this look showed the same candidate under the other label.

        A confirmed one does not count, or stray boxes of flame on a plume would add up for ever.
        """
        return any(
            other.label != track.label and same_thing(other.box, track.box)
            for other in self.tracks
            if other.gaining and other.seen_s == now_s and not other.confirmed
        )

    def _track_of(self, detection: Detection, look: Sequence[Detection]) -> int | None:
        """The index of the track that a detection belongs to, if any.

        That is the first that takes it, which has the most evidence, unless another fits better.
        Flames in one place stay one track, since their areas are added up.
        """
        takers = [track for track in self.tracks if _takes(track, detection, look)]
        if not takers:
            return None
        first, *others = takers
        rivals = [
            track
            for track in others
            if track.is_watched and (track.label == "smoke" or not same_place(track.box, first.box))
        ]
        best = max([first, *rivals], key=lambda track: likeness(track.box, detection.box))
        return self.tracks.index(best)


def _takes(track: Track, detection: Detection, look: Sequence[Detection]) -> bool:
    """Whether a detection, which is one of this look's, may be of the track."""
    if track.detected_label != detection.label or not same_place(track.box, detection.box):
        return False
    if same_thing(track.box, detection.box):
        return True
    is_inside_fog = (
        track.label == "smoke"
        and box_area(track.box) > _WIDE
        and any(other.label == "smoke" and same_thing(track.box, other.box) for other in look)
    )
    # All the other parts of a live fire belong to it, whatever their size.
    return track.confirmed and track.has_motion and not (is_inside_fog or track.is_held)


def is_small(box: Box, rules: Rules) -> bool:
    return box_area(box) < rules.small_side**2
