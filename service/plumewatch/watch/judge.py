"""A camera's watch: looks go in; findings, and whether to keep watching, come out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from plumewatch.vision.boxes import Detection
from plumewatch.watch.incidents import Change, Finding, Incident
from plumewatch.watch.rules import Rules
from plumewatch.watch.subjects import Subject
from plumewatch.watch.tracks import Track, Tracker

# A longer gap between looks is time in which the camera was not seeing.
_LONGEST_SIGHTED_GAP_S = 3.0


class Standing(StrEnum):
    OPEN = "open"
    ACKNOWLEDGED = "acknowledged"
    RESOLVED = "resolved"


@dataclass(frozen=True)
class KnownAlert:
    """An alert as the hub has it."""

    alert_id: str
    subject: Subject
    baseline: Subject
    standing: Standing
    dismissed_for_s: float = 0.0
    """How much longer a resolved alert's subject stays quiet."""


@dataclass(frozen=True)
class _Dismissal:
    """Something that an operator has called false or harmless."""

    subject: Subject
    until_s: float


class Watch:
    """Turns one camera's detections into one alert a fire."""

    def __init__(self, rules: Rules, new_id: Callable[[], str]) -> None:
        self._rules, self._new_id = rules, new_id
        self._tracker = Tracker(rules)
        self._incidents: dict[str, Incident] = {}
        self._dismissals: dict[str, _Dismissal] = {}
        self._now_s = 0.0
        self._previous_s: float | None = None
        self.watching = False
        """Whether the camera deserves several looks a second."""

    def observe(self, time_s: float, detections: Sequence[Detection]) -> list[Finding]:
        """Take one look. Its time may lie before the last one's, when looking back."""
        rules = self._rules
        step_s = rules.longest_credit_s if self._previous_s is None else time_s - self._previous_s
        elapsed_s = min(max(time_s - self._now_s, 0.0), _LONGEST_SIGHTED_GAP_S)
        self._previous_s, self._now_s = time_s, max(self._now_s, time_s)
        self._tracker.update(detections, min(max(step_s, 0.0), rules.longest_credit_s), self._now_s)

        self._dismissals = {k: d for k, d in self._dismissals.items() if d.until_s > self._now_s}
        tracks = [track for track in self._tracker.tracks if not self._is_dismissed(track)]
        self.watching = any(t.confirmed or t.trial_began_s is not None for t in tracks)

        findings = self._open_alerts(tracks)
        nearest = [self._incident_near(track) for track in tracks]
        for incident in list(self._incidents.values()):
            own = [track for track, near in zip(tracks, nearest, strict=True) if near is incident]
            if finding := incident.follow(own, elapsed_s, self._now_s):
                findings.append(finding)
                if finding.change is Change.ENDED:
                    del self._incidents[incident.alert_id]
        return findings

    def restore(self, alert: KnownAlert) -> None:
        """Carry on with an alert from before this watch began."""
        if alert.standing is not Standing.RESOLVED:
            # It began long ago, so any growth from here on is news.
            began_s = self._now_s - self._rules.settle_s
            incident = Incident(alert.alert_id, alert.subject, alert.baseline, began_s, self._rules)
            self._incidents[alert.alert_id] = incident
        self.review(alert)

    def review(self, alert: KnownAlert, time_s: float = 0.0) -> None:
        """Take in what an operator did to an alert, at a time that may be long after any look."""
        incident = self._incidents.get(alert.alert_id)
        if incident and alert.standing is Standing.ACKNOWLEDGED:
            incident.acknowledge()
        if alert.standing is not Standing.RESOLVED:
            return
        until_s = max(self._now_s, time_s) + alert.dismissed_for_s
        self._dismissals[alert.alert_id] = _Dismissal(alert.subject, until_s)
        if incident:
            # If it still burns it is confirmed afresh, and alerts again.
            tracks = self._tracker.tracks
            self._tracker.tracks = [t for t in tracks if self._incident_near(t) is not incident]
            del self._incidents[alert.alert_id]

    def _open_alerts(self, tracks: list[Track]) -> list[Finding]:
        findings = []
        for track in tracks:
            if not (track.confirmed and track.in_view):
                continue
            incident = self._incident_near(track)
            if incident is None:
                if track.evidence < self._rules.confirm_evidence:
                    continue
                incident, subject = self._gather(track, tracks)
                self._incidents[incident.alert_id] = incident
                findings.append(Finding(Change.OPENED, incident.alert_id, subject, subject))
            incident.claim(track.box)
        return findings

    def _gather(self, first: Track, tracks: list[Track]) -> tuple[Incident, Subject]:
        """A new incident from a confirmed track and the well-founded tracks around it."""
        rules, alert_id = self._rules, self._new_id()
        parts = [first]
        others = [
            track
            for track in tracks
            if track is not first
            and track.evidence >= rules.confirm_evidence / 2
            and self._incident_near(track) is None
        ]
        while True:
            subject = Subject.of(parts)
            incident = Incident(alert_id, subject, subject, self._now_s, rules)
            near = [t for t in others if incident.distance(t.box) <= rules.join_distance]
            if not near:
                return incident, subject
            parts += near
            others = [track for track in others if track not in near]

    def _incident_near(self, track: Track) -> Incident | None:
        nearest = min(self._incidents.values(), key=lambda i: i.distance(track.box), default=None)
        within = nearest is not None and nearest.distance(track.box) <= self._rules.join_distance
        return nearest if within else None

    def _is_dismissed(self, track: Track) -> bool:
        """A dismissal holds back new alerts; it hides nothing from one that stands."""
        dismissed = (d.subject.accounts_for(track, self._rules) for d in self._dismissals.values())
        return any(dismissed) and self._incident_near(track) is None
