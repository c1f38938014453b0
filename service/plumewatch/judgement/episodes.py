"""One fire on one camera, from its confirmation to its end."""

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
# The verifier is asked this many times in the second half of the quiet time.
_CHECKS = 4


class Change(StrEnum):
    """The ways in which an alert can change."""

    OPENED = "opened"
    UPDATED = "updated"
    ESCALATED = "escalated"
    ENDED = "ended"


@dataclass(frozen=True)
class Finding:
    """A change to an alert, as the judge reports it."""

    change: Change
    alert_id: str
    subject: Subject
    baseline: Baseline
    verified: bool = False
    """Whether the verifier has agreed that it is smoke or flame."""
    appearances: tuple[Appearance, ...] = ()
    """The appearances of its parts, given when it opens or escalates."""
    peak_score: float = 0.0
    """The highest score that this judge has seen, which may lie between two findings."""
    camera_changed: bool = False
    """Whether the fire is unseen since its camera's view or settings were changed."""


class Episode:
    """The state of one open alert, which decides when it updates, escalates and ends."""

    def __init__(self, alert_id: str, subject: Subject, baseline: Baseline, now_s: float) -> None:
        self.alert_id = alert_id
        self._reported = self.latest = subject
        self._reported_s = self._announced_s = self._began_s = now_s
        self._reported_baseline = self.baseline = baseline
        self._plumes = PlumeSizes(subject.plumes)
        self._extent = subject.box
        """The box around everywhere that the fire has been."""
        self._is_acknowledged = False
        """Whether an operator has acknowledged it, and it has not escalated since."""
        self._quiet_s = 0.0
        self._reported_peak_score = self._peak_score = subject.score
        self.verified = self.camera_changed = False

    def finding(self, change: Change) -> Finding:
        """A finding with its present state. An ending repeats the last reported subject."""
        return Finding(
            change,
            self.alert_id,
            self._reported if change is Change.ENDED else self.latest,
            self.baseline,
            verified=self.verified,
            peak_score=self._peak_score,
            camera_changed=self.camera_changed,
        )

    def distance(self, box: Box) -> float:
        """The gap between a box and where this fire has been; 0 if they touch."""
        a, b = self._extent, box
        return math.hypot(max(a[0] - b[2], b[0] - a[2], 0), max(a[1] - b[3], b[1] - a[3], 0))

    def is_hidden_by(self, track: Track) -> bool:
        """Whether a confirmed track covers where this fire was last seen."""
        own = self.latest.box
        shared = overlap(own, track.box) * min(box_area(own), box_area(track.box))
        return track.confirmed and track.in_view and shared >= _HIDDEN_SHARE * box_area(own)

    def claim(self, box: Box) -> None:
        """Count a place as part of this fire."""
        self._extent = enclosing([self._extent, box])

    def acknowledge(self) -> None:
        """Note that an operator has seen it as it is now, so that growth counts from here."""
        self._is_acknowledged = True
        self.baseline = self.baseline.as_large_as(self.latest)
        self._plumes.show(self.latest.plumes)

    def is_due_for_check(self, elapsed_s: float, rules: Rules) -> bool:
        """Whether this look is one of the few before an all-clear that look at the place itself.

        There are several, since somebody may stand in front of the fire in one.
        """
        step_s = rules.resolve_after_s / (2 * _CHECKS)
        before, now = int(self._quiet_s / step_s), int((self._quiet_s + elapsed_s) / step_s)
        return before < now > _CHECKS

    def postpone_end(self) -> None:
        """Restart the quiet time: it still burns, though the detector does not see it."""
        self._quiet_s = 0.0

    def follow(
        self, tracks: Sequence[Track], elapsed_s: float, now_s: float, rules: Rules
    ) -> Finding | None:
        """Take one look's tracks of this fire, confirmed or not, and return what changed."""
        self.baseline = self.baseline.calmed_by(tracks)
        if not any(t.in_view and (t.confirmed or t.gaining) for t in tracks):
            self._quiet_s += elapsed_s
            return self.finding(Change.ENDED) if self._quiet_s >= rules.resolve_after_s else None
        self._quiet_s = 0.0
        confirmed = [track for track in tracks if track.confirmed]
        if not confirmed:
            return None
        latest = Subject.of(confirmed)
        if (flames := self.latest.flames) and not latest.flames:
            # Flames that their smoke hides for a while are still there.
            box = enclosing([latest.box, *flames])
            latest = replace(latest, box=box, flames=flames, liveliness=self.baseline.liveliness)
        self.latest, self._peak_score = latest, max(self._peak_score, latest.score)
        is_found_again = self.camera_changed and any(track.in_view for track in confirmed)
        self.camera_changed &= not is_found_again
        if now_s - self._began_s < rules.settle_s and latest.label == self.baseline.label:
            self.baseline = self.baseline.with_all_of(latest)
            self._plumes.show(latest.plumes)
        self._plumes.follow(confirmed)
        if self._is_worse(now_s, rules):
            raised = self.baseline.with_all_of(latest)
            self.baseline = replace(raised, escalations=raised.escalations + 1)
            self._is_acknowledged, self._announced_s = False, now_s
            self._plumes.show(latest.plumes)
            return self._report(Change.ESCALATED, now_s)
        self.baseline = self.baseline.with_parts(filter(self.baseline.touches, latest.parts))
        shift = max(abs(a - b) for a, b in zip(latest.box, self._reported.box, strict=True))
        notable = (
            shift >= _NOTABLE_SHIFT
            or abs(latest.score - self._reported.score) >= _NOTABLE_SCORE
            or self._peak_score - self._reported_peak_score >= _NOTABLE_SCORE
            or self.baseline.parts != self._reported_baseline.parts
            or self.baseline.liveliness < self._reported_baseline.liveliness - _NOTABLE_CALMING
        )
        if is_found_again or (notable and now_s - self._reported_s >= rules.update_interval_s):
            return self._report(Change.UPDATED, now_s)
        return None

    def _is_worse(self, now_s: float, rules: Rules) -> bool:
        """Whether it should escalate.

        A new flame or plume counts however small it is: what was announced may be a lamp beside it.
        """
        known, parts = self.baseline, self.latest.parts
        if known.is_outgrown_by(self.latest, rules):
            return True
        if not self._is_acknowledged and now_s - self._announced_s < rules.spread_interval_s:
            return False
        is_known = known.has_been_at if self._is_acknowledged else known.touches
        return self._plumes.has_any_grown(rules) or not all(map(is_known, parts))

    def _report(self, change: Change, now_s: float) -> Finding:
        self._reported, self._reported_baseline = self.latest, self.baseline
        self._reported_s, self._reported_peak_score = now_s, self._peak_score
        return self.finding(change)
