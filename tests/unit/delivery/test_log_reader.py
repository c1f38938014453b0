"""A stored log that fails, hangs, is slow, or holds something that is no event."""

import json
import threading
import time
from types import SimpleNamespace

import pytest

from plumewatch.delivery.log_reader import LogReader
from plumewatch.errors import UnavailableError
from plumewatch.store.event_log import Cursor
from plumewatch.store.journal import Journal
from tests.support.network import eventually
from tests.support.web import Web
from tests.unit.delivery.site import camera_faults, received

PROMISE_S = 5


@pytest.mark.parametrize("error", [ValueError, UnavailableError, None], ids=["odd", "away", "hung"])
def test_a_log_that_cannot_be_read_never_looks_well_nor_stops_new_alarms(site, monkeypatch, error):
    mended, events_after = threading.Event(), Journal.events_after

    def damaged(*arguments):
        if error and not mended.is_set():
            raise error("damaged")
        mended.wait(60)
        return events_after(*arguments)

    monkeypatch.setattr(Journal, "events_after", damaged)
    with Web() as web:
        channel = site.add("webhook", url=web.url)
        site.alert("old")
        site.restart()
        site.alert("new")
        site.channels.start()
        eventually(lambda: received(web) == [("alert.opened", "new")], PROMISE_S)
        assert site.channels.test(channel).ok
        assert "log cannot be read" in site.channels.get(channel).cause
        mended.set()
        eventually(lambda: not site.channels.get(channel).failing and len(web.calls) > 2)
        eventually(lambda: not site.channels.get(channel).pending)
    assert received(web)[2:] == [("alert.opened", "old")]


def test_a_new_alarm_does_not_wait_for_a_long_backlog_on_a_slow_disk(site, monkeypatch):
    delay_s, events_after = 0.6, Journal.events_after

    def slowly(journal, seq, _):
        time.sleep(delay_s)
        return events_after(journal, seq, 1)

    site.record("camera.fault", *camera_faults(20))
    site.restart()
    reader = LogReader(site.event_log, 0)
    site.alert("new")
    monkeypatch.setattr(Journal, "events_after", slowly)
    *old, alarm = reader.read()
    assert (len(old) <= 2, alarm.subject, alarm.seq) == (True, "new", None)
    monkeypatch.undo()
    assert [event.seq for event in (*old, *reader.read())] == list(range(1, 22))


def test_an_entry_that_is_no_event_costs_none_of_its_neighbours():
    texts = [json.dumps({"type": "a.b", "time": "", "data": data}) for data in (None, {"id": "a"})]
    event_log = SimpleNamespace(
        cursor_at=lambda seq: Cursor(seq, 0), read_recent=lambda _: ["{", *texts]
    )
    reader = LogReader(event_log, 0)
    assert ([event.subject for event in reader.read()], reader.unreadable) == (["a"], 2)
