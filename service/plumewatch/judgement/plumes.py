"""The growth of each of an alert's plumes, which the box around them all may hide."""

from collections import deque
from collections.abc import Iterable, Sequence

from plumewatch.judgement.baselines import has_grown
from plumewatch.judgement.rules import Rules
from plumewatch.judgement.tracks import Track, same_thing
from plumewatch.vision.boxes import Box, box_area

_MAX_SHOWN = 64


class PlumeSizes:
    """The size from which each of an alert's plumes must grow to escalate it.

    A plume counts as being as large as any like it that people were shown.
    It grows from the least that it has counted as. So smoke that comes and goes is no growth, but a
    plume that rises inside fog is, since the fog is not like it.
    """

    def __init__(self, shown: Iterable[Box]) -> None:
        self._shown = deque(shown, maxlen=_MAX_SHOWN)
        self._least: dict[Track, float] = {}

    def show(self, plumes: Iterable[Box]) -> None:
        """Note that people have seen these plumes, so that growth counts from here."""
        self._shown.extend([box for box in plumes if box not in self._shown])
        self._least.clear()

    def follow(self, confirmed: Sequence[Track]) -> None:
        """Take one look's confirmed tracks."""
        sizes = {track: self._size(track.box) for track in confirmed if track.label == "smoke"}
        self._least = {t: min(size, self._least.get(t, size)) for t, size in sizes.items()}

    def has_any_grown(self, rules: Rules) -> bool:
        return any(has_grown(box_area(t.box), least, rules) for t, least in self._least.items())

    def _size(self, box: Box) -> float:
        return max(map(box_area, [box, *(own for own in self._shown if same_thing(own, box))]))
