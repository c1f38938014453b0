"""Receivers that drip, hang, fail and refuse."""

import json
import threading
from itertools import pairwise

import pytest

from plumewatch.errors import ConflictError
from plumewatch.store.tables import ChannelRow
from tests.support.network import eventually
from tests.support.web import Web, drip, dripping
from tests.unit.delivery.site import camera_faults, received

HEADER_LINES = (b"HTTP/1.1 200 OK\r\n", b"X: y\r\n")
PROCESSING = (b"", b"HTTP/1.1 102 Wait\r\n\r\n")
PROMISE_S = 5


@pytest.mark.parametrize(
    ("kind", "urls", "reply"),
    [
        ("webhook", {"url": "http://{}"}, HEADER_LINES),
        ("webhook", {"url": "http://{}"}, PROCESSING),
        ("relay", {"on_url": "http://{}/on", "off_url": "http://{}/off"}, HEADER_LINES),
        ("apprise", {"url": "json://{}"}, HEADER_LINES),
        ("apprise", {"url": "mailto://{}?from=a@b.org&to=c@b.org"}, (b"", b"220-wait\r\n")),
        ("mqtt", {"url": "mqtt://{}"}, (b"\x20\xff\x7f", b"\0")),
    ],
)
def test_a_receiver_that_drips_is_hung_up_on_and_is_a_fault(site, kind, urls, reply):
    def is_cut_off():
        site.clock.advance(8)
        return hung_up.is_set() and site.channel_faults()

    with dripping(*reply) as (address, hung_up):
        site.add(kind, **{name: url.format(address) for name, url in urls.items()})
        site.alert("a")
        site.channels.start()
        assert "did not answer in time" in eventually(is_cut_off, PROMISE_S)[0]


@pytest.mark.parametrize("kind", ["webhook", "apprise"])
def test_a_new_alarm_waits_for_no_attempt_that_hangs_nor_for_a_backlog(live_site, kind):
    under_way, over = threading.Event(), threading.Event()

    def answer(_, body):
        if b"Yard" not in body:
            under_way.set()
            over.wait(60)
        return 200

    with Web(answer) as web:
        live_site.add(kind, url=web.url if kind == "webhook" else web.url.replace("http", "json"))
        live_site.record("camera.fault", *camera_faults(1500))
        assert under_way.wait(PROMISE_S)
        live_site.alert("a")
        eventually(web.events, PROMISE_S)
        over.set()


def test_a_siren_that_comes_back_is_not_waited_for_on_its_old_connection(live_site):
    under_way = threading.Event()

    def answer(request, _):
        if not under_way.is_set():
            under_way.set()
            drip(request, *PROCESSING)
        return 200

    with Web(answer) as relay:
        live_site.add("relay", on_url=f"{relay.url}/on", off_url=f"{relay.url}/off")
        assert under_way.wait(PROMISE_S)
        live_site.alert("a")
        eventually(lambda: any(call.path == "/on" for call in relay.calls), PROMISE_S)


def test_an_escalation_does_not_cut_off_its_own_opening(site):
    begun, may_answer = [], threading.Event()

    def slowly(_, body):
        begun.append(json.loads(body)["type"])
        may_answer.wait(60)
        return 200

    with Web(slowly) as web:
        channel = site.add("webhook", url=web.url)
        site.channels.start()
        site.alert("a")
        eventually(lambda: begun)
        site.clock.advance(2.5)
        for count in (2, 3):
            site.alert("a", "alert.escalated", score=count / 10)
            eventually(lambda count=count: site.channels.get(channel).pending == count)
        may_answer.set()
        eventually(lambda: not site.channels.get(channel).pending, PROMISE_S)
    assert begun == ["alert.opened", "alert.escalated", "alert.escalated"]


def test_alarms_at_one_time_do_not_queue_for_a_slow_receiver(site):
    together = threading.Barrier(5)
    with Web(lambda *_: together.wait(PROMISE_S) * 0 + 200) as web:
        site.add("webhook", url=web.url)
        for name in "abcde":
            site.alert(name)
        site.run()
    assert len(web.events()) == 5


