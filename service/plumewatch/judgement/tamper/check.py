"""The tamper check of one camera, which gives a verdict on each look at its picture."""

import math

import numpy as np

from plumewatch.judgement.tamper import blanks
from plumewatch.judgement.tamper.history import LookVerdict, VerdictHistory
from plumewatch.judgement.tamper.kinds import TamperKind
from plumewatch.judgement.tamper.memory import Memory
from plumewatch.judgement.tamper.panning import CameraMotion
from plumewatch.judgement.tamper.signature import SceneSignature
from plumewatch.judgement.tamper.stillness import Stillness
from plumewatch.vision.boxes import Picture

# The thresholds were set on the quiet clips, and on the photos with each fault simulated.
# The share of the usual sharpness or detail that counts as blurred, and the least of each at all.
_BLURRED_SHARE = 0.45
_LEAST_SHARPNESS = 0.13
_LEAST_DETAIL = 0.02
# Under a clear sky all the detail is in a few cells, which then have this much texture.
_SKYLINE_TEXTURE = 3.0
# Agreement of the edges' directions with the usual view: below the first it is another view.
_OTHER_VIEW = 0.35
_SAME_VIEW = 0.5
_SAME_PART = 0.65
_SETTLED = 0.8
# Lights that go on or off show other edges than before, so less agreement will do.
_RELIT = 2.5
_RELIT_VIEW = 0.2
# The spread of the cells' changes in brightness, as when an infrared lamp takes over from the sky.
_OTHER_LIGHTING = 0.6
_SAME_LIGHTING = 0.12
# A view that is darker than this at its best is black between lightning or headlights.
_LIT = 30
_LONGEST_STEP_LOOKS = 3.0
# A picture that has been frozen or black for this many looks is so by no accident.
_LOOKS_TO_BE_SURE = 8
_GOOD = LookVerdict(None)


