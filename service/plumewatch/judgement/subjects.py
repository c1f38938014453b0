"""The subject of an alert: the flames and plumes that it is about."""

from collections.abc import Sequence
from dataclasses import dataclass

from plumewatch.judgement.tracks import Track
from plumewatch.vision.boxes import Box, enclosing

Part = tuple[str, Box]
"""One flame or plume, with its label."""


@dataclass(frozen=True)
class Subject:
    """One fire. Its flames are measured one by one, or a large box would hide their growth."""

    score: float
    box: Box
    """The box around all of its flames and smoke."""
    flames: tuple[Box, ...]
    plumes: tuple[Box, ...] = ()
    liveliness: float = 1.0
    """The liveliness of its liveliest flame, in 0..1. A lamp that was taken for one has none."""

    @classmethod
    def of(cls, tracks: Sequence[Track]) -> "Subject":
        burning = [track for track in tracks if track.label == "fire"]
        return cls(
            score=max(track.backed_score for track in burning or tracks),
            box=_rounded(enclosing([track.box for track in tracks])),
            flames=tuple(_rounded(track.box) for track in burning),
            plumes=tuple(_rounded(track.box) for track in tracks if track.label != "fire"),
            liveliness=round(max((track.liveliness for track in burning), default=1.0), 2),
        )

    @property
    def label(self) -> str:
        return "fire" if self.flames else "smoke"

    @property
    def parts(self) -> list[Part]:
        return [*(("fire", box) for box in self.flames), *(("smoke", box) for box in self.plumes)]


def _rounded(box: Box) -> Box:
    x1, y1, x2, y2 = (round(value, 4) for value in box)
    return x1, y1, x2, y2
