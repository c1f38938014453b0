"""A camera's watch: looks go in; findings, and whether to keep watching, come out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from plumewatch.vision.boxes import Box, Detection, Picture
from plumewatch.watch.appearances import Appearance, HeldBack
from plumewatch.watch.background import Background
from plumewatch.watch.baselines import Baseline
from plumewatch.watch.crops import CropChoice
from plumewatch.watch.cues import Crop, View, Views
from plumewatch.watch.dismissals import Dismissals
from plumewatch.watch.incidents import Change, Finding, Incident
from plumewatch.watch.policy import Policy, Screen
from plumewatch.watch.rules import Rules
from plumewatch.watch.subjects import Subject
from plumewatch.watch.tracks import STILL, Track, Tracker, likeness
from plumewatch.watch.verification import Ask, Verification, still_burns


class Standing(StrEnum):
    OPEN = "open"
    ACKNOWLEDGED = "acknowledged"
    RESOLVED = "resolved"


@dataclass(frozen=True)
class KnownAlert:
    """An alert as the hub has it."""

    alert_id: str
    subject: Subject
    baseline: Baseline
    standing: Standing
    dismissed_for_s: float = 0.0
    """How much longer a resolved alert's subject stays quiet."""
    camera_changed: bool = False
    """The fire has not been seen since its camera's view or settings were changed."""


