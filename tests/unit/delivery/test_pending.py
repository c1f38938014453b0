"""Which events a channel keeps, and the order in which it sends them."""

import json

from hypothesis import given
from hypothesis import strategies as st

from plumewatch.delivery.events import Event
from plumewatch.delivery.filters import Filters
from plumewatch.delivery.pending import PendingEvents, Priority
from plumewatch.delivery.senders.apprise import AppriseSettings


def event(kind, subject, seq, time=None, **data):
    data = {"id" if kind.startswith(("alert", "drill")) else "camera_id": subject, **data}
    return Event.parse(
        json.dumps({"type": kind, "time": str(time or seq), "data": data, "seq": seq})
    )


def backlog(*events, **filters):
    made = PendingEvents("own", Filters(name="x", **filters), 0)
    for one in events:
        made.add(one)
    return made


def first(made, now=0):
    return made.next(now, Priority.ALARM) or made.next(now, *Priority)


def drain(made, now=0):
    order = []
    while one := first(made, now):
        made.delivered(one)
        order.append(one.seq)
    return order


def test_a_fire_that_still_burns_goes_ahead_of_the_backlog():
    old = [
        event("camera.fault", "c", 1),
        event("alert.opened", "a", 2),
        event("alert.resolved", "a", 3),
    ]
    assert drain(backlog(*old, event("alert.opened", "b", 4))) == [4, 2, 1, 3]


def test_a_late_alarm_goes_ahead_of_faults_unless_it_keeps_failing():
    faults = [event("camera.fault", f"c{seq}", seq) for seq in (1, 2)]
    made = backlog(*faults, event("alert.opened", "a", 3), event("alert.resolved", "a", 4))
    assert first(made).seq == 3
    made.failed(first(made))
    assert drain(made) == [1, 3, 2, 4]


def test_an_event_that_keeps_failing_holds_up_no_other_subject():
    made = backlog(event("alert.opened", "a", 1), event("alert.opened", "b", 2))
    made.failed(first(made))
    assert (first(made).seq, made.cursor) == (2, 0)


def test_a_refused_alarm_is_pending_until_its_alert_ends_and_lets_its_end_pass():
    opened = event("alert.opened", "a", 1)
    made = backlog(opened)
    for now in range(0, 1500, 15):
        assert first(made, now) == opened
        made.refused(opened, now, {"a"})
        assert first(made, now) is None
    made.add(event("alert.resolved", "a", 2))
    assert (drain(made), made.cursor) == ([2], 0)
    made.give_up_ended(set())
    assert (len(made), made.cursor) == (0, 2)


def test_any_other_refused_event_has_three_tries_in_its_place():
    made = backlog(event("camera.fault", "c", 1), event("camera.recovered", "c", 2))
    for now in (0, 1, 3):
        assert first(made, now).seq == 1
        made.refused(first(made, now), now, set())
    assert drain(made) == [2]


def test_a_quiet_drill_and_a_muting_pass_the_filters_that_were_stored_before_them():
    drills = [event(f"drill.{news}", "a", n) for n, news in enumerate(("opened", "reminder"), 1)]
    mutings = [event("camera.muted", "c", 3), event("camera.unmuted", "c", 4)]
    assert drain(backlog(*drills, *mutings)) == [1, 2, 3, 4]
    assert drain(backlog(*drills, *mutings, events=["alert.reminder"])) == [2]
    assert drain(backlog(*drills, *mutings, events=["camera.fault"])) == [3, 4]


def test_people_hear_of_a_downtime_once_and_programs_get_both_events():
    both = [
        event(f"service.{news}", None, seq, reason="downtime")
        for seq, news in enumerate(("fault", "recovered"), 1)
    ]
    people = PendingEvents("own", AppriseSettings(kind="apprise", name="x", url="json://a"), 0)
    for one in both:
        people.add(one)
    assert (drain(people), drain(backlog(*both))) == ([1], [1, 2])


def test_an_end_that_overtook_its_alarm_is_sent_again_after_it():
    made = backlog(event("alert.resolved", "a", None, "noon"))
    assert drain(made) == [None]
    made.add(event("alert.opened", "a", 1))
    made.add(event("alert.resolved", "a", 2, "noon"))
    assert drain(made) == [1, 2]


def test_filters_and_muting():
    events = [
        event("alert.opened", "smoke", 1, label="smoke", camera_id="c"),
        event("alert.escalated", "smoke", 2, label="fire", camera_id="c"),
        event("alert.opened", "other", 3, label="fire", camera_id="d"),
        event("alert.muted", "muted", 4, label="fire", camera_id="c", muted=True),
        event("alert.resolved", "muted", 5, label="fire", camera_id="c", announced=False),
        event(
            "alert.resolved", "smoke", 6, label="fire", camera_id="c", muted=True, announced=True
        ),
        event("service.fault", None, 7, reason="channel", channel_id="own"),
        event("service.fault", None, 8, reason="channel", channel_id="another"),
    ]
    made = backlog(*events, cameras=["c"], labels=["fire"])
    assert (drain(made), made.cursor) == ([2, 6, 8], 8)


def test_who_heard_of_smoke_hears_of_its_flames_and_reminders_do_not_pile_up():
    flames = event("alert.escalated", "a", 1, label="fire", began_as_smoke=True)
    assert drain(
        backlog(flames, event("alert.opened", "b", 2, label="fire"), labels=["smoke"])
    ) == [1]
    reminders = [event("alert.reminder", "a", count, reminders=count) for count in range(1, 6)]
    assert drain(backlog(*reminders, events=["alert.reminder"])) == [1, 5]


def test_what_went_out_unstored_is_not_sent_twice_nor_lost():
    early, stored = (event("alert.opened", "a", seq, "noon") for seq in (None, 5))
    sent = backlog(early)
    assert drain(sent) == [None]
    sent.add(stored)
    assert (drain(sent), sent.cursor) == ([], 5)
    pending = backlog(early, stored)
    assert (pending.cursor, drain(pending)) == (4, [5])


def test_nor_after_a_long_outage_of_the_store():
    made = backlog()
    for stored in (False, True):
        for seq in range(1, 1201):
            made.add(event("alert.opened", f"a{seq}", seq if stored else None, "noon"))
            assert drain(made) == ([] if stored else [None])


kinds = st.sampled_from(["alert.opened", "alert.escalated", "alert.resolved", "camera.fault"])


@given(st.lists(st.tuples(kinds, st.sampled_from("abc")) | st.sampled_from(["fail", "send"])))
def test_nothing_is_lost_each_subject_keeps_its_order_and_the_cursor_passes_nothing_pending(script):
    made, added, sent = backlog(), {}, []
    for step in [*script, *["send"] * len(script)]:
        if isinstance(step, tuple):
            added[len(added) + 1] = event(*step, len(added) + 1)
            made.add(added[len(added)])
        elif (one := first(made)) and step == "fail":
            made.failed(one)
        elif one:
            made.delivered(one)
            sent.append(one.seq)
        assert set(range(1, made.cursor + 1)) <= set(sent)
    assert sorted(sent) == list(added)
    for subject in "abc":
        own = [seq for seq in sent if added[seq].subject == subject]
        assert own == sorted(own)


def test_an_end_that_overtook_its_opening_is_sent_again_after_it():
    made = backlog(event("alert.resolved", "a", None, time=2))
    assert drain(made) == [None]
    made.add(event("alert.opened", "a", 1))
    assert drain(made) == [1]
    made.add(event("alert.resolved", "a", 2))
    assert (drain(made), made.cursor) == ([2], 2)
