"""The choice of a look's one crop: a small alert that is overdue, a small track, or a glint."""

import math
from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from plumewatch.judgement.episodes import Episode
from plumewatch.judgement.glints import Glints
from plumewatch.judgement.policy import DetectionFilter
from plumewatch.judgement.rules import Rules
from plumewatch.judgement.tracks import Track, is_small
from plumewatch.judgement.zones import Zones
from plumewatch.vision import tiles
from plumewatch.vision.boxes import Box, Picture, widened

# What only a crop shows must have one well before its track is lost.
_OVERDUE_S = 3.0
_AROUND_FLAME = 0.02


class CropChoice:
    """Chooses, for one camera, which place the next look examines at full resolution."""

    def __init__(self, rules: Rules) -> None:
        self._glints = Glints(rules.glint_interval_s)
        self._flames: list[Box] = []
        self._is_spare = True
        self._searched_s, self._searches = -math.inf, 0
        self.candidate: Box | None = None
        """The box that gets the next crop, unless a glint does."""

    def pick(self, frame_s: float, frame: Picture, detection_filter: DetectionFilter) -> Box | None:
        """The box to crop in the coming look, whose RGB frame this is."""
        if not (self._is_spare and detection_filter.wants_small_flames):
            return self.candidate
        glint = self._glints.pick(frame_s, frame, partial(self._hidden, detection_filter.zones))
        return glint or self.candidate

    def update(
        self,
        tracks: Sequence[Track],
        watched: Sequence[tuple[Track, Episode | None]],
        episodes: Iterable[Episode],
        now_s: float,
        rules: Rules,
    ) -> None:
        """Choose the next candidate after a look. Each watched track comes with its episode."""
        self._flames = [t.box for t in tracks if t.confirmed and t.label == "fire"]
        lost = [
            box
            for episode in episodes
            if not any(near is episode for _, near in watched)
            for _, box in episode.latest.parts
            if is_small(box, rules)
        ]
        if lost and now_s - self._searched_s >= _OVERDUE_S:
            self._searched_s, self._searches = now_s, self._searches + 1
            self.candidate, self._is_spare = lost[self._searches % len(lost)], False
            return

        def is_overdue(track: Track) -> bool:
            return track.confirmed and now_s - track.cropped_s >= _OVERDUE_S

        # They take turns, but one that is gathering evidence goes first.
        best = min(
            _needing_crops(watched, rules),
            key=lambda t: (not is_overdue(t), t.confirmed, not t.gaining, t.cropped_s, -t.score),
            default=None,
        )
        self.candidate = best.box if best else None
        self._is_spare = best is None or (best.confirmed and not is_overdue(best))

    def _hidden(self, zones: Zones, height: int, width: int) -> NDArray[np.bool_]:
        """The pixels that are not watched, or are of a confirmed flame."""
        hidden = zones.unwatched(height, width)
        for box in self._flames:
            tiles.crop(hidden, widened(box, _AROUND_FLAME))[0][:] = True
        return hidden


def _needing_crops(watched: Sequence[tuple[Track, Episode | None]], rules: Rules) -> list[Track]:
    """The small tracks, less those of an alert that has something larger to go on.

    The first flame under a plume is kept, since it escalates the alert.
    """
    plain = {near for track, near in watched if near and not is_small(track.box, rules)}
    return [
        track
        for track, near in watched
        if is_small(track.box, rules)
        and not (near in plain and (near.latest.flames or track.label == "smoke"))
    ]
