"""A replayed recording again, with what was detected and decided drawn on it."""

from collections import deque
from collections.abc import Sequence
from pathlib import Path

from plumewatch.cameras.recordings import every_frame
from plumewatch.cameras.writing import VideoWriter
from plumewatch.judgement.episodes import Change
from plumewatch.judgement.policy import DetectionFilter, Policy
from plumewatch.judgement.rules import Rules
from plumewatch.judgement.subjects import Subject
from plumewatch.vision.boxes import Detection
from plumewatch.vision.drawing import annotate, draw_alert, draw_banner, draw_zones
from plumewatch.worker.pipeline import Moment


def write_annotated(source: Path, target: Path, moments: Sequence[Moment], policy: Policy) -> None:
    """Write the video, each frame with the latest look's boxes and the alerts open by then."""
    looks, decisions = deque(sorted(moments, key=lambda m: m.frame_s)), deque(moments)
    floor, wanted = policy.rules(Rules()).suspect_score, DetectionFilter(policy)
    shown: list[Detection] = []
    alerts: dict[str, Subject] = {}
    with VideoWriter(target) as writer:
        for frame in every_frame(source, strict=False):
            while looks and looks[0].frame_s <= frame.time_s:
                shown = [
                    d for d in looks.popleft().detections if d.score > floor and wanted.passes(d)
                ]
            while decisions and decisions[0].decided_s <= frame.time_s:
                for finding in decisions.popleft().findings:
                    alerts[finding.alert_id] = finding.subject
                    if finding.change is Change.ENDED:
                        del alerts[finding.alert_id]
            picture = annotate(frame.picture(), shown)
            draw_zones(picture, policy.include, policy.exclude)
            for subject in alerts.values():
                draw_alert(picture, subject.box)
            if alerts:
                draw_banner(picture, f"ALERT: {', '.join(s.label for s in alerts.values())}")
            writer.write(picture, frame.time_s)
