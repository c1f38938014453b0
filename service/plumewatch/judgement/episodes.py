"""One fire, as the watch follows it from its confirmation to its end."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from plumewatch.judgement.appearances import Appearance
from plumewatch.judgement.baselines import Baseline
from plumewatch.judgement.plumes import PlumeSizes
from plumewatch.judgement.rules import Rules
from plumewatch.judgement.subjects import Subject
from plumewatch.judgement.tracks import Track
from plumewatch.vision.boxes import Box, box_area, enclosing, overlap

# An update is worth sending once a side of the box, or the score, has moved this far.
_NOTABLE_SHIFT = 0.02
_NOTABLE_SCORE = 0.05
_NOTABLE_CALMING = 0.2
# The share of an alert's box that another fire must cover to hide it.
_HIDDEN_SHARE = 0.5
# So many times in the second half of the quiet time, the verifier is asked.
_CHECKS = 4


class Change(StrEnum):
    OPENED = "opened"
    UPDATED = "updated"
    ESCALATED = "escalated"
    ENDED = "ended"


@dataclass(frozen=True)
class Finding:
    """Something that happened to an alert."""

    change: Change
    alert_id: str
    subject: Subject
    baseline: Baseline
    verified: bool = False
    """The verifier has agreed that it is smoke or flame."""
    appearances: tuple[Appearance, ...] = ()
    """Of its parts, when it opens or escalates."""
    peak_score: float = 0.0
    """The highest that this watch has seen, which may lie between two findings."""
    camera_changed: bool = False
    """The fire has not been seen since its camera's view or settings were changed."""


class Episode:
    """An alert that stands."""

    def __init__(self, alert_id: str, subject: Subject, baseline: Baseline, now_s: float) -> None:
        self.alert_id = alert_id
        self._told = self._latest = subject
        self._told_s = self._announced_s = self._began_s = now_s
        self._told_baseline = self._baseline = baseline
        self._plumes = PlumeSizes(subject.plumes)
        self._ground = subject.box
        """Around everywhere that it has been."""
        self._attended = False
        """An operator has acknowledged it, and it has not escalated since."""
        self._quiet_s = 0.0
        self._told_peak_score = self._peak_score = subject.score
        self.verified = self.camera_changed = False

    @property
    def latest(self) -> Subject:
        return self._latest

    @property
    def baseline(self) -> Baseline:
        return self._baseline

    def finding(self, change: Change) -> Finding:
        """How it is now. Its end has what was last told of it."""
        return Finding(
            change,
            self.alert_id,
            self._told if change is Change.ENDED else self._latest,
            self._baseline,
            verified=self.verified,
            peak_score=self._peak_score,
            camera_changed=self.camera_changed,
        )

    def distance(self, box: Box) -> float:
        """The gap between a box and where this fire has been; 0 if they touch."""
        a, b = self._ground, box
        return math.hypot(max(a[0] - b[2], b[0] - a[2], 0), max(a[1] - b[3], b[1] - a[3], 0))

    def is_hidden_by(self, track: Track) -> bool:
        """Whether a confirmed track covers where this fire was last seen."""
        own = self._latest.box
        shared = overlap(own, track.box) * min(box_area(own), box_area(track.box))
        return track.confirmed and track.in_view and shared >= _HIDDEN_SHARE * box_area(own)

    def claim(self, box: Box) -> None:
        """Count a place as part of this fire."""
        self._ground = enclosing([self._ground, box])

    def acknowledge(self) -> None:
        """An operator has seen it as it is now, so growth counts from here."""
        self._attended = True
        self._baseline = self._baseline.as_large_as(self._latest)
        self._plumes.show(self._latest.plumes)

    def is_due_for_check(self, elapsed_s: float, rules: Rules) -> bool:
        """Whether this look is one of the few before an all-clear that look at the place itself.

        There are several, since somebody may stand in front of the fire in one.
        """
        step_s = rules.resolve_after_s / (2 * _CHECKS)
        before, now = (
            int(time_s / step_s) for time_s in (self._quiet_s, self._quiet_s + elapsed_s)
        )
        return before < now > _CHECKS

    def put_off_end(self) -> None:
        """It still burns, though the detector does not see it."""
        self._quiet_s = 0.0

    def follow(
        self, tracks: Sequence[Track], elapsed_s: float, now_s: float, rules: Rules
    ) -> Finding | None:
        """Take one look's tracks of this fire, confirmed or not."""
        self._baseline = self._baseline.calmed_by(tracks)
        if not any(t.in_view and (t.confirmed or t.gaining) for t in tracks):
            self._quiet_s += elapsed_s
            return self.finding(Change.ENDED) if self._quiet_s >= rules.resolve_after_s else None
        self._quiet_s = 0.0
        confirmed = [track for track in tracks if track.confirmed]
        if not confirmed:
            return None
        latest = Subject.of(confirmed)
        if (flames := self._latest.flames) and not latest.flames:
            # Flames that their smoke hides for a while are still there.
            box = enclosing([latest.box, *flames])
            latest = replace(latest, box=box, flames=flames, liveliness=self._baseline.liveliness)
        self._latest, self._peak_score = latest, max(self._peak_score, latest.score)
        is_found_again = self.camera_changed and any(track.in_view for track in confirmed)
        self.camera_changed &= not is_found_again
        if now_s - self._began_s < rules.settle_s and latest.label == self._baseline.label:
            self._baseline = self._baseline.with_all_of(latest)
            self._plumes.show(latest.plumes)
        self._plumes.follow(confirmed)
        if self._is_worse(now_s, rules):
            raised = self._baseline.with_all_of(latest)
            self._baseline = replace(raised, escalations=raised.escalations + 1)
            self._attended, self._announced_s = False, now_s
            self._plumes.show(latest.plumes)
            return self._tell(Change.ESCALATED, now_s)
        self._baseline = self._baseline.with_parts(filter(self._baseline.touches, latest.parts))
        shift = max(abs(a - b) for a, b in zip(latest.box, self._told.box, strict=True))
        notable = (
            shift >= _NOTABLE_SHIFT
            or abs(latest.score - self._told.score) >= _NOTABLE_SCORE
            or self._peak_score - self._told_peak_score >= _NOTABLE_SCORE
            or self._baseline.parts != self._told_baseline.parts
            or self._baseline.liveliness < self._told_baseline.liveliness - _NOTABLE_CALMING
        )
        if is_found_again or (notable and now_s - self._told_s >= rules.update_interval_s):
            return self._tell(Change.UPDATED, now_s)
        return None

    def _is_worse(self, now_s: float, rules: Rules) -> bool:
        """However small a new flame or plume is, what was announced may be a lamp beside it."""
        known, parts = self._baseline, self._latest.parts
        if known.is_outgrown_by(self._latest, rules):
            return True
        if not self._attended and now_s - self._announced_s < rules.spread_interval_s:
            return False
        is_known = known.has_been_at if self._attended else known.touches
        return self._plumes.has_any_grown(rules) or not all(map(is_known, parts))

    def _tell(self, change: Change, now_s: float) -> Finding:
        self._told, self._told_baseline, self._told_s = self._latest, self._baseline, now_s
        self._told_peak_score = self._peak_score
        return self.finding(change)
