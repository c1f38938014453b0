"""A fire as it was last announced. Growth counts from there, and a verdict covers no more."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from plumewatch.judgement.rules import Rules
from plumewatch.judgement.subjects import Part, Subject
from plumewatch.judgement.tracks import Track, same_place, same_thing
from plumewatch.vision.boxes import Box, box_area, enclosing, overlap, shared_box, widened

# A rise in liveliness that turns a lamp into a flame.
FLICKER_RISE = 0.6
# Parts with a smaller gap between them are of one piece.
_TOUCHING = 0.02
# A part is noted again when it is this many times larger than it has been there.
_LARGER = 1.5
_MAX_PARTS = 64


@dataclass(frozen=True)
class Baseline:
    """The extent of a fire that people have been shown. It is stored with the alert."""

    box: Box
    """The box around the whole fire, at its largest."""
    flames: tuple[Box, ...]
    """The flames' boxes, when their total area was largest."""
    parts: tuple[Part, ...] = ()
    """The places and sizes that its flames and plumes have had."""
    liveliness: float = 1.0
    escalations: int = 0

    @classmethod
    def of(cls, subject: Subject) -> "Baseline":
        return cls(subject.box, subject.flames, tuple(subject.parts), subject.liveliness)

    @property
    def label(self) -> str:
        return "fire" if self.flames else "smoke"

    def is_outgrown_by(self, subject: Subject, rules: Rules) -> bool:
        """Whether it has turned to flame or begun to flicker, or it or its flames have grown."""
        return (
            (subject.label, self.label) == ("fire", "smoke")
            or (bool(subject.flames) and subject.liveliness - self.liveliness >= FLICKER_RISE)
            or has_grown(box_area(subject.box), box_area(self.box), rules)
            or has_grown(_total_area(subject.flames), _total_area(self.flames), rules)
        )

    def has_been_at(self, part: Part) -> bool:
        """Whether a part of the same label has been in this place."""
        return any(same_place(part[1], box) for box in self._boxes(part[0]))

    def touches(self, part: Part) -> bool:
        """Whether a part adjoins the known ones.

        Smoke may rise from any part, but a flame inside a plume is a new place.
        """
        label, box = part
        known = self.parts if label == "smoke" else [p for p in self.parts if p[0] == label]
        return any(overlap(widened(box, _TOUCHING), own) > 0 for _, own in known)

    def accounts_for(self, track: Track, rules: Rules) -> bool:
        """Whether the track is this same thing, in this same place, and no worse."""
        if track.label == "fire" and track.liveliness - self.liveliness >= FLICKER_RISE:
            return False
        if not (alike := [box for box in self._boxes(track.label) if same_thing(box, track.box)]):
            return False
        known = min(_total_area(alike), box_area(enclosing(alike)))
        return not has_grown(box_area(track.box), known, rules)

    def with_plumes_restored(self, subject: Subject) -> Subject:
        """A stored alert's subject, with the latest known plumes that lie within its box.

        The store keeps only a subject's box and flames.
        """
        if subject.plumes:
            return subject
        plumes: list[Box] = []
        for box in reversed(self._boxes("smoke")):
            inside = shared_box(box, subject.box)
            if box_area(inside) and not any(same_thing(inside, other) for other in plumes):
                plumes.append(inside)
        if not (plumes or subject.flames):
            plumes = [subject.box]
        return replace(subject, plumes=tuple(plumes))

    def as_large_as(self, subject: Subject) -> "Baseline":
        """A copy whose box and flames are no smaller than the subject's."""
        whole = max(subject.box, self.box, key=box_area)
        return replace(self, box=whole, flames=max(subject.flames, self.flames, key=_total_area))

    def with_parts(self, parts: Iterable[Part]) -> "Baseline":
        """A copy that also has those of the parts that are new, or much larger than before."""
        new = [
            (label, box)
            for label, box in parts
            if not any(
                same_thing(box, own) and box_area(box) <= _LARGER * box_area(own)
                for own in self._boxes(label)
            )
        ]
        return replace(self, parts=(*self.parts, *new)[-_MAX_PARTS:])

    def with_all_of(self, subject: Subject) -> "Baseline":
        """A copy that takes in the subject's size, parts and liveliness."""
        whole = self.as_large_as(subject).with_parts(subject.parts)
        return replace(whole, liveliness=subject.liveliness)

    def calmed_by(self, tracks: Iterable[Track]) -> "Baseline":
        """A copy with no liveliness, if all its flames now hold still.

        A lamp shows motion as it comes on. Once it holds still, any flicker there is new.
        """
        if not (self.flames and self.liveliness):
            return self
        flames = [track for track in tracks if track.label == "fire"]
        own = [t for t in flames if t.confirmed or self.has_been_at((t.label, t.box))]
        is_lamp = own and all(track.holds_still for track in own)
        return replace(self, liveliness=0.0) if is_lamp else self

    def _boxes(self, label: str) -> list[Box]:
        return [box for own, box in self.parts if own == label]


def _total_area(boxes: Sequence[Box]) -> float:
    return sum(map(box_area, boxes))


def has_grown(now: float, before: float, rules: Rules) -> bool:
    """Whether an area has grown enough to be announced again."""
    return now - before >= min(max((rules.growth - 1) * before, rules.least_gain), rules.ample_gain)