class Watch:
    """Turns one camera's detections into one alert a fire."""

    def __init__(
        self,
        rules: Rules,
        policy: Policy,
        new_id: Callable[[], str],
        clock: Callable[[], float],
    ) -> None:
        self._base_rules, self._new_id = rules, new_id
        self.set_policy(policy)
        self._tracker, self._views = Tracker(), Views(self.rules.trail_s)
        self.crops = CropChoice(self.rules)
        self.background = Background(self.rules.background_step_s)
        self._verification = Verification()
        self._incidents: dict[str, Incident] = {}
        self._dismissals = Dismissals(clock)
        self._now_s = 0.0
        self._previous_s: float | None = None
        self.watching = False
        """Whether the camera deserves several looks a second."""
        self.sighted = True
        """Clear it while the picture is spoilt: a fire that cannot be seen is not over."""

    def set_policy(self, policy: Policy) -> None:
        """Takes effect from the next look. A change of preset needs a new watch."""
        self.rules, self.screen = policy.rules(self._base_rules), Screen(policy)

    def set_learnt(self, appearances: Sequence[Appearance]) -> None:
        """Give the look-alikes that an admin has agreed to keep quiet."""
        self._verification.set_learnt(appearances)

    def take_held_back(self) -> list[HeldBack]:
        """The candidates that have been held back since the last call."""
        return self._verification.take_held_back()

    @property
    def is_calm(self) -> bool:
        return not (self.watching or self._incidents)

    @property
    def alert_boxes(self) -> dict[str, Box]:
        """Where each alert that stands was last seen."""
        return {alert_id: incident.latest.box for alert_id, incident in self._incidents.items()}

    @property
    def open_alerts(self) -> tuple[Finding, ...]:
        """Each alert that stands, as an update that says how it is now."""
        return tuple(incident.finding(Change.UPDATED) for incident in self._incidents.values())

    def pick_for_crop(self, frame_s: float, view: Picture) -> Box | None:
        """What the coming look should crop, given its RGB view."""
        return self.crops.pick(frame_s, view, self.screen)

    def observe(
        self,
        time_s: float,
        detections: Sequence[Detection],
        grey: Picture,
        crop: Crop | None = None,
        ask: Ask | None = None,
    ) -> list[Finding]:
        """Take one look, with a small grey view of it and its crop, if it had one.

        `ask` puts places in this look to the verifier. Without it, the detector alone decides.
        When looking back, its time lies before the last one's.
        """
        rules = self.rules
        step_s = rules.longest_credit_s if self._previous_s is None else time_s - self._previous_s
        elapsed_s = min(max(time_s - self._now_s, 0.0), rules.sighted_gap_s) * self.sighted
        self._previous_s, self._now_s = time_s, max(self._now_s, time_s)
        self._views.add(View(time_s, grey, crop))
        wanted = [detection for detection in detections if self.screen.passes(detection)]
        self._tracker.update(wanted, self._stirring, crop, max(step_s, 0.0), self._now_s, rules)

        self._dismissals.follow(self._tracker.tracks, elapsed_s, rules)
        tracks = [track for track in self._tracker.tracks if not self._is_dismissed(track)]
        standing = {track for track in tracks if self._incident_near(track)}
        # Only the verifier's word makes these smoke, which a verdict covers. They may yet be flame.
        relabelled = [t for t in self._tracker.tracks if t.shows_no_flame and t not in tracks]
        self._verification.review(
            [*tracks, *relabelled], {*standing, *relabelled}, ask, self._now_s, rules, self.screen
        )
        findings = self._open_alerts(tracks)
        nearest = [None if track.is_held else self._incident_near(track) for track in tracks]
        for incident in list(self._incidents.values()):
            own = [track for track, near in zip(tracks, nearest, strict=True) if near is incident]
            # Where two fires' smoke has merged, nothing tells which of them is out.
            is_hidden = any(
                incident.is_hidden_by(t) for t in tracks if t not in own and not t.is_held
            )
            if finding := self._follow(incident, own, elapsed_s * (not is_hidden), ask):
                findings.append(finding)
                if finding.change is Change.ENDED:
                    del self._incidents[incident.alert_id]
        watched = [pair for pair in zip(tracks, nearest, strict=True) if pair[0].is_watched]
        self.watching = bool(watched)
        self.crops.update(
            self._tracker.tracks, watched, self._incidents.values(), self._now_s, rules
        )
        return findings

    def restore(self, alert: KnownAlert) -> None:
        """Carry on with an alert from before this watch began."""
        self.review(alert)

    def review(self, alert: KnownAlert) -> None:
        """Take in an alert as the hub has it. One that stands there stands here too."""
        incident = self._incidents.get(alert.alert_id)
        if alert.standing is not Standing.RESOLVED:
            incident = incident or self._take_up(alert)
            incident.camera_changed |= alert.camera_changed
            if alert.standing is Standing.ACKNOWLEDGED:
                incident.acknowledge()
            return
        # The hub hears of changes only now and then, so the watch may know the thing better. But
        # an escalation that crossed the verdict was never shown to anybody.
        own = incident.baseline if incident else self._dismissals.withdraw(alert.alert_id)
        judged = own if own and own.escalations == alert.baseline.escalations else alert.baseline
        self._dismissals.add(alert.alert_id, judged, alert.dismissed_for_s)
        if incident:
            # If it still burns it is confirmed afresh, and alerts again.
            tracks = self._tracker.tracks
            self._tracker.tracks = [t for t in tracks if self._incident_near(t) is not incident]
            del self._incidents[alert.alert_id]

    def _take_up(self, alert: KnownAlert) -> Incident:
        self._dismissals.withdraw(alert.alert_id)
        # It began long ago, so any growth from here on is news.
        began_s = self._now_s - self.rules.settle_s
        subject = alert.baseline.with_plumes_restored(alert.subject)
        incident = Incident(alert.alert_id, subject, alert.baseline, began_s)
        self._incidents[alert.alert_id] = incident
        return incident

    def _follow(
        self, incident: Incident, own: list[Track], elapsed_s: float, ask: Ask | None
    ) -> Finding | None:
        if ask and incident.is_due_for_check(elapsed_s, self.rules):
            parts = incident.latest.parts
            if incident.camera_changed:
                # What somebody has since left out of the watch must not keep its alarm going.
                parts = [(k, box) for k, box in parts if self.screen.passes(Detection(k, 1.0, box))]
            # The soot of a dead fire can pass for one in a crop, but it holds still.
            boxes = [box for label, box in parts if (self._stir(label, box) or 0) > STILL]
            if still_burns(boxes, ask, self.rules):
                incident.put_off_end()
        finding = incident.follow(own, elapsed_s, self._now_s, self.rules)
        return finding and self._with_verification(finding, incident, own)

    def _with_verification(self, finding: Finding, incident: Incident, own: list[Track]) -> Finding:
        incident.verified |= any(self._verification.accepts(t, self.rules) for t in own)
        is_news = finding.change in (Change.OPENED, Change.ESCALATED)
        appearances = self._verification.appearances(own) if is_news else ()
        return replace(finding, verified=incident.verified, appearances=appearances)

    def _stirring(self, track: Track) -> float | None:
        return self._stir(track.label, track.box)

    def _stir(self, label: str, box: Box) -> float | None:
        rules, burns = self.rules, label == "fire"
        full = rules.flame_stir if burns else rules.smoke_stir
        share = self._views.stir(box, rules.flame_span_s if burns else rules.smoke_span_s)
        if share is not None and share < full and not burns:
            share = max(share, self._views.creep(box, share))
        return None if share is None else min(share / full, 1.0)

    def _open_alerts(self, tracks: list[Track]) -> list[Finding]:
        findings = []
        for track in tracks:
            if track.is_held or not (track.confirmed and track.in_view):
                continue
            incident = self._incident_near(track)
            if incident is None:
                if track.evidence < self.rules.confirm_evidence:
                    continue
                incident, parts = self._gather(track, tracks)
                self._incidents[incident.alert_id] = incident
                opening = incident.finding(Change.OPENED)
                findings.append(self._with_verification(opening, incident, parts))
            incident.claim(track.box)
        return findings

    def _gather(self, first: Track, tracks: list[Track]) -> tuple[Incident, list[Track]]:
        """A new incident from a confirmed track and the well-founded tracks around it."""
        rules, alert_id = self.rules, self._new_id()
        parts = [first]
        others = [
            track
            for track in tracks
            if track is not first
            and track.is_gathering(rules)
            and not track.is_held
            and self._incident_near(track) is None
        ]
        while True:
            subject = Subject.of(parts)
            incident = Incident(alert_id, subject, Baseline.of(subject), self._now_s)
            near = [t for t in others if incident.distance(t.box) <= rules.join_distance]
            if not near:
                return incident, parts
            parts += near
            others = [track for track in others if track not in near]

    def _incident_near(self, track: Track) -> Incident | None:
        """The nearest, if it is near enough. Of several that it touches, the most like it."""
        nearest = min(
            self._incidents.values(),
            key=lambda i: (i.distance(track.box), -likeness(i.latest.box, track.box)),
            default=None,
        )
        within = nearest is not None and nearest.distance(track.box) <= self.rules.join_distance
        return nearest if within else None

    def _is_dismissed(self, track: Track) -> bool:
        """A dismissal holds back new alerts; it hides nothing from one that stands."""
        return (
            self._dismissals.account_for(track, self.rules) and self._incident_near(track) is None
        )
