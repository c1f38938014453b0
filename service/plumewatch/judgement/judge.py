"""The judge of one camera: looks go in; findings, and whether to watch closely, come out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from plumewatch.judgement.appearances import Appearance, HeldBack
from plumewatch.judgement.background import Background
from plumewatch.judgement.baselines import Baseline
from plumewatch.judgement.crops import CropChoice
from plumewatch.judgement.cues import Crop, FrameHistory, GreyFrame
from plumewatch.judgement.dismissals import Dismissals
from plumewatch.judgement.episodes import Change, Episode, Finding
from plumewatch.judgement.policy import DetectionFilter, Policy
from plumewatch.judgement.rules import Rules
from plumewatch.judgement.subjects import Subject
from plumewatch.judgement.tracks import STILL, Track, Tracker, likeness
from plumewatch.judgement.verification import Ask, Verification, still_burns
from plumewatch.vision.boxes import Box, Detection, Picture


class AlertState(StrEnum):
    """Where an alert is in its life."""

    OPEN = "open"
    ACKNOWLEDGED = "acknowledged"
    RESOLVED = "resolved"


@dataclass(frozen=True)
class KnownAlert:
    """An alert as the hub has it."""

    alert_id: str
    subject: Subject
    baseline: Baseline
    state: AlertState
    dismissed_for_s: float = 0.0
    """How much longer a resolved alert's subject stays quiet."""
    camera_changed: bool = False
    """Whether the fire is unseen since its camera's view or settings were changed."""


