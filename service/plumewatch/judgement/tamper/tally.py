"""When spoilt looks add up to a fault, and when it is over."""

from collections import Counter
from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from plumewatch.judgement.tamper.kinds import TamperKind

# In looks at the usual interval, which is 2 s on a site.
_KEPT, _WINDOW, _TO_RECOVER = 120, 28, 5
# Any trouble in a row; a sure one within the window; and one that has come back within it.
_IN_A_ROW, _IN_WINDOW, _RECURRING = 16, 14, 12
# A fault that comes and goes is over once it has stayed away this many times its longest break.
_BREAKS_TO_RECOVER = 1.5


class Verdict(NamedTuple):
    """One look's."""

    trouble: TamperKind | None
    is_sure: bool = True
    """Crowds, clouds and still rooms give doubtful ones now and then."""


class StatsCollector:
    """The latest verdicts, one for each usual interval, and the fault that they come to."""

    def __init__(self, trouble: TamperKind | None = None, verdicts: Iterable[Verdict] = ()) -> None:
        self.trouble, self.verdicts = trouble, list(verdicts)

    @property
    def spoilt_looks(self) -> int:
        """How many of the latest are, in a row."""
        return _run(bool(verdict.trouble) for verdict in self.verdicts)

    def add(self, verdict: Verdict) -> None:
        self.verdicts = [*self.verdicts[1 - _KEPT :], verdict]
        if verdict.trouble:
            self._raise()
        elif self.trouble and self._is_over():
            self.trouble = None

    def _raise(self) -> None:
        counted = self._counted()[-_WINDOW:]
        spells = sum(is_counted for is_counted, _ in groupby(counted))
        troubles = Counter(v.trouble for v in self.verdicts[-_WINDOW:] if v.trouble)
        if not self.trouble and self.verdicts[-1].trouble is TamperKind.MOVING:
            # The first stops of a tour looked like single turns.
            troubles[TamperKind.MOVING] += troubles.pop(TamperKind.TURNED_AWAY, 0)
        if (
            self.spoilt_looks >= _IN_A_ROW
            or troubles[TamperKind.FROZEN] >= _IN_A_ROW
            or (counted[-1] and sum(counted) >= (_RECURRING if spells > 1 else _IN_WINDOW))
        ) and self.trouble not in troubles:
            # A reason stands while it recurs, so that a picture between two does not flap.
            self.trouble = troubles.most_common(1)[0][0]

    def _is_over(self) -> bool:
        if _run(not verdict.trouble for verdict in self.verdicts) < _TO_RECOVER:
            return False
        # An encoder that changes its quality makes a frozen picture look new for a while.
        frozen = sum(v.trouble is TamperKind.FROZEN for v in self.verdicts[-_WINDOW // 2 :])
        if self.trouble is TamperKind.FROZEN and frozen > 2:
            return False
        runs = [(is_counted, len(list(run))) for is_counted, run in groupby(self._counted())]
        breaks, sound, has_begun = [0], 0, False
        for is_counted, looks in runs:
            if is_counted and looks > 1:
                breaks.append(sound * has_begun)
                sound, has_begun = 0, True
            else:
                sound += looks
        return sound >= _BREAKS_TO_RECOVER * max(breaks) or sound >= _KEPT // 2

    def _counted(self) -> list[bool]:
        """For each look, whether it is in a spell of spoilt ones of which any is sure."""
        marks: list[bool] = []
        for _, run in groupby(self.verdicts, lambda verdict: bool(verdict.trouble)):
            spell = list(run)
            marks += [any(v.trouble and v.is_sure for v in spell)] * len(spell)
        return marks


def _run(marks: Iterable[bool]) -> int:
    """How many at the end are true."""
    return [*reversed(list(marks)), False].index(False)
