"""A recording through the same sampler and watch as a live camera, as fast as it will go."""

import itertools
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from av.video.reformatter import VideoReformatter

from plumewatch.cameras.faults import StreamError
from plumewatch.cameras.recordings import find_defect
from plumewatch.cameras.sampler import Sampler
from plumewatch.cameras.streams import open_file
from plumewatch.judgement.appearances import HeldBack
from plumewatch.judgement.episodes import Change, Finding
from plumewatch.judgement.judge import Judge
from plumewatch.judgement.policy import Policy
from plumewatch.judgement.rules import Rules
from plumewatch.judgement.subjects import Subject
from plumewatch.vision.boxes import Detection
from plumewatch.vision.changes import ChangeDetector
from plumewatch.vision.detector import Detector
from plumewatch.vision.verifier import Verifier
from plumewatch.worker.direct_verifier import DirectVerifier
from plumewatch.worker.looks import Look, pace_of


@dataclass(frozen=True)
class Moment:
    """One look."""

    frame_s: float
    decided_s: float
    """The stream's time when it was judged, however far back its frame lay."""
    detections: list[Detection]
    findings: list[Finding]
    held_back: Sequence[HeldBack] = ()


class Replay:
    """What the service would have made of a recording. Iterating plays it."""

    def __init__(
        self,
        path: Path,
        detector: Detector,
        rules: Rules,
        policy: Policy,
        patrol_s: float | None = None,
        verifier: Verifier | None = None,
        changes: ChangeDetector | None = None,
    ) -> None:
        numbers = itertools.count(1)
        self._path, self._detector = path, detector
        self._judge_crops, self._changes = (
            DirectVerifier(verifier).judge if verifier else None,
            changes,
        )
        self._pace = pace_of(policy.preset, patrol_s, nvdec=detector.runtime.on_gpu)
        self._watch = Judge(rules, policy, lambda: str(next(numbers)), time.monotonic)
        self.duration_s = 0.0
        self.defect: StreamError | None = None
        """Why part of the recording was not seen."""

    def __iter__(self) -> Iterator[Moment]:
        watch, detector, scaler, now_s = self._watch, self._detector, VideoReformatter(), 0.0
        with open_file(self._path, trusted=True) as stream:
            sampler = Sampler(stream.codec, self._pace)
            for packet in stream.packets():
                now_s = packet.time_s
                sampler.buffer.add(packet)
                due = sampler.may_be_due(watch.watching)
                while due:
                    was_watching = watch.watching
                    frames = sampler.take(was_watching).frames
                    # All of them before any is judged, as a live camera does.
                    for look in [Look(frame, watch, detector, scaler) for frame in frames]:
                        found = look.detect(detector, watch.rules.track_score)
                        time_s = look.frame.time_s
                        findings = look.judge(
                            watch, time_s, found, self._judge_crops, self._changes
                        )
                        yield Moment(time_s, now_s, found, findings, watch.take_held_back())
                    due = watch.watching and not was_watching
        self.duration_s = now_s + stream.frame_s
        self.defect = find_defect(stream, sampler.decoder, self.duration_s)


def openings(moment: Moment) -> Iterator[tuple[float, Subject]]:
    """The alerts that this look opened, with the time of the decision."""
    return ((moment.decided_s, f.subject) for f in moment.findings if f.change is Change.OPENED)
