"""Between an alert as it is stored, as a watch knows it, and as its timeline tells it."""

from datetime import datetime

from pydantic import TypeAdapter

from plumewatch.hub.schemas.records import Alert, Happening, TimelineEntry
from plumewatch.judgement.baselines import Baseline
from plumewatch.judgement.judge import AlertState, KnownAlert
from plumewatch.judgement.policy import DetectionFilter, Policy
from plumewatch.judgement.subjects import Part, Subject
from plumewatch.store.tables import AlertRow
from plumewatch.vision.boxes import Box, Detection, enclosing

_BASELINE = TypeAdapter(Baseline)


def known(row: AlertRow, now: datetime) -> KnownAlert:
    """The alert as its camera's watch must know it."""
    alert = Alert.model_validate(row)
    until = alert.dismissed_until or now
    # A clock that is behind must not make a dismissal last longer than it was set to.
    left_s = max(0.0, (until - max(now, alert.resolved_at or now)).total_seconds())
    baseline = _BASELINE.validate_python(row.baseline)
    subject = Subject(alert.score, alert.box, alert.flames)
    standing = AlertState(alert.state)
    return KnownAlert(alert.id, subject, baseline, standing, left_s, row.camera_changed)


def extent(row: AlertRow) -> Box:
    """A box around where it is, and where it was at its largest."""
    alert = known(row, row.opened_at)
    return enclosing([alert.subject.box, alert.baseline.box])


def unwatched_parts(row: AlertRow, policy: Policy) -> set[Part]:
    """Its flames and plumes, past and present, that a policy's zones, labels or size leave out."""
    alert, screen = known(row, row.opened_at), DetectionFilter(policy)
    parts = {*alert.baseline.parts, *alert.baseline.with_plumes_restored(alert.subject).parts}
    return {(label, box) for label, box in parts if not screen.passes(Detection(label, 1.0, box))}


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


def has_grown_unheard(row: AlertRow) -> bool:
    """Whether it has escalated since it was last muted."""
    steps = [entry["what"] for entry in row.timeline if entry["what"] in ("muted", "escalated")]
    return steps[-1:] == ["escalated"]


def event_type(row: AlertRow, news: str) -> str:
    """`alert.opened`, `.escalated` and `.reminder` are kept for what should call people."""
    if row.muted and news not in ("updated", "resolved"):
        news = "muted"
    if row.drill and not row.sirens:
        return "drill.updated" if news == "muted" else f"drill.{news}"
    return f"alert.{news}"