class Judge:
    """Turns one camera's detections into one alert a fire."""

    def __init__(
        self, rules: Rules, policy: Policy, new_id: Callable[[], str], clock: Callable[[], float]
    ) -> None:
        self._base_rules, self._new_id = rules, new_id
        self.set_policy(policy)
        self._tracker, self._frames = Tracker(), FrameHistory(self.rules.trail_s)
        self.crops = CropChoice(self.rules)
        self.background = Background(self.rules.background_step_s)
        self._verification = Verification()
        self._episodes: dict[str, Episode] = {}
        self._dismissals = Dismissals(clock)
        self._now_s = 0.0
        self._previous_s: float | None = None
        self.watching = False
        """Whether the camera deserves several looks a second."""
        self.sighted = True
        """Whether the picture is usable. Without it no alert ends: an unseen fire is not over."""

    def set_policy(self, policy: Policy) -> None:
        """Apply a policy from the next look on. A change of preset needs a new judge."""
        self.rules, self.filter = policy.rules(self._base_rules), DetectionFilter(policy)

    def set_learnt(self, appearances: Sequence[Appearance]) -> None:
        """Set the look-alikes that an admin has agreed to keep quiet."""
        self._verification.set_learnt(appearances)

    def take_held_back(self) -> list[HeldBack]:
        """The candidates that have been held back since the last call."""
        return self._verification.take_held_back()

    @property
    def is_calm(self) -> bool:
        """Whether there is neither a candidate to watch nor an open alert."""
        return not (self.watching or self._episodes)

    @property
    def alert_boxes(self) -> dict[str, Box]:
        """Where each open alert was last seen."""
        return {alert_id: episode.latest.box for alert_id, episode in self._episodes.items()}

    @property
    def open_alerts(self) -> tuple[Finding, ...]:
        """Each open alert, as an update with its present state."""
        return tuple(episode.finding(Change.UPDATED) for episode in self._episodes.values())

    def pick_for_crop(self, frame_s: float, frame: Picture) -> Box | None:
        """The box that the coming look should crop, given its RGB frame."""
        return self.crops.pick(frame_s, frame, self.filter)

    def observe(
        self,
        time_s: float,
        detections: Sequence[Detection],
        grey: Picture,
        crop: Crop | None = None,
        ask: Ask | None = None,
    ) -> list[Finding]:
        """Take one look, with a small grey copy of it and its crop, if it had one.

        `ask` puts places in this look to the verifier. Without it, the detector alone decides.
        When looking back, its time lies before the last one's.
        """
        rules = self.rules
        step_s = rules.longest_credit_s if self._previous_s is None else time_s - self._previous_s
        elapsed_s = min(max(time_s - self._now_s, 0.0), rules.sighted_gap_s) * self.sighted
        self._previous_s, self._now_s = time_s, max(self._now_s, time_s)
        self._frames.add(GreyFrame(time_s, grey, crop))
        wanted = [detection for detection in detections if self.filter.passes(detection)]
        self._tracker.update(wanted, self._track_motion, crop, max(step_s, 0.0), self._now_s, rules)

        self._dismissals.follow(self._tracker.tracks, elapsed_s, rules)
        tracks = [track for track in self._tracker.tracks if not self._is_dismissed(track)]
        alerted = {track for track in tracks if self._episode_near(track)}
        # Only the verifier's word makes these smoke, which a verdict covers. They may yet be flame.
        relabelled = [t for t in self._tracker.tracks if t.shows_no_flame and t not in tracks]
        self._verification.review(
            [*tracks, *relabelled], {*alerted, *relabelled}, ask, self._now_s, rules, self.filter
        )
        findings = self._open_alerts(tracks)
        nearest = [None if track.is_held else self._episode_near(track) for track in tracks]
        for episode in list(self._episodes.values()):
            own = [track for track, near in zip(tracks, nearest, strict=True) if near is episode]
            # Where two fires' smoke has merged, nothing tells which of them is out.
            is_hidden = any(
                episode.is_hidden_by(t) for t in tracks if t not in own and not t.is_held
            )
            if finding := self._follow(episode, own, elapsed_s * (not is_hidden), ask):
                findings.append(finding)
                if finding.change is Change.ENDED:
                    del self._episodes[episode.alert_id]
        watched = [pair for pair in zip(tracks, nearest, strict=True) if pair[0].is_watched]
        self.watching = bool(watched)
        self.crops.update(
            self._tracker.tracks, watched, self._episodes.values(), self._now_s, rules
        )
        return findings

    def review(self, alert: KnownAlert) -> None:
        """Adopt the hub's state of an alert. One that is open there is open here too."""
        episode = self._episodes.get(alert.alert_id)
        if alert.state is not AlertState.RESOLVED:
            episode = episode or self._resume(alert)
            episode.camera_changed |= alert.camera_changed
            if alert.state is AlertState.ACKNOWLEDGED:
                episode.acknowledge()
            return
        # The hub is sent changes only now and then, so the judge may know the thing better. But
        # an escalation that crossed the verdict was never shown to anybody.
        own = episode.baseline if episode else self._dismissals.withdraw(alert.alert_id)
        judged = own if own and own.escalations == alert.baseline.escalations else alert.baseline
        self._dismissals.add(alert.alert_id, judged, alert.dismissed_for_s)
        if episode:
            # If it still burns it is confirmed afresh, and alerts again.
            tracks = self._tracker.tracks
            self._tracker.tracks = [t for t in tracks if self._episode_near(t) is not episode]
            del self._episodes[alert.alert_id]

    def _resume(self, alert: KnownAlert) -> Episode:
        self._dismissals.withdraw(alert.alert_id)
        # It began long ago, so any growth from here on is news.
        began_s = self._now_s - self.rules.settle_s
        subject = alert.baseline.with_plumes_restored(alert.subject)
        episode = Episode(alert.alert_id, subject, alert.baseline, began_s)
        self._episodes[alert.alert_id] = episode
        return episode

    def _follow(
        self, episode: Episode, own: list[Track], elapsed_s: float, ask: Ask | None
    ) -> Finding | None:
        if ask and episode.is_due_for_check(elapsed_s, self.rules):
            parts = episode.latest.parts
            if episode.camera_changed:
                # What somebody has since excluded by the policy must not keep its alarm going.
                parts = [(k, box) for k, box in parts if self.filter.passes(Detection(k, 1.0, box))]
            # The soot of a dead fire can pass for one in a crop, but it holds still.
            boxes = [box for label, box in parts if (self._motion(label, box) or 0) > STILL]
            if still_burns(boxes, ask, self.rules):
                episode.postpone_end()
        finding = episode.follow(own, elapsed_s, self._now_s, self.rules)
        return finding and self._with_verification(finding, episode, own)

    def _with_verification(self, finding: Finding, episode: Episode, own: list[Track]) -> Finding:
        episode.verified |= any(self._verification.accepts(t, self.rules) for t in own)
        is_announced = finding.change in (Change.OPENED, Change.ESCALATED)
        appearances = self._verification.appearances(own) if is_announced else ()
        return replace(finding, verified=episode.verified, appearances=appearances)

    def _track_motion(self, track: Track) -> float | None:
        return self._motion(track.label, track.box)

    def _motion(self, label: str, box: Box) -> float | None:
        """How much the thing in a box changes shape, in 0..1; None with nothing to compare."""
        rules, burns = self.rules, label == "fire"
        full = rules.flame_motion if burns else rules.smoke_motion
        share = self._frames.motion(box, rules.flame_span_s if burns else rules.smoke_span_s)
        if share is not None and share < full and not burns:
            share = max(share, self._frames.slow_motion(box, share))
        return None if share is None else min(share / full, 1.0)

    def _open_alerts(self, tracks: list[Track]) -> list[Finding]:
        """Open an episode for each confirmed track that has none near it."""
        findings = []
        for track in tracks:
            if track.is_held or not (track.confirmed and track.in_view):
                continue
            episode = self._episode_near(track)
            if episode is None:
                if track.evidence < self.rules.confirm_evidence:
                    continue
                episode, parts = self._gather(track, tracks)
                self._episodes[episode.alert_id] = episode
                opening = episode.finding(Change.OPENED)
                findings.append(self._with_verification(opening, episode, parts))
            episode.claim(track.box)
        return findings

    def _gather(self, first: Track, tracks: list[Track]) -> tuple[Episode, list[Track]]:
        """A new episode from a confirmed track and the well-founded tracks around it."""
        rules, alert_id = self.rules, self._new_id()
        parts = [first]
        others = [
            track
            for track in tracks
            if track is not first
            and track.is_gathering(rules)
            and not track.is_held
            and self._episode_near(track) is None
        ]
        while True:
            subject = Subject.of(parts)
            episode = Episode(alert_id, subject, Baseline.of(subject), self._now_s)
            near = [t for t in others if episode.distance(t.box) <= rules.join_distance]
            if not near:
                return episode, parts
            parts += near
            others = [track for track in others if track not in near]

    def _episode_near(self, track: Track) -> Episode | None:
        """The nearest episode, if near enough. Of several that it touches, the most like it."""
        nearest = min(
            self._episodes.values(),
            key=lambda e: (e.distance(track.box), -likeness(e.latest.box, track.box)),
            default=None,
        )
        within = nearest is not None and nearest.distance(track.box) <= self.rules.join_distance
        return nearest if within else None

    def _is_dismissed(self, track: Track) -> bool:
        """Whether a dismissal covers the track. It hides nothing from an open alert."""
        return self._dismissals.account_for(track, self.rules) and self._episode_near(track) is None
