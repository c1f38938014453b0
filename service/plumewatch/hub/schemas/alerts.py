"""Alerts, as clients send and see them."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import (
    AwareDatetime,
    ConfigDict,
    Field,
)

from plumewatch.judgement.policy import Label
from plumewatch.records import Record
from plumewatch.vision.boxes import Box

AlertState = Literal["open", "acknowledged", "resolved"]
Verdict = Literal["real", "false", "harmless"]
Resolution = Literal["clear", "operator", "camera_changed", "camera_deleted", "drill_over"]
"""Why an alert ended. Only `clear` means that the camera saw nothing more in its place."""
Happening = Literal[
    "opened",
    "announced",
    "escalated",
    "reminded",
    "acknowledged",
    "unacknowledged",
    "muted",
    "unmuted",
    "judged",
    "camera_changed",
    "resolved",
    "reopened",
]
Moment = Literal["latest", "opening"]
"""Which evidence of an alert: that of its latest escalation, if any, or of its opening."""
# A time at the very end of the calendar has none in UTC.
Time = Annotated[
    AwareDatetime, Field(gt=datetime(1000, 1, 1, tzinfo=UTC), lt=datetime(9000, 1, 1, tzinfo=UTC))
]


class Alert(Record):
    """One fire or plume that a camera has seen."""

    id: str
    camera_id: str
    camera_name: str
    """The camera's name when the alert opened."""
    node: str | None
    """On Ray, the node that last reported it."""
    label: Label
    state: AlertState
    score: float
    """The latest score."""
    peak_score: float
    verified: bool
    """Whether the verifier has agreed at any time. An alert without that is as urgent."""
    box: Box
    """`[x1, y1, x2, y2]` in 0..1 of the picture, around all of this fire's flames and smoke."""
    flames: tuple[Box, ...]
    """A box for each of its flames, where they were last seen."""
    drill: bool
    """Whether it is a drill, in which a sample fire was played in this camera's name."""
    sirens: bool
    """Whether it may trip sirens and smoke sensors: false only for a drill without sirens."""
    muted: bool
    """Whether it calls nobody now. A resolved alert that has called people is not muted."""
    announced: bool
    """Whether it has called people at some time."""
    reminders: int
    began_as_smoke: bool
    verdict: Verdict | None
    resolution: Resolution | None
    opened_at: datetime
    updated_at: datetime
    acknowledged_at: datetime | None
    """The latest acknowledgement, which stays when the alert calls again; see `state`."""
    acknowledged_by: str | None
    changed_by: str | None
    """The token that last changed its state or verdict."""
    resolved_at: datetime | None
    dismissed_until: datetime | None
    """Until when the same thing stays quiet, after a verdict of `false` or `harmless`."""


class TimelineEntry(Record):
    """One thing that happened to an alert, with the alert as it was just after."""

    time: datetime
    what: Happening
    """What happened. `announced` is the first call of an alert that opened muted."""
    by: str | None
    """The token's name, if a person did it."""
    label: Label
    score: float
    muted: bool
    verdict: Verdict | None
    resolution: Resolution | None
    count: int = 1
    """The number of reminders in a row that it stands for, from `time` to `last_time`."""
    last_time: datetime | None = None


class AlertFilter(Record):
    """Which alerts to list."""

    camera_id: str | None = None
    state: AlertState | None = None
    label: Label | None = None
    verdict: Verdict | Literal["none"] | None = None
    drill: bool | None = None
    verified: bool | None = None
    opened_from: Time | None = None
    opened_before: Time | None = None


class AlertChange(Record):
    """A decision on an alert. Fields that are left out stay; `null` withdraws a verdict."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"state": "acknowledged"}]})

    state: AlertState | None = None
    verdict: Verdict | None = None
    """What it really was. `false` and `harmless` also resolve it, unless `state` is given.

    Taking them back within an hour opens it again, unless `state` is `resolved`.
    """


class ScorePoint(Record):
    """The best score of each label in an alert's place, at one look."""

    time: datetime
    smoke: float
    fire: float
