"""A replayed recording again, with what the watch saw and decided drawn on it."""

from collections import deque
from collections.abc import Sequence
from pathlib import Path

from plumewatch.cameras.recordings import every_frame
from plumewatch.cameras.writing import VideoWriter
from plumewatch.judgement.episodes import Change
from plumewatch.judgement.policy import DetectionFilter, Policy
from plumewatch.judgement.rules import Rules
from plumewatch.judgement.subjects import Subject
from plumewatch.offline.replay import Moment
from plumewatch.vision.boxes import Detection
from plumewatch.vision.drawing import annotate, draw_alert, draw_banner, draw_zones


def write_annotated(source: Path, target: Path, moments: Sequence[Moment], policy: Policy) -> None:
    """A frame shows the latest look's boxes, and each alert once it has been decided."""
    looks, decisions = deque(sorted(moments, key=lambda m: m.frame_s)), deque(moments)
    floor, screen = policy.rules(Rules()).suspect_score, DetectionFilter(policy)
    shown: list[Detection] = []
    standing: dict[str, Subject] = {}
    with VideoWriter(target) as writer:
        for frame in every_frame(source, strict=False):
            while looks and looks[0].frame_s <= frame.time_s:
                shown = [
                    d for d in looks.popleft().detections if d.score > floor and screen.passes(d)
                ]
            while decisions and decisions[0].decided_s <= frame.time_s:
                for finding in decisions.popleft().findings:
                    standing[finding.alert_id] = finding.subject
                    if finding.change is Change.ENDED:
                        del standing[finding.alert_id]
            picture = annotate(frame.picture(), shown)
            draw_zones(picture, policy.include, policy.exclude)
            for subject in standing.values():
                draw_alert(picture, subject.box)
            if standing:
                draw_banner(picture, f"ALERT: {', '.join(s.label for s in standing.values())}")
            writer.write(picture, frame.time_s)
