"""Alerts that an earlier release stored get the timelines that their events tell."""

from datetime import UTC, datetime, timedelta

import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from plumewatch.hub.alerts.rows import timeline
from plumewatch.store.database import make_engine, open_database
from plumewatch.store.journal import Journal
from plumewatch.store.tables import AlertRow

NOON = datetime(2026, 1, 1, 12, tzinfo=UTC).replace(tzinfo=None)
OPEN = {"label": "smoke", "state": "open", "score": 0.5, "muted": False, "announced": True}
OPEN |= {"drill": False, "sirens": True, "verdict": None, "resolution": None, "reminders": 0}
STORIES = {
    "fire": [
        ("opened", {"muted": True, "announced": False}),
        ("reminder", {}),
        ("reminder", {"muted": False, "announced": True}),
        ("updated", {"state": "acknowledged", "changed_by": "Ada"}),
        ("escalated", {"state": "open", "label": "fire", "score": 0.9}),
        ("reminder", {"reminders": 1}),
        ("reminder", {"reminders": 2}),
        ("updated", {"score": 0.4}),
        ("updated", {"muted": True}),
        ("resolved", {"state": "resolved", "resolution": "clear"}),
        ("updated", {"verdict": "real", "changed_by": "Ben"}),
    ],
    "drill": [("opened", {"drill": True, "sirens": False}), ("reminder", {"reminders": 1})],
    "pruned": [],
}
PRUNED = {"state": "resolved", "resolution": "clear", "resolved_at": NOON + timedelta(hours=1)}
PRUNED |= {"acknowledged_at": NOON + timedelta(minutes=1), "acknowledged_by": "Cy"}


def store_as_released(connection):
    tables = sa.MetaData()
    tables.reflect(connection)
    for alert_id, story in STORIES.items():
        alert = OPEN if story else OPEN | PRUNED
        for minutes, (news, change) in enumerate(story):
            alert, time = alert | change, NOON + timedelta(minutes=minutes)
            event = {"type": f"alert.{news}", "time": time, "subject_id": alert_id, "data": alert}
            connection.execute(tables.tables["events"].insert(), event)
        row = {"id": alert_id, "camera_id": "c", "camera_name": "Yard", "box": [0, 0, 1, 1]}
        row |= dict.fromkeys(("opened_at", "updated_at", "announced_at"), NOON)
        connection.execute(
            tables.tables["alerts"].insert(), row | alert | {"flames": [], "baseline": {}}
        )


def test_old_alerts_get_their_timelines_and_old_events_their_types(database_url):
    config = Config()
    config.set_main_option("script_location", "plumewatch.store:migrations")
    with make_engine(database_url).begin() as config.attributes["connection"]:
        command.upgrade(config, "0007")
        store_as_released(config.attributes["connection"])
    journal = Journal(open_database(database_url))
    with journal.read() as session:
        fire, drill, pruned = session.scalars(sa.select(AlertRow).order_by(AlertRow.number))

    assert [(entry.what, entry.by, entry.count) for entry in timeline(fire)] == [
        ("opened", None, 1),
        ("unmuted", None, 1),
        ("announced", None, 1),
        ("acknowledged", "Ada", 1),
        ("escalated", None, 1),
        ("reminded", None, 2),
        ("muted", None, 1),
        ("resolved", None, 1),
        ("judged", "Ben", 1),
    ]
    assert (fire.peak_score, fire.score, fire.muted) == (0.9, 0.4, False)
    seen_at = (NOON + timedelta(minutes=3)).replace(tzinfo=UTC)
    assert (fire.acknowledged_by, fire.acknowledged_at) == ("Ada", seen_at)
    assert timeline(fire)[3].time == seen_at
    assert [entry.what for entry in timeline(drill)] == ["opened", "reminded"]
    assert [(entry.what, entry.by) for entry in timeline(pruned)] == [
        ("opened", None),
        ("acknowledged", "Cy"),
        ("resolved", None),
    ]
    types = [event.type for event in journal.events_after(0, 100)]
    assert types[:4] == ["alert.muted", "alert.muted", "alert.opened", "alert.updated"]
    assert types[-2:] == ["drill.opened", "drill.reminder"]
