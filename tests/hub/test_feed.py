import json

from sqlalchemy import event

from plumewatch.hub.clerk import Clerk
from plumewatch.hub.feed import Feed
from tests.support.network import eventually


def drain(feed, place):
    messages = []
    while (recent := feed.read_recent(place)) != []:
        messages += feed.read_old(place) if recent is None else recent
    return [json.loads(message) for message in messages]


def test_a_subscriber_far_behind_misses_no_event_and_gets_only_the_newest_stats(journal):
    feed = Feed(journal)
    place, _ = feed.open(since=0)
    for second in range(25):
        with journal.write() as tx:
            for _ in range(100):
                tx.record("alert.updated", "a", {})
        feed.set_stats({"second": second})
    *stored, stats = drain(feed, place)
    assert [event["seq"] for event in stored] == list(range(1, 2501))
    assert stats["data"] == {"second": 24}
    assert "seq" not in stats


def test_a_store_that_cannot_be_written_silences_nothing_and_loses_nothing(engine, journal):
    writable = False

    @event.listens_for(engine, "checkout")
    def protect(connection, *_):
        connection.execute(f"PRAGMA query_only = {not writable}")

    feed = Feed(journal)
    clerk, (place, _) = Clerk(journal, feed), feed.open(since=0)
    seen = []

    def until(count):
        eventually(lambda: seen.extend(drain(feed, place)) or len(seen) >= count)

    clerk.submit(lambda tx: tx.record("alert.opened", "a", {"id": "a"}))
    until(2)
    clerk.submit(lambda tx: tx.record("alert.opened", "b", {"id": "b"}))
    until(3)
    assert "readonly" in clerk.trouble
    assert len(drain(feed, feed.open(None)[0])) == 3
    writable = True
    until(7)
    clerk.stop()

    assert clerk.trouble is None
    assert [(e["type"], e.get("stored"), e.get("seq")) for e in seen] == [
        ("alert.opened", False, None),
        ("service.fault", False, None),
        ("alert.opened", False, None),
        ("alert.opened", None, 1),
        ("service.fault", None, 2),
        ("alert.opened", None, 3),
        ("service.recovered", None, 4),
    ]
