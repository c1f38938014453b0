"""What an alert's stored row says: to its worker, in its timeline and in its events."""

from datetime import datetime

from pydantic import TypeAdapter

from plumewatch.hub.cameras.muting import muting
from plumewatch.hub.cameras.rows import stored_policy
from plumewatch.hub.schemas.alerts import Alert, Happening, TimelineEntry
from plumewatch.judgement.baselines import Baseline
from plumewatch.judgement.judge import AlertState, KnownAlert
from plumewatch.judgement.policy import DetectionFilter, Policy
from plumewatch.judgement.subjects import Part, Subject
from plumewatch.store.tables import AlertRow, CameraRow
from plumewatch.vision.boxes import Box, Detection, enclosing

DISMISSING_VERDICTS = ("false", "harmless")
_BASELINE = TypeAdapter(Baseline)


def known_alert(row: AlertRow, now: datetime) -> KnownAlert:
    """The alert as its camera's worker must know it."""
    alert = Alert.model_validate(row)
    until = alert.dismissed_until or now
    # A clock that is behind must not make a dismissal last longer than it was set to.
    left_s = max(0.0, (until - max(now, alert.resolved_at or now)).total_seconds())
    baseline = _BASELINE.validate_python(row.baseline)
    subject = Subject(alert.score, alert.box, alert.flames)
    state = AlertState(alert.state)
    return KnownAlert(alert.id, subject, baseline, state, left_s, row.camera_changed)


def extent(row: AlertRow) -> Box:
    """A box around where the alert is, and where it was at its largest."""
    alert = known_alert(row, row.opened_at)
    return enclosing([alert.subject.box, alert.baseline.box])


def unwatched_parts(row: AlertRow, policy: Policy) -> set[Part]:
    """Its flames and plumes, past and present, that a policy's zones, labels or size leave out."""
    alert, wanted = known_alert(row, row.opened_at), DetectionFilter(policy)
    parts = {*alert.baseline.parts, *alert.baseline.with_plumes_restored(alert.subject).parts}
    return {(label, box) for label, box in parts if not wanted.passes(Detection(label, 1.0, box))}


def is_out_of_sight(row: AlertRow, camera: CameraRow) -> bool:
    """Whether a change to its camera hides the alert's fire, or a part of it."""
    was_changed = any(entry.what == "camera_changed" for entry in timeline(row))
    return row.camera_changed or (was_changed and bool(unwatched_parts(row, stored_policy(camera))))


def is_muted(row: AlertRow, camera: CameraRow, now: datetime) -> bool:
    """Whether an existing alert should be muted now.

    A snooze is a person's answer to an alarm. A schedule is none, and only keeps one muted.
    """
    reason = muting(camera, now)
    return reason == "snooze" or (reason == "schedule" and row.muted)


def timeline(row: AlertRow) -> list[TimelineEntry]:
    return [TimelineEntry.model_validate(entry) for entry in row.timeline]


def note(row: AlertRow, what: Happening, now: datetime, by: str | None = None) -> None:
    """Add an entry to its timeline. The list is a new one, since a row's copies share the old."""
    entries = list(row.timeline)
    # An alert of a lost camera may remind for weeks, and its row is written whole each time.
    if what == "reminded" and entries and entries[-1]["what"] == what:
        first = entries.pop()
        entry = first | {"count": first.get("count", 1) + 1, "last_time": now.isoformat()}
    else:
        facts = ("label", "score", "muted", "verdict", "resolution")
        entry = {"time": now.isoformat(), "what": what, "by": by}
        entry |= {name: getattr(row, name) for name in facts}
    row.timeline = [*entries, entry]


def has_grown_while_muted(row: AlertRow) -> bool:
    """Whether it has escalated since it was last muted."""
    steps = [entry["what"] for entry in row.timeline if entry["what"] in ("muted", "escalated")]
    return steps[-1:] == ["escalated"]


def event_type(row: AlertRow, news: str) -> str:
    """The type of an alert's event. Only what should call people gets an alarm's type."""
    if row.muted and news not in ("updated", "resolved"):
        news = "muted"
    if row.drill and not row.sirens:
        return "drill.updated" if news == "muted" else f"drill.{news}"
    return f"alert.{news}"
