"""Receivers that drip, hang and refuse, and a log that cannot be read."""

import base64
import json
import threading
import time
from functools import partial
from types import SimpleNamespace

import pytest

from plumewatch.delivery import dispatcher as dispatcher
from plumewatch.delivery.events import Sender
from plumewatch.delivery.reading import Reader
from plumewatch.delivery.senders.apprise import AppriseSender
from plumewatch.errors import ConflictError
from plumewatch.hub import channels
from plumewatch.store.event_log import EventLog
from tests.support.network import eventually
from tests.support.web import Web, begin, drip, dripping

HEADER_LINES, PROCESSING = (
    (b"HTTP/1.1 200 OK\r\n", b"X: y\r\n"),
    (b"", b"HTTP/1.1 102 Wait\r\n\r\n"),
)
PROMISE_S = 5


def told(receiver):
    return [(event["type"], event["data"].get("id")) for event in receiver.events()]


def faults(count):
    return [{"camera_id": f"c{n}", "camera_name": "A", "message": "lost"} for n in range(count)]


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
def test_a_receiver_that_drips_is_hung_up_on_and_is_a_fault(site, monkeypatch, kind, urls, reply):
    for sender in (Sender, AppriseSender):
        monkeypatch.setattr(sender, "limit_s", 0.4)
    monkeypatch.setattr(channels, "_FAULT_AFTER_S", 0)
    with dripping(*reply) as (address, hung_up):
        site.add(kind, **{name: url.format(address) for name, url in urls.items()})
        site.alert("a")
        assert "did not answer in time" in eventually(site.channel_faults, PROMISE_S)[0]
        assert hung_up.wait(PROMISE_S)


@pytest.mark.parametrize("kind", ["webhook", "apprise"])
def test_a_new_alarm_waits_for_no_attempt_that_hangs_nor_for_a_backlog(site, kind):
    under_way = threading.Event()

    def answer(request, body):
        if b"Yard" not in body:
            under_way.set()
            drip(request, *HEADER_LINES)
        return 200

    with Web(answer) as web:
        site.add(kind, url=web.url if kind == "webhook" else web.url.replace("http", "json"))
        site.record("camera.fault", *faults(1500))
        assert under_way.wait(PROMISE_S)
        site.alert("a")
        eventually(web.events, PROMISE_S)


def test_a_siren_that_comes_back_is_not_waited_for_on_its_old_connection(site):
    under_way = threading.Event()

    def answer(request, _):
        if not under_way.is_set():
            under_way.set()
            drip(request, *PROCESSING)
        return 200

    with Web(answer) as relay:
        site.add("relay", on_url=f"{relay.url}/on", off_url=f"{relay.url}/off")
        assert under_way.wait(PROMISE_S)
        site.alert("a")
        eventually(lambda: any(call.path == "/on" for call in relay.calls), PROMISE_S)


def test_an_escalation_does_not_cut_off_its_own_opening(site, monkeypatch):
    monkeypatch.setattr(dispatcher, "_GRACE_S", 0)
    begun = []

    def slowly(_, body):
        begun.append(json.loads(body)["type"])
        time.sleep(0.7)
        return 200

    with Web(slowly) as web:
        site.add("webhook", url=web.url)
        site.alert("a")
        eventually(lambda: begun)
        site.alert("a", "alert.escalated")
        eventually(lambda: "alert.escalated" in begun)
    assert begun == ["alert.opened", "alert.escalated"]


def test_alarms_at_one_time_do_not_queue_for_a_slow_receiver(site):
    together = threading.Barrier(5)
    with Web(lambda *_: together.wait(PROMISE_S) * 0 + 200) as web:
        site.add("webhook", url=web.url)
        for name in "abcde":
            site.alert(name)
        eventually(lambda: len(web.events()) == 5, PROMISE_S)


def test_a_refused_alarm_is_tried_again_even_after_a_restart(site):
    with Web(lambda *_: 400) as web:
        channel = site.add("webhook", url=web.url)
        site.alert("a")
        (parked,) = eventually(lambda: [p for p in site.channels.get(channel).parked if p.retrying])
        assert (parked.alert_id, parked.camera_name, parked.label) == ("a", "Yard", "fire")
        assert "400" in parked.message
        site.channels.stop()
        site.start()
        eventually(lambda: len(web.calls) >= 2)
        web.answer = lambda *_: 200
        eventually(lambda: not site.channels.get(channel).parked)
        assert (told(web), site.channels.get(channel).failing) == ([("alert.opened", "a")], False)


