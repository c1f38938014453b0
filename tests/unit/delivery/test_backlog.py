import json

from hypothesis import given
from hypothesis import strategies as st

from plumewatch.delivery.backlog import Backlog
from plumewatch.delivery.events import Event
from plumewatch.delivery.settings import Filters


def event(kind, subject, seq, time=None, **data):
    data = {"id" if kind.startswith("alert") else "camera_id": subject, **data}
    return Event.parse(
        json.dumps({"type": kind, "time": str(time or seq), "data": data, "seq": seq})
    )


def backlog(*events, **filters):
    made = Backlog("own", Filters(name="x", **filters), 0)
    for one in events:
        made.add(one)
    return made


def drain(made):
    order = []
    while one := made.next():
        made.settle(one)
        order.append(one.seq)
    return order


def test_a_fire_that_still_burns_goes_ahead_of_the_backlog():
    old = [
        event("camera.fault", "c", 1),
        event("alert.opened", "a", 2),
        event("alert.resolved", "a", 3),
    ]
    assert drain(backlog(*old, event("alert.opened", "b", 4))) == [4, 1, 2, 3]


def test_an_event_that_keeps_failing_holds_up_no_other_thread():
    made = backlog(event("alert.opened", "a", 1), event("camera.fault", "c", 2))
    for _ in range(2):
        made.failed(made.next())
    assert (made.next().seq, made.cursor) == (2, 0)


def test_filters_and_muting():
    events = [
        event("alert.opened", "smoke", 1, label="smoke", camera_id="c"),
        event("alert.escalated", "smoke", 2, label="fire", camera_id="c"),
        event("alert.opened", "other", 3, label="fire", camera_id="d"),
        event("alert.opened", "muted", 4, label="fire", camera_id="c", muted=True),
        event("alert.resolved", "muted", 5, label="fire", camera_id="c", muted=True),
        event(
            "alert.resolved", "smoke", 6, label="fire", camera_id="c", muted=True, announced=True
        ),
        event("service.fault", None, 7, reason="channel", channel_id="own"),
        event("service.fault", None, 8, reason="channel", channel_id="another"),
    ]
    made = backlog(*events, cameras=["c"], labels=["fire"])
    assert (drain(made), made.cursor) == ([2, 6, 8], 8)


def test_who_heard_of_smoke_hears_of_its_flames_and_a_muted_alert_opens_when_it_is_unmuted():
    flames = event("alert.escalated", "a", 1, label="fire", began_as_smoke=True)
    assert drain(
        backlog(flames, event("alert.opened", "b", 2, label="fire"), labels=["smoke"])
    ) == [1]
    reminders = [event("alert.reminder", "a", count + 1, reminders=count) for count in range(5)]
    assert drain(backlog(*reminders, events=["alert.opened"])) == [1]
    assert drain(backlog(*reminders, events=["alert.reminder"])) == [2, 5]


def test_what_went_out_unstored_is_not_sent_twice_nor_lost():
    early, stored = (event("alert.opened", "a", seq, "noon") for seq in (None, 5))
    sent = backlog(early)
    assert drain(sent) == [None]
    sent.add(stored)
    assert (drain(sent), sent.cursor) == ([], 5)
    owed = backlog(early, stored)
    assert (owed.cursor, drain(owed)) == (4, [5])


kinds = st.sampled_from(["alert.opened", "alert.escalated", "alert.resolved", "camera.fault"])


@given(st.lists(st.tuples(kinds, st.sampled_from("abc")) | st.sampled_from(["fail", "send"])))
def test_nothing_is_lost_each_thread_keeps_its_order_and_the_cursor_passes_nothing_owed(script):
    made, added, sent = backlog(), {}, []
    for step in [*script, *["send"] * len(script)]:
        if isinstance(step, tuple):
            added[len(added) + 1] = event(*step, len(added) + 1)
            made.add(added[len(added)])
        elif (one := made.next()) and step == "fail":
            made.failed(one)
        elif one:
            made.settle(one)
            sent.append(one.seq)
        assert set(range(1, made.cursor + 1)) <= set(sent)
    assert sorted(sent) == list(added)
    for thread in "abc":
        own = [seq for seq in sent if added[seq].thread == thread]
        assert own == sorted(own)
