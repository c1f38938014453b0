"""One fire, as the watch follows it from its confirmation to its end."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from plumewatch.vision.boxes import Box, Detection, box_area, enclosing, overlap
from plumewatch.watch.rules import Rules
from plumewatch.watch.tracks import SAME_PLACE_OVERLAP, Track

# An update is worth sending once a side of the box, or the score, has moved this far.
_NOTABLE_SHIFT = 0.02
_NOTABLE_SCORE = 0.05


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
    subject: Detection


def summarise(tracks: Sequence[Track]) -> Detection:
    """Several tracks as one thing; it is fire if any of them is."""
    label = "fire" if any(track.label == "fire" for track in tracks) else "smoke"
    x1, y1, x2, y2 = (round(value, 4) for value in enclosing([track.box for track in tracks]))
    return Detection(label, max(t.score for t in tracks if t.label == label), (x1, y1, x2, y2))


def is_worse(now: Detection, label: str, area: float, rules: Rules) -> bool:
    """Whether smoke has turned to flame, or the box has grown well beyond `area`."""
    grown = box_area(now.box) >= max(rules.growth * area, area + rules.least_growth)
    return grown or (now.label, label) == ("fire", "smoke")


class Incident:
    """An alert that stands."""

    def __init__(self, alert_id: str, subject: Detection, now_s: float, rules: Rules) -> None:
        self.alert_id = alert_id
        self._rules = rules
        self._told = self._latest = subject
        self._told_s = self._began_s = now_s
        self._known_area = box_area(subject.box)
        self._ground = subject.box
        """Around everywhere that it has been."""
        self._quiet_s = 0.0

    def distance(self, box: Box) -> float:
        """The gap between a box and where this fire has been; 0 if they touch."""
        a, b = self._ground, box
        return math.hypot(max(a[0] - b[2], b[0] - a[2], 0), max(a[1] - b[3], b[1] - a[3], 0))

    def claim(self, box: Box) -> None:
        """Count a place as part of this fire."""
        self._ground = enclosing([self._ground, box])

    def acknowledge(self) -> None:
        """An operator has seen it as it is now, so growth counts from here."""
        self._known_area = max(self._known_area, box_area(self._latest.box))

    def follow(self, tracks: Sequence[Track], elapsed_s: float, now_s: float) -> Finding | None:
        """Take one look's tracks of this fire, confirmed or not."""
        rules = self._rules
        if not any(t.in_view and (t.confirmed or t.score > rules.suspect_score) for t in tracks):
            self._quiet_s += elapsed_s
            ended = self._quiet_s >= rules.resolve_after_s
            return Finding(Change.ENDED, self.alert_id, self._told) if ended else None
        self._quiet_s = 0.0
        confirmed = [track for track in tracks if track.confirmed]
        if not confirmed:
            return None
        latest = summarise(confirmed)
        if self._told.label == "fire":
            latest = Detection("fire", latest.score, latest.box)
        self._latest = latest
        if now_s - self._began_s < rules.settle_s:
            self.acknowledge()
        if is_worse(latest, self._told.label, self._known_area, rules):
            self.acknowledge()
            return self._tell(Change.ESCALATED, now_s)
        shift = max(abs(a - b) for a, b in zip(latest.box, self._told.box, strict=True))
        notable = shift >= _NOTABLE_SHIFT or abs(latest.score - self._told.score) >= _NOTABLE_SCORE
        if notable and now_s - self._told_s >= rules.update_interval_s:
            return self._tell(Change.UPDATED, now_s)
        return None

    def _tell(self, change: Change, now_s: float) -> Finding:
        self._told, self._told_s = self._latest, now_s
        return Finding(change, self.alert_id, self._latest)


@dataclass(frozen=True)
class Dismissal:
    """Something that an operator has called false or harmless."""

    subject: Detection
    until_s: float

    def covers(self, track: Track, rules: Rules) -> bool:
        """Whether the track is that same thing, in that same place, and no worse."""
        same_place = overlap(self.subject.box, track.box) >= SAME_PLACE_OVERLAP
        area = box_area(self.subject.box)
        return same_place and not is_worse(summarise([track]), self.subject.label, area, rules)
