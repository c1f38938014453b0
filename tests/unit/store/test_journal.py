"""The journal on a disk that is slow, hangs or fails."""

import contextlib
import json
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from sqlalchemy import event, select

from plumewatch.errors import UnavailableError
from plumewatch.store import journal as journal_module
from plumewatch.store.database import open_database
from plumewatch.store.event_log import EventLog
from plumewatch.store.journal import Journal
from plumewatch.store.tables import MarkRow
from tests.support.network import PATIENCE_S, eventually


class Log:
    """A journal whose commits call `disk` first, and a subscriber."""

    def __init__(self, path):
        self.engine, self.disk = open_database(f"sqlite:///{path}/hub.db"), lambda: None
        event.listen(self.engine, "commit", lambda _: self.disk())
        self.journal = Journal(self.engine)
        self.event_log = EventLog(self.journal)
        self._place, self.seen, self.in_force = self.event_log.cursor_at(0), [], []

    def write(self, name, *, urgent=True):
        with self.journal.write(urgent=urgent) as tx:
            tx.record("alert.opened", name, {"id": name})
            tx.put(MarkRow(id="count", value=len(self.in_force) + 1))
            tx.on_commit.append(partial(self.in_force.append, name))

    def read(self):
        """Each event's name, and whether it came stored."""
        while texts := self.event_log.read(self._place):
            self.seen += map(json.loads, texts)
        return [(e["data"]["id"], "seq" in e) for e in self.seen]

    @contextlib.contextmanager
    def hung(self):
        self.disk = (released := threading.Event()).wait
        try:
            yield
        finally:
            released.set()


@pytest.fixture
def patient_journal():
    """These tests are about the real deadline, so it stays as it is."""


@pytest.fixture
def log(tmp_path):
    log = Log(tmp_path)
    yield log
    log.engine.dispose()


def test_an_alarm_is_stored_first_if_the_disk_allows(log, monkeypatch):
    monkeypatch.setattr(journal_module, "PATIENCE_S", PATIENCE_S)
    log.disk = partial(time.sleep, 0.2)
    log.write("fire")
    assert log.read() == [("fire", True)]


def test_on_a_hung_disk_alarms_go_out_and_are_stored_in_order_afterwards(log):
    with log.hung():
        for name in "abc":
            log.write(name)
        assert log.read() == [(name, False) for name in "abc"]
        assert log.journal.is_behind
    log.journal.retry()
    assert log.read()[3:] == [(name, True) for name in "abc"]
    assert not log.journal.is_behind


def test_a_burst_on_a_hung_disk_hides_no_alarm_and_one_retry_stores_it_all(log):
    with log.hung():
        with log.journal.write(urgent=True) as tx:
            for number in range(2500):
                tx.record("camera.fault" if number else "alert.opened", "s", {"id": number})
        assert log.read()[0] == (0, False)
    log.journal.retry(PATIENCE_S)
    assert log.journal.last_seq == 2500


def test_a_change_lets_go_for_an_alarm_that_has_already_waited(log, monkeypatch):
    monkeypatch.setattr(journal_module, "_DECIDING_S", 600)
    with log.hung():
        ThreadPoolExecutor().submit(log.write, "change", urgent=False)
        eventually(lambda: log.journal._disk.busy_s)
        with log.journal.batch(since=time.monotonic() - 600) as begin, begin() as tx:
            tx.record("alert.opened", "fire", {"id": "fire"})
        assert ("fire", False) in log.read()


def test_a_change_that_hangs_keeps_no_alarm_waiting_and_is_confirmed_only_once_stored(log):
    with log.hung():
        change = ThreadPoolExecutor().submit(log.write, "change", urgent=False)
        eventually(lambda: log.journal._disk.busy_s)
        log.write("fire")
        assert log.read() == [("change", False), ("fire", False)]
        assert not change.done()
    change.result(PATIENCE_S)
    assert ("change", True) in log.read()


def test_a_change_is_refused_while_a_database_that_is_slow_to_fail_is_known_to_fail(log):
    def fail_slowly():
        time.sleep(journal_module._DECIDING_S + 0.1)
        raise TimeoutError

    log.disk = fail_slowly
    log.write("fire")
    log.journal.retry()
    with pytest.raises(UnavailableError, match="nothing was changed"):
        log.write("refused", urgent=False)
    log.disk = lambda: None
    log.write("change", urgent=False)
    assert log.in_force == ["fire", "change"]
    assert log.read() == [("fire", True), ("change", True)]


def test_a_locked_database_fails_while_a_change_can_still_be_refused(log):
    with log.engine.connect() as connection:
        busy_timeout_ms = connection.exec_driver_sql("PRAGMA busy_timeout").scalar()
    assert 0 < busy_timeout_ms < 1000 * journal_module._DECIDING_S


def test_a_subscriber_who_cannot_read_old_events_gets_new_alarms(log):
    log.write("old")
    journal = Journal(log.engine)
    event_log = EventLog(journal)
    place, released = event_log.cursor_at(0), threading.Event()
    events_after = journal.events_after
    journal.events_after = lambda *given: released.wait() and events_after(*given)
    with journal.write() as tx:
        tx.record("alert.opened", "new", {"id": "new"})
    (early,) = map(json.loads, event_log.read(place))
    assert (early["data"]["id"], early["stored"]) == ("new", False)
    released.set()
    late = [json.loads(text) for text in eventually(lambda: event_log.read(place))]
    assert [(e["seq"], e["data"]["id"]) for e in late] == [(1, "old"), (2, "new")]
    assert late[1]["time"] == early["time"]


@pytest.mark.parametrize("seed", range(3))
def test_whatever_the_disk_does_all_in_force_is_stored_once_in_order(log, monkeypatch, seed):
    monkeypatch.setattr(journal_module, "PATIENCE_S", 0.02)
    monkeypatch.setattr(journal_module, "_DECIDING_S", 0.01)
    chance, refused = random.Random(seed), []

    def flaky():
        time.sleep(chance.choice((0, 0, 0, 0.005, 0.03)))
        if chance.random() < 0.3:
            raise TimeoutError

    def write(number):
        try:
            log.write(str(number), urgent=number % 3 > 0)
        except UnavailableError:
            refused.append(str(number))

    log.disk = flaky
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(90)))
    eventually(lambda: log.journal.retry() or not log.journal.unstored_events)
    assert [name for name, is_stored in log.read() if is_stored] == log.in_force
    assert sorted(log.in_force + refused) == sorted(map(str, range(90)))
    assert all(int(name) % 3 == 0 for name in refused)
    with log.journal.read() as session:
        assert session.scalar(select(MarkRow.value).filter_by(id="count")) == len(log.in_force)
