"""What an alert is about, and when that has become something worse."""

from collections.abc import Sequence
from dataclasses import dataclass

from plumewatch.vision.boxes import Box, box_area, enclosing, overlap
from plumewatch.watch.rules import Rules
from plumewatch.watch.tracks import SAME_PLACE_OVERLAP, Track


@dataclass(frozen=True)
class Subject:
    """One fire. Its flames are measured apart, or a large plume would hide their growth."""

    score: float
    box: Box
    """Around all of its flames and smoke."""
    flame_box: Box | None

    @classmethod
    def of(cls, tracks: Sequence[Track]) -> "Subject":
        flames = [track for track in tracks if track.label == "fire"]
        score = max(track.score for track in flames or tracks)
        return cls(score, _around(tracks), _around(flames) if flames else None)

    @property
    def label(self) -> str:
        return "fire" if self.flame_box else "smoke"

    def is_worse_than(self, known: "Subject", rules: Rules) -> bool:
        """Whether smoke has turned to flame, or the whole or its flames have grown well beyond."""
        if self.flame_box and not known.flame_box:
            return True
        pairs = ((self.box, known.box), (self.flame_box, known.flame_box))
        return any(now and before and _has_grown(now, before, rules) for now, before in pairs)

    def at_least(self, other: "Subject") -> "Subject":
        """This one, with each box replaced by the other's where that is larger."""
        flames = filter(None, (self.flame_box, other.flame_box))
        whole = max(self.box, other.box, key=box_area)
        return Subject(self.score, whole, max(flames, key=box_area, default=None))

    def accounts_for(self, track: Track, rules: Rules) -> bool:
        """Whether the track is this same thing, in this same place, and no worse."""
        place = self.flame_box if track.label == "fire" else self.box
        same_place = place is not None and overlap(place, track.box) >= SAME_PLACE_OVERLAP
        return same_place and not Subject.of([track]).is_worse_than(self, rules)


def _around(tracks: Sequence[Track]) -> Box:
    x1, y1, x2, y2 = (round(value, 4) for value in enclosing([track.box for track in tracks]))
    return x1, y1, x2, y2


def _has_grown(now: Box, before: Box, rules: Rules) -> bool:
    needed = (rules.growth - 1) * box_area(before)
    return box_area(now) - box_area(before) >= min(max(needed, rules.least_gain), rules.ample_gain)
