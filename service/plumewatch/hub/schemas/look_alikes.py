"""Held-back candidates and look-alikes, as clients see them."""

from datetime import datetime
from typing import Literal

from plumewatch.judgement.policy import Label
from plumewatch.records import Record
from plumewatch.vision.boxes import Box

HeldBackReason = Literal["verifier", "look_alike"]
LookAlikeState = Literal["offered", "learnt"]


class HeldBackCandidate(Record):
    """Something that the detector would have alerted on."""

    id: str
    camera_id: str
    camera_name: str
    """The camera's name at the time."""
    time: datetime
    label: Label
    score: float
    """The detector's score."""
    box: Box
    probability: float
    """The probability that it is smoke or flame, by the verifier and the detectors together."""
    reason: HeldBackReason
    """Why it was held back: the `verifier` rejected it, or it is a learnt `look_alike`."""


class LookAlike(Record):
    """Something that a false alert took for smoke or flame."""

    id: str
    camera_id: str
    alert_id: str
    """The alert that it came from, which may have been deleted since."""
    label: Label
    box: Box
    state: LookAlikeState
    """Whether it is only `offered`, or is `learnt` and so keeps its thing quiet."""
    outdated: bool
    """Whether another verifier than the one in use saw it, in which case it has no effect."""
    offered_at: datetime
    learnt_at: datetime | None
    learnt_by: str | None


class LookAlikeFilter(Record):
    """Which look-alikes to list."""

    camera_id: str | None = None
    alert_id: str | None = None
    state: LookAlikeState | None = None
