"""When bad looks add up to a fault, and when it is over."""

from collections import Counter
from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from plumewatch.judgement.tamper.kinds import TamperKind

# All counts are of looks at the usual interval, which is 2 s on a site.
_KEPT = 120
_WINDOW = 28
_TO_RECOVER = 5
# A fault takes this many bad looks of any kind in a row,
_IN_A_ROW = 16
# or this many within the window, in a spell with a sure one,
_IN_WINDOW = 14
# or this many within the window, in several such spells.
_RECURRING = 12
# A fault that comes and goes is over once it has stayed away this many times its longest break.
_BREAKS_TO_RECOVER = 1.5


class LookVerdict(NamedTuple):
    """What one look found wrong with the picture, if anything."""

    fault: TamperKind | None
    is_sure: bool = True
    """Whether it is beyond doubt. Crowds, clouds and still rooms give doubtful ones."""


class VerdictHistory:
    """The latest verdicts, one for each usual interval, and the fault that they come to."""

    def __init__(
        self, fault: TamperKind | None = None, verdicts: Iterable[LookVerdict] = ()
    ) -> None:
        self.fault, self.verdicts = fault, list(verdicts)

    @property
    def bad_looks(self) -> int:
        """How many of the latest looks in a row were bad."""
        return _run(bool(verdict.fault) for verdict in self.verdicts)

    def add(self, verdict: LookVerdict) -> None:
        self.verdicts = [*self.verdicts[1 - _KEPT :], verdict]
        if verdict.fault:
            self._raise()
        elif self.fault and self._is_over():
            self.fault = None

    def _raise(self) -> None:
        counted = self._counted()[-_WINDOW:]
        spells = sum(is_counted for is_counted, _ in groupby(counted))
        kinds = Counter(v.fault for v in self.verdicts[-_WINDOW:] if v.fault)
        if not self.fault and self.verdicts[-1].fault is TamperKind.MOVING:
            # The first stops of a tour looked like single turns.
            kinds[TamperKind.MOVING] += kinds.pop(TamperKind.TURNED_AWAY, 0)
        if (
            self.bad_looks >= _IN_A_ROW
            or kinds[TamperKind.FROZEN] >= _IN_A_ROW
            or (counted[-1] and sum(counted) >= (_RECURRING if spells > 1 else _IN_WINDOW))
        ) and self.fault not in kinds:
            # A reason is kept while it recurs, so that a picture between two does not flap.
            self.fault = kinds.most_common(1)[0][0]

    def _is_over(self) -> bool:
        if _run(not verdict.fault for verdict in self.verdicts) < _TO_RECOVER:
            return False
        # An encoder that changes its quality makes a frozen picture look new for a while.
        frozen = sum(v.fault is TamperKind.FROZEN for v in self.verdicts[-_WINDOW // 2 :])
        if self.fault is TamperKind.FROZEN and frozen > 2:
            return False
        breaks, good, has_begun = [0], 0, False
        for is_counted, run in groupby(self._counted()):
            looks = len(list(run))
            if is_counted and looks > 1:
                breaks.append(good * has_begun)
                good, has_begun = 0, True
            else:
                good += looks
        return good >= _BREAKS_TO_RECOVER * max(breaks) or good >= _KEPT // 2

    def _counted(self) -> list[bool]:
        """For each look, whether it is in a spell of bad ones of which any is sure."""
        marks: list[bool] = []
        for _, run in groupby(self.verdicts, lambda verdict: bool(verdict.fault)):
            spell = list(run)
            marks += [any(v.fault and v.is_sure for v in spell)] * len(spell)
        return marks


def _run(marks: Iterable[bool]) -> int:
    """How many at the end are true."""
    return [*reversed(list(marks)), False].index(False)
