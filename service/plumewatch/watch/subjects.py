"""What an alert is about, and when that has become something worse."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from plumewatch.vision.boxes import Box, box_area, enclosing
from plumewatch.watch.rules import Rules
from plumewatch.watch.tracks import Track, same_thing

# A rise in liveliness that turns a lamp into a flame.
_AWAKENING = 0.6


@dataclass(frozen=True)
class Subject:
    """One fire. Its flames are measured one by one, or a large box would hide their growth."""

    score: float
    box: Box
    """Around all of its flames and smoke."""
    flames: tuple[Box, ...]
    plumes: tuple[Box, ...] = ()
    liveliness: float = 1.0
    """Of its liveliest flame, in 0..1. A lamp that was taken for one has none."""

    @classmethod
    def of(cls, tracks: Sequence[Track]) -> "Subject":
        burning = [track for track in tracks if track.label == "fire"]
        return cls(
            score=max(track.score for track in burning or tracks),
            box=_rounded(enclosing([track.box for track in tracks])),
            flames=tuple(_rounded(track.box) for track in burning),
            plumes=tuple(_rounded(track.box) for track in tracks if track.label != "fire"),
            liveliness=round(max((track.liveliness for track in burning), default=1.0), 2),
        )

    @property
    def label(self) -> str:
        return "fire" if self.flames else "smoke"

    def is_worse_than(self, known: "Subject", rules: Rules) -> bool:
        """Whether it has turned to flame or begun to flicker, or it or its flames have grown."""
        return (
            (self.label, known.label) == ("fire", "smoke")
            or self.liveliness - known.liveliness >= _AWAKENING
            or _has_grown([self.box], [known.box], rules)
            or _has_grown(self.flames, known.flames, rules)
        )

    def at_least(self, other: "Subject") -> "Subject":
        """This one, with the other's box or flames where those are larger."""
        whole = max(self.box, other.box, key=box_area)
        return replace(self, box=whole, flames=max(self.flames, other.flames, key=_total_area))

    def accounts_for(self, track: Track, rules: Rules) -> bool:
        """Whether the track is this same thing, in this same place, and no worse."""
        burns = track.label == "fire"
        if burns and track.liveliness - self.liveliness >= _AWAKENING:
            return False
        touched = [p for p in (self.flames if burns else self.plumes) if same_thing(p, track.box)]
        return bool(touched) and not _has_grown([track.box], touched, rules)


def _rounded(box: Box) -> Box:
    x1, y1, x2, y2 = (round(value, 4) for value in box)
    return x1, y1, x2, y2


def _total_area(boxes: Sequence[Box]) -> float:
    return sum(map(box_area, boxes))


def _has_grown(now: Sequence[Box], before: Sequence[Box], rules: Rules) -> bool:
    needed = min(max((rules.growth - 1) * _total_area(before), rules.least_gain), rules.ample_gain)
    return _total_area(now) - _total_area(before) >= needed
