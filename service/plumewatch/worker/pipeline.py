"""One view's way from packets to findings: sample, detect, verify, judge, check the picture.

It has no threads and no clock. A live camera calls `prepare`, has the batcher run the detector,
and calls `conclude`. Everything else calls `play` with packets, or `feed` with frames.
"""

import itertools
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

from av.video.reformatter import VideoReformatter

from plumewatch.cameras.decoding import Frame
from plumewatch.cameras.sampler import Sampler
from plumewatch.cameras.streams import Packet
from plumewatch.judgement.appearances import HeldBack
from plumewatch.judgement.episodes import Finding
from plumewatch.judgement.judge import Judge, KnownAlert
from plumewatch.judgement.policy import Policy
from plumewatch.judgement.rules import Rules
from plumewatch.judgement.tamper import Memory, TamperCheck, TamperKind
from plumewatch.judgement.tracks import Proposal
from plumewatch.judgement.verification import Question
from plumewatch.vision.boxes import Detection, Picture
from plumewatch.vision.changes import ChangeDetector
from plumewatch.vision.detector import Detector
from plumewatch.vision.opinions import JudgeCrops, Opinion
from plumewatch.vision.verifier import cut
from plumewatch.worker.looks import Look, pace_of

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Networks:
    """The networks that a pipeline calls. Without `judge_crops`, the detector decides alone."""

    detector: Detector
    judge_crops: JudgeCrops | None = None
    changes: ChangeDetector | None = None


@dataclass(frozen=True)
class Moment:
    """What one look came to."""

    frame_s: float
    """The time of its frame."""
    decided_s: float
    """The time at which it was judged, however far back its frame lay."""
    detections: list[Detection]
    findings: list[Finding]
    held_back: Sequence[HeldBack]
    picture_fault: TamperKind | None
    was_checked: bool
    """Whether the picture check took this look. It passes over most of a watched view's."""


class Pipeline:
    """Turns the frames of one view into findings. One thread uses it at a time."""

    def __init__(
        self,
        networks: Networks,
        rules: Rules,
        policy: Policy,
        *,
        new_id: Callable[[], str] | None = None,
        memory: Memory | None = None,
        picture_fault: TamperKind | None = None,
        timing: Callable[[str], AbstractContextManager[object]] = nullcontext,
    ) -> None:
        """`memory` and `picture_fault` carry on an earlier picture check.

        Alerts are numbered from 1 unless `new_id` names them. `timing` is entered around each of
        the stages `decode`, `scale`, `inference` and `judge` that runs in here.
        """
        self._networks, self._timing = networks, timing
        self._scaler, self._now_s = VideoReformatter(), 0.0
        new_id = new_id or map(str, itertools.count(1)).__next__
        self.judge = Judge(rules, policy, new_id, lambda: self._now_s)
        self.picture_check = TamperCheck(pace_of(policy.preset).patrol_s, memory, picture_fault)

    def review(self, alert: KnownAlert, now_s: float) -> None:
        """Take in an alert as the hub has it. A dismissal runs from `now_s`."""
        self._now_s = now_s
        self.judge.review(alert)

    def play(
        self, sampler: Sampler, packets: Iterable[Packet], *, watching: bool | None = None
    ) -> Iterator[Moment]:
        """Sample and analyse a stream by its own time. `watching` holds it in one mode."""

        def is_watching() -> bool:
            return self.judge.watching if watching is None else watching

        for packet in packets:
            sampler.buffer.add(packet)
            is_due = sampler.may_be_due(is_watching())
            while is_due:
                was_watching = is_watching()
                with self._timing("decode"):
                    frames = sampler.take(was_watching).frames
                yield from self.feed(frames, packet.time_s, sampler)
                # A view that begins to be watched looks back at once.
                is_due = is_watching() and not was_watching

    def feed(
        self, frames: Sequence[Frame], now_s: float, sampler: Sampler | None = None
    ) -> Iterator[Moment]:
        """Analyse frames at once, with no batcher in between. `sampler` is where they came from."""
        detector = self._networks.detector
        for look in self.prepare(frames, sampler):
            floor = self.judge.rules.track_score
            with self._timing("inference"):
                rows = detector.infer(look.canvases)
                by_part = [detector.select(own, look.fit, floor) for own in rows]
            yield self.conclude(look, by_part, now_s)

    def prepare(self, frames: Sequence[Frame], sampler: Sampler | None = None) -> list[Look]:
        """A look at each frame, with the canvases that the detector is to analyse."""
        detector, looks = self._networks.detector, []
        for frame in frames:
            keyframe = sampler.buffer.keyframe_before(frame.time_s) if sampler else None
            with self._timing("scale"):
                looks.append(Look(frame, keyframe, self.judge, detector, self._scaler))
        return looks

    def conclude(
        self, look: Look, by_part: Sequence[list[Detection]], now_s: float, start_s: float = 0.0
    ) -> Moment:
        """Judge a look by the detections in each of its parts, and check its picture.

        `now_s` is the caller's time, by which dismissals end. `start_s` is added to the frame's
        time, which begins anew with each connection.
        """
        self._now_s, time_s = now_s, start_s + look.frame.time_s
        with self._timing("judge"):
            detections = look.merge(by_part)
            findings = self._verify_and_judge(look, time_s, detections)
            was_checked = self._check_picture(look, time_s)
        held_back, fault = self.judge.take_held_back(), self.picture_check.fault
        return Moment(time_s, now_s, detections, findings, held_back, fault, was_checked)

    def _verify_and_judge(
        self, look: Look, time_s: float, detections: list[Detection]
    ) -> list[Finding]:
        judge, judge_crops = self.judge, self._networks.judge_crops
        if judge_crops is None:
            return judge.observe(time_s, detections, look.grey, look.crop)
        picture = look.picture_for_changes()
        earlier = judge.background.follow(time_s, picture)

        def ask(questions: Sequence[Question]) -> list[Opinion] | None:
            try:
                wants_now = earlier is None or not all(q.is_earlier for q in questions)
                now = look.frame.picture() if wants_now else picture
                then = now if earlier is None else earlier
                return judge_crops([cut(then if q.is_earlier else now, q.box) for q in questions])
            except Exception:
                log.exception("A look goes on without the verifier")
                return None

        candidates = [*detections, *self._propose(picture, earlier)]
        return judge.observe(time_s, candidates, look.grey, look.crop, ask)

    def _propose(self, picture: Picture, earlier: Picture | None) -> list[Proposal]:
        """The places that the change detector takes for new smoke."""
        changes, floor = self._networks.changes, self.judge.rules.change_score
        if changes is None or earlier is None or not self.judge.filter.wants_smoke:
            return []
        try:
            changed = changes.detect(picture, earlier)
        except Exception:  # ONNX Runtime's errors share no narrower base.
            log.exception("A look goes on without the change detector")
            return []
        return [Proposal(d.label, d.score, d.box) for d in changed if d.score >= floor]

    def _check_picture(self, look: Look, time_s: float) -> bool:
        check, calm = self.picture_check, self.judge.is_calm
        try:
            was_checked = check.observe(time_s, look.grey, calm=calm, keyframe=look.keyframe)
        except Exception:
            # The look's findings have yet to go out, and an alarm may be among them.
            log.exception("A look goes on without the picture check")
            return False
        self.judge.sighted = check.is_sighted
        return was_checked