@pytest.mark.parametrize(("is_alarm", "waits_s"), [(True, [1, 2, 3, 3]), (False, [1, 2, 4, 8, 15])])
def test_retries_slow_down_as_the_manual_says(site, is_alarm, waits_s):
    times_s = []
    with Web(lambda *_: times_s.append(site.clock.monotonic()) or 503) as web:
        site.add("webhook", url=web.url)
        site.alert("a", "alert.opened" if is_alarm else "alert.resolved")
        site.run(sum(waits_s))
    assert [later - earlier for earlier, later in pairwise(times_s)] == waits_s


def test_a_receiver_is_a_fault_after_ten_seconds_and_until_it_takes_something(site):
    with Web(lambda *_: 503) as web:
        site.add("webhook", url=web.url)
        site.alert("a")
        site.run(9)
        assert (site.channel_faults(), site.channels.all_failing()) == ([], True)
        site.run(1)
        assert "status 503" in site.channel_faults()[0]
        site.restart()
        assert site.channel_faults()
        web.answer = lambda *_: 200
        site.run()
    assert (site.channel_faults(), received(web)) == ([], [("alert.opened", "a")])


def test_a_refused_alarm_is_tried_again_even_after_a_restart(site):
    with Web(lambda *_: 400) as web:
        channel = site.add("webhook", url=web.url)
        site.alert("a")
        site.run()
        (parked,) = site.channels.get(channel).parked
        assert (parked.alert_id, parked.camera_name, parked.label) == ("a", "Yard", "fire")
        assert (parked.retrying, "400" in parked.message) == (True, True)
        site.restart()
        site.run(60)
        web.answer = lambda *_: 200
        site.run(15)
    shown = site.channels.get(channel)
    assert (received(web), shown.failing, shown.parked) == ([("alert.opened", "a")], False, [])


def test_a_refused_alarm_holds_up_nothing_and_is_sent_again_only_while_its_alert_is_open(site):
    def picky(_, body):
        event = json.loads(body)
        return 422 if (event["type"], event["data"]["id"]) == ("alert.opened", "a") else 200

    with Web(picky) as web:
        channel = site.add("webhook", url=web.url)
        for name in "ab":
            site.alert(name)
            site.run()
        shown = site.channels.get(channel)
        assert (shown.last_result.ok, shown.failing) == (True, True)
        site.resolve("a")
        site.run()
        assert received(web) == [("alert.opened", "b"), ("alert.resolved", "a")]
        site.restart()
        (parked,) = site.channels.get(channel).parked
        assert not parked.retrying
        web.answer = lambda *_: 200
        with pytest.raises(ConflictError, match="its alert is over"):
            site.channels.send_again(channel, parked.id, "test")
        site.alerts["a"]["state"] = "open"
        assert site.channels.send_again(channel, parked.id, "test").ok
    assert (received(web)[2:], site.channels.get(channel).parked) == ([("alert.opened", "a")], [])
    assert web.calls[-1].headers["webhook-id"] == web.calls[0].headers["webhook-id"]


def test_a_refused_end_is_not_sent_again_once_its_alert_is_open_again(site):
    with Web(lambda _, body: 400 if b"alert.resolved" in body else 200) as web:
        channel = site.add("webhook", url=web.url)
        site.resolve("a")
        site.run(3)
        (parked,) = site.channels.get(channel).parked
        site.alert("a")
        with pytest.raises(ConflictError, match="open again"):
            site.channels.send_again(channel, parked.id, "test")


def test_a_refused_fault_is_not_sent_again_after_its_recovery(site):
    with Web(lambda _, body: 400 if b"camera.fault" in body else 200) as web:
        channel = site.add("webhook", url=web.url)
        site.record("camera.fault", *camera_faults(2))
        site.record("camera.recovered", *camera_faults(1))
        site.run(3)
        web.answer = lambda *_: 200
        recovered, still_lost = site.channels.get(channel).parked
        with pytest.raises(ConflictError, match="later news"):
            site.channels.send_again(channel, recovered.id, "test")
        assert site.channels.send_again(channel, still_lost.id, "test").ok


def test_a_refusal_that_an_earlier_release_stored_is_still_shown(site):
    channel = site.add("webhook", url="http://127.0.0.1:1")
    old = {"time": "2026-03-01T10:00:00Z", "ok": False, "message": "no", "event": "a.b", "seq": 1}
    with site.journal.read() as session:
        row = session.query(ChannelRow).one().copy()
    with site.journal.write() as tx:
        row.parked = [old]
        tx.put(row)
    site.open()
    assert [(p.seq, p.id) for p in site.channels.get(channel).parked] == [(1, None)]
