import json
from functools import partial

import pytest
from sqlalchemy import event

from plumewatch.errors import UnavailableError
from plumewatch.store.event_log import EventLog


def drain(event_log, place):
    messages = []
    while (recent := event_log.read_recent(place)) != []:
        messages += event_log.read_old(place) if recent is None else recent
    return [json.loads(message) for message in messages]


def test_a_subscriber_far_behind_misses_no_event_and_gets_only_the_newest_stats(journal):
    event_log = EventLog(journal)
    place, _ = event_log.open(since=0)
    for second in range(25):
        with journal.write() as tx:
            for _ in range(100):
                tx.record("alert.updated", "a", {})
        event_log.set_stats({"second": second})
    *stored, stats = drain(event_log, place)
    assert [event["seq"] for event in stored] == list(range(1, 2501))
    assert stats["data"] == {"second": 24}
    assert "seq" not in stats


def test_a_store_that_cannot_be_written_refuses_requests_and_silences_no_alarm(engine, journal):
    writable = False

    @event.listens_for(engine, "begin")
    def protect(connection):
        if engine.dialect.name == "sqlite":
            connection.exec_driver_sql(f"PRAGMA query_only = {not writable}")
        elif not writable:
            connection.exec_driver_sql("SET TRANSACTION READ ONLY")

    event_log, done = EventLog(journal), []
    place, _ = event_log.open(since=0)
    with pytest.raises(UnavailableError, match=r"read-?only"), journal.write() as tx:
        tx.record("alert.updated", "refused", {})
        tx.on_commit.append(lambda: done.append("refused"))
    for name in "ab":
        with journal.write(urgent=True) as tx:
            tx.record("alert.opened", name, {"id": name})
            tx.on_commit.append(partial(done.append, name))
    journal.retry()
    early = drain(event_log, place)
    assert drain(event_log, event_log.open(None)[0]) == early
    assert [(e["data"]["id"], e["stored"]) for e in early] == [("a", False), ("b", False)]

    writable = True
    journal.retry()
    assert (journal.problem, done) == (None, ["a", "b"])
    late = drain(event_log, place)
    assert [(e["seq"], e["time"]) for e in late] == [(1, early[0]["time"]), (2, early[1]["time"])]