def test_it_holds_up_nothing_stays_a_failure_and_is_sent_again_only_if_it_stands(site):
    def picky(_, body):
        event = json.loads(body)
        return 422 if (event["type"], event["data"]["id"]) == ("alert.opened", "a") else 200

    with Web(picky) as web:
        channel = site.add("webhook", url=web.url)
        site.alert("a")
        eventually(lambda: web.calls)
        site.alert("b")
        eventually(lambda: site.channels.get(channel).last_result.ok if web.events() else None)
        assert site.channels.get(channel).failing
        site.resolve("a")
        eventually(lambda: not site.channels.get(channel).pending and len(web.events()) == 2)
        assert told(web) == [("alert.opened", "b"), ("alert.resolved", "a")]
        site.channels.stop()
        site.start()
        (parked,) = site.channels.get(channel).parked
        assert not parked.retrying
        web.answer = lambda *_: 200
        with pytest.raises(ConflictError, match="its alert is over"):
            site.channels.send_again(channel, parked.id, "test")
        site.alerts["a"]["state"] = "open"
        assert site.channels.send_again(channel, parked.id, "test").ok
        assert (told(web)[2:], site.channels.get(channel).parked) == ([("alert.opened", "a")], [])
        assert web.calls[-1].headers["webhook-id"] == web.calls[0].headers["webhook-id"]


def test_a_refused_fault_is_not_sent_again_after_its_recovery(site, monkeypatch):
    monkeypatch.setattr("plumewatch.delivery.pending._MOST_REFUSALS", 1)
    with Web(lambda _, body: 400 if b"camera.fault" in body else 200) as web:
        channel = site.add("webhook", url=web.url)
        site.record("camera.fault", *faults(2))
        site.record("camera.recovered", *faults(1))
        eventually(lambda: len(web.calls) == 3 and not site.channels.get(channel).pending)
        web.answer = lambda *_: 200
        recovered, standing = site.channels.get(channel).parked
        with pytest.raises(ConflictError, match="later news"):
            site.channels.send_again(channel, recovered.id, "test")
        assert site.channels.send_again(channel, standing.id, "test").ok


def test_a_refusal_that_an_earlier_release_stored_is_still_shown(site):
    channel = site.add("webhook", url="http://127.0.0.1:1")
    site.channels.stop()
    old = {"time": "2026-03-01T10:00:00Z", "ok": False, "message": "no", "event": "a.b", "seq": 1}
    with site.journal.write() as tx:
        row = site.channels._rows[channel].copy()
        row.parked = [old]
        tx.put(row)
    site.start()
    assert [(p.seq, p.id) for p in site.channels.get(channel).parked] == [(1, None)]


@pytest.mark.parametrize("damage", ["raises", "gives nothing", "hangs"])
def test_a_log_that_cannot_be_read_never_looks_well_nor_stops_new_alarms(site, monkeypatch, damage):
    mended, read_old = threading.Event(), EventLog.read_old

    def damaged(event_log, place):
        if damage == "hangs":
            mended.wait()
        if mended.is_set():
            return read_old(event_log, place)
        if damage == "raises":
            raise ValueError
        return []

    with Web() as web:
        channel = site.add("webhook", url=web.url)
        site.channels.stop()
        site.alert("old")
        monkeypatch.setattr(EventLog, "read_old", damaged)
        site.start()
        site.alert("new")
        eventually(lambda: told(web) == [("alert.opened", "new")], PROMISE_S)
        assert site.channels.test(channel).ok
        assert "log cannot be read" in site.channels.get(channel).cause
        mended.set()
        eventually(lambda: not site.channels.get(channel).failing and len(web.calls) > 2)
        eventually(lambda: not site.channels.get(channel).pending)
        assert told(web)[2:] == [("alert.opened", "old")]


def test_an_entry_that_is_no_event_costs_none_of_its_neighbours():
    texts = [
        json.dumps({"type": "alert.opened", "time": "", "data": d}) for d in (None, {"id": "a"})
    ]
    pages = iter([["{", *texts], []])
    reader = Reader(SimpleNamespace(after=lambda _: partial(next, pages)), 0)
    assert ([event.thread for event in reader.news(0)], reader.unreadable) == (["a"], 2)


def test_a_webhooks_login_is_sent_unasked(site):
    right = f"Basic {base64.b64encode(b'me:hush').decode()}"
    with Web(lambda request, _: 200 if request.headers["authorization"] == right else 403) as web:
        channel = site.add("webhook", url=web.url, username="me", password="hush")
        assert (site.channels.test(channel).ok, len(web.calls)) == (True, 1)


def test_a_receiver_that_asks_for_digest_gets_only_that_from_then_on(site):
    def answer(request, _):
        if request.headers["authorization"].startswith('Digest username="me"'):
            return 200
        return begin(request, 401, www_authenticate='Digest realm="r", nonce="n"')

    with Web(answer) as web:
        channel = site.add("webhook", url=web.url, username="me", password="hush")
        assert [site.channels.test(channel).ok for _ in range(2)] == [True, True]
    schemes = [call.headers["authorization"].split()[0] for call in web.calls]
    assert sorted(schemes) == ["Basic", "Digest", "Digest"]
