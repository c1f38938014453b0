"""Following detections from look to look, and gathering evidence along the way."""

from collections.abc import Sequence
from dataclasses import dataclass

from plumewatch.vision.boxes import Box, Detection, box_area, enclosing, overlap
from plumewatch.watch.rules import LABELS, Rules

SAME_PLACE_OVERLAP = 0.3
_MAX_TRACKS = 64
# Weight of a new box in a track's box; flames change shape from frame to frame.
_FOLLOW = 0.4


@dataclass
class Track:
    """Smoke or fire in one place."""

    label: str
    box: Box
    score: float
    seen_s: float
    evidence: float = 0.0
    confirmed: bool = False
    in_view: bool = True
    """Seen in the latest look."""
    trial_began_s: float | None = None
    rest_s: float = 0.0
    rest_until_s: float = 0.0
    best_score: float = 0.0
    rejected_area: float = 0.0

    def see(self, detections: Sequence[Detection], now_s: float) -> None:
        """Take this look's detections of the track, if any."""
        self.in_view = bool(detections)
        if detections:
            self.score, self.seen_s = max(d.score for d in detections), now_s
            new = enclosing([d.box for d in detections if d.score >= self.score / 2])
            x1, y1, x2, y2 = (a + _FOLLOW * (b - a) for a, b in zip(self.box, new, strict=True))
            self.box = (x1, y1, x2, y2)

    def weigh(self, credit_s: float, now_s: float, rules: Rules) -> None:
        """Gain or lose evidence for the latest look, which stands for `credit_s` of time."""
        excess = min(self.score if self.in_view else 0.0, rules.top_score) - rules.suspect_score
        self.evidence = min(max(self.evidence + excess * credit_s, 0.0), rules.confirm_evidence)
        if now_s - self.seen_s > rules.lose_after_s:
            self.confirmed, self.evidence = False, 0.0
        elif self.evidence >= rules.confirm_evidence:
            self.confirmed, self.trial_began_s = True, None
        if not self.confirmed:
            self._try(excess > 0, now_s, rules)

    def _try(self, suspicious: bool, now_s: float, rules: Rules) -> None:
        """Start or end the trial during which the camera is watched for this track's sake."""
        gathering = self.evidence > rules.confirm_evidence / 4
        if self.trial_began_s is None:
            changed = (
                self.score > self.best_score + rules.changed_score
                or box_area(self.box) > rules.growth * self.rejected_area
            )
            if suspicious and (now_s >= self.rest_until_s or changed or gathering):
                self.trial_began_s = now_s
        elif now_s - self.trial_began_s >= rules.trial_s and not gathering:
            self.rest_s = min(max(2 * self.rest_s, rules.first_rest_s), rules.longest_rest_s)
            self.trial_began_s, self.rest_until_s = None, now_s + self.rest_s
            self.rejected_area = box_area(self.box)
        if self.trial_began_s is not None:
            self.best_score = max(self.best_score, self.score)


class Tracker:
    """The tracks of one camera."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self.tracks: list[Track] = []

    def update(self, detections: Sequence[Detection], credit_s: float, now_s: float) -> None:
        """Take one look."""
        rules = self._rules
        matches: list[list[Detection]] = [[] for _ in self.tracks]
        for detection in sorted(detections, key=lambda detection: -detection.score):
            if detection.label not in LABELS or detection.score < rules.track_score:
                continue
            if (index := self._track_of(detection)) is not None:
                matches[index].append(detection)
            elif detection.score > rules.suspect_score:
                self.tracks.append(Track(detection.label, detection.box, detection.score, now_s))
                matches.append([detection])
        for track, found in zip(self.tracks, matches, strict=True):
            track.see(found, now_s)
            track.weigh(credit_s, now_s, rules)
        # A rejected track is remembered past its rest, or it would come back as new each time.
        alive = [t for t in self.tracks if now_s - t.seen_s <= rules.lose_after_s + 2 * t.rest_s]
        self.tracks = sorted(alive, key=lambda t: (-t.evidence, -t.seen_s))[:_MAX_TRACKS]

    def _track_of(self, detection: Detection) -> int | None:
        """Of the tracks in the detection's place, the first, which has the most evidence."""
        for index, track in enumerate(self.tracks):
            same_label = track.label == detection.label
            if same_label and overlap(track.box, detection.box) >= SAME_PLACE_OVERLAP:
                return index
        return None