class TamperCheck:
    """Finds lasting faults in a picture, from a look about every `interval_s`."""

    def __init__(
        self, interval_s: float, memory: Memory | None = None, fault: TamperKind | None = None
    ) -> None:
        memory = memory or Memory()
        self._usual, self._is_accepted = memory.usual, memory.is_accepted
        self._history, self._stillness = VerdictHistory(fault, memory.verdicts), Stillness()
        self._motion, self._is_settled = CameraMotion(), memory.is_settled
        self._interval_s, self._looked_s, self._uncounted_looks = interval_s, -math.inf, 0.0
        self._latest = fault
        self._is_provisional = False
        """Whether the view has never been calm.

        It then follows its fire, and still shows a turn.
        """
        self._has_jumped = True
        """Whether the view has jumped since the usual one was seen. Clouds change it slowly."""

    @property
    def fault(self) -> TamperKind | None:
        """The picture's present fault, if it has one."""
        return self._history.fault

    @property
    def memory(self) -> Memory:
        """What another check needs to carry on from here."""
        verdicts = tuple(self._history.verdicts)
        return Memory(self._usual, self._is_accepted, self._is_settled, verdicts)

    @property
    def is_sighted(self) -> bool:
        """Whether seeing no fire means anything. One look like the last is not yet a frozen one."""
        if self._latest is TamperKind.FROZEN:
            return not self.fault and self._history.bad_looks < _LOOKS_TO_BE_SURE
        return not self.fault and not self._latest

    def observe(
        self, time_s: float, grey: Picture, *, calm: bool = True, keyframe: int | None = None
    ) -> bool:
        """Take a look if one is due, and return whether it was.

        Only a `calm` look is learnt from: flames and smoke are no part of the usual view.
        `keyframe` numbers the one that this frame was decoded from.
        """
        looks = (time_s - self._looked_s) / self._interval_s
        if looks < 0.75:
            return False
        self._looked_s = time_s
        is_frozen = self._stillness.is_frozen(grey, keyframe)
        verdict = self._judge(grey, calm)
        if is_frozen and not verdict.fault:
            verdict = LookVerdict(TamperKind.FROZEN, is_sure=False)
        self._latest = verdict.fault
        if verdict.fault or is_frozen is not None:
            self._uncounted_looks += min(looks, _LONGEST_STEP_LOOKS) if looks < math.inf else 1
            while self._uncounted_looks > 0.5:
                self._uncounted_looks -= 1
                self._history.add(verdict)
        return True

    def _judge(self, grey: Picture, calm: bool) -> LookVerdict:
        usual, blank = self._usual, blanks.blankness(grey)
        is_card = blanks.is_card(grey, is_blank=bool(blank))
        if blank:
            is_night = blank is TamperKind.TOO_DARK and not (usual and usual.brightness >= _LIT)
            is_sure = not is_night or self._history.bad_looks >= _LOOKS_TO_BE_SURE
            return LookVerdict(TamperKind.PLACEHOLDER if is_card else blank, is_sure)
        seen = SceneSignature.of(grey)
        self._motion.follow(grey, seen)
        if is_card and (seen.agreement(usual) < _SAME_VIEW if usual else not self._is_accepted):
            return LookVerdict(TamperKind.PLACEHOLDER)
        if self._motion.is_panning:
            return LookVerdict(TamperKind.MOVING)
        if usual:
            return self._compare(seen, usual, calm)
        if _is_featureless(seen):
            return LookVerdict(TamperKind.OUT_OF_FOCUS, is_sure=seen.sharpness < _LEAST_SHARPNESS)
        if not self._is_accepted and blanks.starts_partly_covered(seen):
            return LookVerdict(TamperKind.PARTLY_COVERED)
        if calm or self._motion.is_steady:
            self._usual, self._is_provisional = seen, not calm
        return _GOOD

    def _compare(self, seen: SceneSignature, usual: SceneSignature, calm: bool) -> LookVerdict:
        was_covered = self._history.verdicts[-2:] == [LookVerdict(TamperKind.PARTLY_COVERED)] * 2
        if blanks.is_partly_covered(seen, usual, was_covered=was_covered):
            return LookVerdict(TamperKind.PARTLY_COVERED)
        agreement = seen.agreement(usual)
        if agreement < _SAME_VIEW and seen.agreement_beside(usual) >= _SAME_PART:
            agreement = _SAME_VIEW
        dim, light = sorted((seen.brightness, usual.brightness))
        relit = light > _RELIT * dim or (
            agreement >= _RELIT_VIEW and seen.lighting(usual).std() > _OTHER_LIGHTING
        )
        share = min(seen.sharpness / usual.sharpness, seen.detail / usual.detail)
        is_blurred = share < _BLURRED_SHARE and not relit
        if is_blurred or _is_featureless(seen):
            kind = TamperKind.OUT_OF_FOCUS if agreement >= _OTHER_VIEW else TamperKind.COVERED
            return LookVerdict(kind, is_blurred and (self._is_settled or agreement >= _OTHER_VIEW))
        self._has_jumped |= self._motion.has_jumped
        is_away = self.fault in (TamperKind.TURNED_AWAY, TamperKind.MOVING)
        if agreement < (_RELIT_VIEW if relit and not is_away else _OTHER_VIEW):
            return self._judge_other_view(seen)
        self._has_jumped = False
        self._is_settled |= self._motion.is_steady and agreement >= _SETTLED
        # The first looks may have been blurred ones.
        is_sharper = (
            usual.detail < _BLURRED_SHARE * seen.detail
            and seen.lighting(usual).std() < _SAME_LIGHTING
        )
        if self._is_provisional or (calm and (relit or is_sharper)):
            self._usual, self._is_provisional = seen, not calm
        elif not relit:
            # The cells follow even smoke: where it slowly hides half of the view, it is no cover.
            learns = calm and agreement >= _SAME_VIEW
            self._usual = (usual.towards(seen) if learns else usual).lit_like(seen)
        return _GOOD

    def _judge_other_view(self, seen: SceneSignature) -> LookVerdict:
        is_sure = self._has_jumped and self._motion.is_held
        recent = self._history.verdicts[-_LOOKS_TO_BE_SURE:]
        is_sky = seen.is_soft and not (self._is_settled or is_sure or self.fault)
        if is_sky and sum(bool(v.fault) and not v.is_sure for v in recent) == _LOOKS_TO_BE_SURE:
            self._usual = seen
            return _GOOD
        kind = TamperKind.MOVING if self._motion.is_touring else TamperKind.TURNED_AWAY
        return LookVerdict(kind, is_sure)


def _is_featureless(seen: SceneSignature) -> bool:
    has_skyline = seen.cells is not None and np.quantile(seen.cells[0], 0.95) > _SKYLINE_TEXTURE
    return seen.sharpness < _LEAST_SHARPNESS or (seen.detail < _LEAST_DETAIL and not has_skyline)
