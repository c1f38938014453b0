"""What an operator has set for one camera, and the rules that follow from it."""

from dataclasses import replace
from enum import StrEnum
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from plumewatch.judgement.rules import Rules
from plumewatch.judgement.zones import Polygon, Zones
from plumewatch.vision.boxes import Detection
from plumewatch.vision.opinions import LABELS

Label = Literal["smoke", "fire"]
Labels = Annotated[tuple[Label, ...], Field(min_length=1, max_length=len(LABELS))]
Polygons = Annotated[tuple[Polygon, ...], Field(max_length=32)]
MinSize = Annotated[float, Field(ge=0, le=0.5, strict=True)]


class Preset(StrEnum):
    SITE = "site"
    LOOKOUT = "lookout"


class Sensitivity(StrEnum):
    LOW = "low"
    NORMAL = "normal"
    HIGH = "high"


# What is added to the thresholds, and what the evidence that confirms is multiplied by.
_SHIFTS = {
    Sensitivity.LOW: (0.08, 2.0),
    Sensitivity.NORMAL: (0.0, 1.0),
    Sensitivity.HIGH: (-0.06, 0.6),
}
# A flame of this size needs no crop to be found.
_SEEN_WHOLE = 0.05


class Policy(BaseModel):
    """What a camera alerts on, where in its picture, and how readily."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    preset: Preset = Preset.SITE
    """`lookout` is for a tower that gives a frame every 30 to 60 s."""
    sensitivity: Sensitivity = Sensitivity.NORMAL
    labels: Labels = ("smoke", "fire")
    """The labels that raise an alert."""
    include: Polygons = ()
    """The zones that are watched; with none, the whole picture. Points are `[x, y]` in 0..1."""
    exclude: Polygons = ()
    """The zones that are not watched, though what spreads out of them is."""
    min_size: MinSize = 0.0
    """The least width or height of a box, as a share of the picture."""

    @model_validator(mode="after")
    def _watches_something(self) -> Self:
        if Zones(self.include, self.exclude).is_blind:
            raise ValueError("the zones leave nothing to watch; pause the camera instead")
        return self

    def rules(self, base: Rules) -> Rules:
        """The service's rules, adapted to this camera."""
        rules = _for_lookout(base) if self.preset is Preset.LOOKOUT else base
        shift, factor = _SHIFTS[self.sensitivity]
        return replace(
            rules,
            suspect_score=rules.suspect_score + shift,
            still_score=rules.still_score + shift / 2,
            confirm_evidence=rules.confirm_evidence * factor,
        )


class DetectionFilter:
    """Lets through the detections that a policy cares about."""

    def __init__(self, policy: Policy) -> None:
        self._policy, self.zones = policy, Zones(policy.include, policy.exclude)
        self.wants_smoke = "smoke" in policy.labels
        self.wants_small_flames = "fire" in policy.labels and policy.min_size < _SEEN_WHOLE

    def passes(self, detection: Detection) -> bool:
        x1, y1, x2, y2 = detection.box
        return (
            detection.label in self._policy.labels
            and max(x2 - x1, y2 - y1) >= self._policy.min_size
            and self.zones.watches(detection.box)
        )


def _for_lookout(base: Rules) -> Rules:
    """The rules for a tower, whose looks are a minute apart: a clear plume confirms in two or
    three.

    A distant plume scores about half of what a near one does. But it always changes within a
    minute, so here a thing that holds still, such as a hazy sky, gathers nothing unless the
    detector is sure of it.
    """
    return replace(
        base,
        tiles=True,
        small_side=0.0,
        track_score=0.06,
        suspect_score=0.1,
        smoke_margin=0.0,
        confirm_evidence=18.0,
        top_score=0.3,
        doubtful_gain=1.0,
        still_score=0.35,
        longest_credit_s=60.0,
        lose_after_s=200.0,
        sighted_gap_s=90.0,
        settled_after_s=1800.0,
        flame_span_s=25.0,
        smoke_span_s=25.0,
        trail_s=800.0,
        change_score=0.5,
        telling_change_score=0.85,
        change_weight=1.0,
        rise_weight=0.5,
        asked_in_a_look=4,
        background_step_s=170.0,
        first_recheck_s=25.0,
        longest_recheck_s=110.0,
        growth_step_s=40.0,
        settle_s=0.0,
        resolve_after_s=max(base.resolve_after_s, 600.0),
    )
