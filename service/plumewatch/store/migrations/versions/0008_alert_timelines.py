"""Each alert's timeline and peak score, and event types of their own for what calls nobody."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from alembic import op

revision, down_revision = "0008", "0007"

_CALLS = {"alert.opened": "opened", "alert.escalated": "escalated", "alert.reminder": "reminded"}
_ALERTS = sa.table(
    "alerts",
    *map(sa.column, ("id", "label", "state", "verdict", "resolution", "acknowledged_by")),
    *(sa.column(name, sa.Float) for name in ("score", "peak_score")),
    *(sa.column(name, sa.Boolean) for name in ("muted", "announced")),
    *(sa.column(name, sa.DateTime) for name in ("opened_at", "acknowledged_at", "resolved_at")),
    sa.column("timeline", sa.JSON),
)
_EVENTS = sa.table(
    "events",
    *map(sa.column, ("seq", "type", "subject_id")),
    sa.column("time", sa.DateTime),
    sa.column("data", sa.JSON),
)
_Step = tuple[datetime, str, str | None, Mapping[str, Any]]
"""When, what, by whom, and the alert as it was then."""


def upgrade() -> None:
    for name, kind, default in (
        ("peak_score", sa.Double, "0"),
        ("camera_changed", sa.Boolean, sa.false()),
        ("timeline", sa.JSON, "[]"),
    ):
        op.add_column("alerts", sa.Column(name, kind, nullable=False, server_default=default))
    connection = op.get_bind()
    own_events = sa.select(_EVENTS).where(_EVENTS.c.subject_id == sa.bindparam("id"))
    own_events = own_events.order_by(_EVENTS.c.seq)
    update_alert = sa.update(_ALERTS).where(_ALERTS.c.id == sa.bindparam("alert_id"))
    update_event = sa.update(_EVENTS).where(_EVENTS.c.seq == sa.bindparam("event_seq"))
    for row in connection.execute(sa.select(_ALERTS)).all():
        events = connection.execute(own_events, {"id": row.id}).all()
        connection.execute(update_alert, {"alert_id": row.id, **_columns(row._asdict(), events)})
        for event in events:
            if (new_type := _new_type(event.type, event.data)) != event.type:
                connection.execute(update_event, {"event_seq": event.seq, "type": new_type})


def _columns(alert: dict[str, Any], events: Sequence[sa.Row[Any]]) -> dict[str, Any]:
    steps = list(_steps(alert, events))
    columns = {
        "timeline": _timeline(steps),
        "peak_score": max([alert["score"], *(event.data.get("score", 0) for event in events)]),
        "muted": alert["muted"] and not (alert["announced"] and alert["state"] == "resolved"),
    }
    for time, what, by, _ in steps:
        if what == "acknowledged":
            columns |= {"acknowledged_at": time, "acknowledged_by": by}
    return columns


def _steps(alert: dict[str, Any], events: Sequence[sa.Row[Any]]) -> Iterator[_Step]:
    """What its events tell. Where they have been pruned, its own columns tell the outline."""
    before = alert | {"state": "open", "verdict": None, "resolution": None}
    if not events or events[0].type != "alert.opened":
        yield alert["opened_at"], "opened", None, before | {"muted": not alert["announced"]}
        seen_at = alert["acknowledged_at"]
        if seen_at and (not events or seen_at < events[0].time):
            before = before | {"state": "acknowledged"}
            yield seen_at, "acknowledged", alert["acknowledged_by"], before
    if not events and alert["resolved_at"]:
        yield alert["resolved_at"], "resolved", None, alert
    for event in events:
        now = before | event.data
        for what, by in _news(event.type, before, now):
            yield event.time, what, by, now
        before = now


def _news(
    kind: str, before: Mapping[str, Any], now: Mapping[str, Any]
) -> Iterator[tuple[str, str | None]]:
    by = now.get("changed_by")
    if kind != "alert.opened" and now["muted"] != before["muted"]:
        yield ("muted" if now["muted"] else "unmuted"), None
    if kind != "alert.escalated" and now["verdict"] != before["verdict"]:
        yield "judged", by
    if kind == "alert.reminder":
        if not now["muted"]:
            yield ("announced" if now.get("reminders") == 0 else "reminded"), None
    elif kind in _CALLS:
        yield _CALLS[kind], None
    elif kind == "alert.resolved":
        yield "resolved", (by if now["resolution"] == "operator" else None)
    elif now["state"] != before["state"] and now["state"] != "resolved":
        yield ("acknowledged" if now["state"] == "acknowledged" else "unacknowledged"), by


def _timeline(steps: Sequence[_Step]) -> list[dict[str, Any]]:
    entries: list[dict[str, Any]] = []
    for time, what, by, alert in steps:
        stamp = time.replace(tzinfo=UTC).isoformat()
        if what == "reminded" and entries[-1]["what"] == what:
            entries[-1] |= {"count": entries[-1].get("count", 1) + 1, "last_time": stamp}
        else:
            facts = {n: alert[n] for n in ("label", "score", "muted", "verdict", "resolution")}
            entries.append({"time": stamp, "what": what, "by": by, **facts})
    return entries


def _new_type(kind: str, alert: Mapping[str, Any]) -> str:
    """A subscriber that catches up on old events must not take them for alarms either."""
    is_quiet_drill = alert.get("drill") and not alert.get("sirens", True)
    if kind in _CALLS and alert.get("muted"):
        kind = "alert.updated" if is_quiet_drill else "alert.muted"
    elif kind == "alert.reminder" and alert.get("reminders") == 0:
        kind = "alert.opened"
    return kind.replace("alert.", "drill.") if is_quiet_drill else kind
