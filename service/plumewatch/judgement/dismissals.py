"""Things that operators have called false or harmless, which raise no alert for a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from plumewatch.judgement.baselines import Baseline
from plumewatch.judgement.rules import Rules
from plumewatch.judgement.tracks import Track, same_thing
from plumewatch.vision.boxes import box_area

BLINDING_SHARE = 0.25
"""The share of the picture above which a dismissal would blind the camera."""


@dataclass
class _Dismissal:
    baseline: Baseline
    until_s: float
    wide_unseen_s: float = 0.0

    def follow(self, tracks: Sequence[Track], elapsed_s: float, rules: Rules) -> None:
        known = self.baseline
        self.baseline = known.calmed_by(t for t in tracks if known.has_been_at((t.label, t.box)))
        # Any large fire would pass for fog that filled the picture, so that counts until it goes.
        wide = [part for part in known.parts if box_area(part[1]) > BLINDING_SHARE]
        is_seen = any(
            track.in_view and track.label == label and same_thing(track.box, box)
            for label, box in wide
            for track in tracks
        )
        self.wide_unseen_s = 0.0 if is_seen else self.wide_unseen_s + elapsed_s
        if wide and self.wide_unseen_s >= rules.resolve_after_s:
            narrow = tuple(part for part in known.parts if part not in wide)
            self.baseline = replace(self.baseline, parts=narrow)


class Dismissals:
    """One camera's dismissals, by alert. They end by `clock`, since stream time may lag."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._all: dict[str, _Dismissal] = {}

    def withdraw(self, alert_id: str) -> Baseline | None:
        """End an alert's dismissal, and return what it covered."""
        dismissal = self._all.pop(alert_id, None)
        return dismissal.baseline if dismissal else None

    def add(self, alert_id: str, baseline: Baseline, for_s: float) -> None:
        self._all[alert_id] = _Dismissal(baseline, self._clock() + for_s)

    def follow(self, tracks: Sequence[Track], elapsed_s: float, rules: Rules) -> None:
        """Drop the dismissals that have ended, and update the others from one look's tracks."""
        now_s = self._clock()
        self._all = {key: each for key, each in self._all.items() if each.until_s > now_s}
        for dismissal in self._all.values():
            dismissal.follow(tracks, elapsed_s, rules)

    def account_for(self, track: Track, rules: Rules) -> bool:
        """Whether any dismissal covers the track."""
        return any(each.baseline.accounts_for(track, rules) for each in self._all.values())
