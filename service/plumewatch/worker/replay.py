"""A recording through the same sampler and watch as a live camera, as fast as it will go."""

import itertools
from dataclasses import dataclass
from pathlib import Path

from av.video.reformatter import VideoReformatter

from plumewatch.cameras.faults import StreamError
from plumewatch.cameras.recordings import find_defect
from plumewatch.cameras.sampler import Sampler
from plumewatch.cameras.streams import open_file
from plumewatch.vision.detector import Detector
from plumewatch.watch.incidents import Change
from plumewatch.watch.judge import Watch
from plumewatch.watch.rules import Rules
from plumewatch.watch.subjects import Subject


@dataclass(frozen=True)
class Replay:
    duration_s: float
    opened: list[tuple[float, Subject]]
    """Each alert with the stream's time when it was decided, however far back its frame lay."""
    defect: StreamError | None
    """Why part of the recording was not seen."""


def replay(path: Path, detector: Detector, rules: Rules) -> Replay:
    """What the service would have made of this recording."""
    numbers, scaler = itertools.count(1), VideoReformatter()
    watch = Watch(rules, lambda: str(next(numbers)))
    opened: list[tuple[float, Subject]] = []
    now_s = 0.0
    with open_file(path, trusted=True) as stream:
        sampler = Sampler(stream.codec)
        for packet in stream.packets():
            now_s = packet.time_s
            sampler.buffer.add(packet)
            due = sampler.may_be_due(watch.watching)
            while due:
                was_watching = watch.watching
                for frame in sampler.take(was_watching).frames:
                    fit = detector.fit(*frame.shape)
                    candidates = detector.infer([frame.canvas(fit, scaler)])[0]
                    detections = detector.select(candidates, fit, rules.track_score)
                    findings = watch.observe(frame.time_s, detections)
                    opened += [(now_s, f.subject) for f in findings if f.change is Change.OPENED]
                due = watch.watching and not was_watching
    duration_s = now_s + stream.frame_s
    return Replay(duration_s, opened, find_defect(stream, sampler.decoder, duration_s))
