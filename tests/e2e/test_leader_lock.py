"""One writer among the hubs of a PostgreSQL database."""

import contextlib
import json
import socket
import socketserver
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from plumewatch.errors import InputError, UnavailableError
from plumewatch.store.database import make_engine
from plumewatch.store.event_log import EventLog
from plumewatch.store.journal import Journal
from plumewatch.store.leader_lock import LeaderLock
from plumewatch.store.tables import DrainRow
from tests.support.network import PATIENCE_S, eventually
from tests.support.postgres import PASSWORD


@pytest.fixture
def hubs():
    """Makes a lock and its journal, and waits while another has the database."""
    stop = threading.Event()
    with contextlib.ExitStack() as stack:

        def take(url, on_standby=lambda: None):
            lock = LeaderLock(engine := make_engine(url))
            stack.callback(engine.dispose)
            stack.callback(lock.release)
            lock.take(stop.is_set, on_standby)
            return lock, Journal(engine, lock)

        yield take
        stop.set()


class Line:
    """To the server. It can be cut, or lose the answer to the next commit of an event."""

    def __init__(self, port):
        self.is_cut = self.loses_a_commit = False
        line = self

        class Link(socketserver.BaseRequestHandler):
            def handle(self):
                with (
                    contextlib.suppress(OSError),
                    socket.create_connection(("127.0.0.1", port)) as server,
                ):
                    self.is_deaf = False
                    threading.Thread(target=self.answer, args=(server,), daemon=True).start()
                    has_written = False
                    while (data := self.request.recv(65536)) and not line.is_cut:
                        has_written |= line.loses_a_commit and b"INSERT INTO events" in data
                        if has_written and b"COMMIT" in data:
                            self.is_deaf, line.loses_a_commit = True, False
                        server.sendall(data)

            def answer(self, server):
                with contextlib.suppress(OSError):
                    while (data := server.recv(65536)) and not self.is_deaf:
                        self.request.sendall(data)
                    self.request.shutdown(socket.SHUT_RDWR)

        self.server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Link)
        self.server.daemon_threads, self.server.block_on_close = True, False
        threading.Thread(target=self.server.serve_forever, daemon=True).start()
        self.ports = f":{port}/", f":{self.server.server_address[1]}/"


@pytest.fixture
def line(postgres):
    line = Line(postgres.port)
    yield line
    line.server.shutdown()
    line.server.server_close()


def record(journal, name, *, urgent=True):
    with journal.write(urgent=urgent) as tx:
        tx.record("alert.opened", name, {"state": "open"})
        tx.put(DrainRow(id=name))


def stored(url):
    with psycopg.connect(url) as connection:
        return [
            name for (name,) in connection.execute("SELECT subject_id FROM events ORDER BY seq")
        ]


def mend(journal):
    eventually(lambda: journal.retry() or not journal.problem)


def test_the_last_holder_gets_a_restarted_database_back_before_the_standby(postgres, hubs):
    url = postgres.new_database()
    lock, journal = hubs(url)
    is_waiting = threading.Event()
    standby = ThreadPoolExecutor().submit(hubs, url, is_waiting.set)
    assert is_waiting.wait(PATIENCE_S)
    record(journal, "before")
    postgres.stop()
    try:
        record(journal, "meanwhile")
        with pytest.raises(UnavailableError, match="nothing was changed"):
            record(journal, "refused", urgent=False)
        assert [event.subject_id for event in journal.standing_events()[0]] == ["before"]
        # Longer than the standby's grace, which must not run while the database is away.
        time.sleep(6)
    finally:
        postgres.start()
    mend(journal)
    record(journal, "after")
    assert stored(url) == ["before", "meanwhile", "after"]
    assert not standby.done()
    lock.release()
    assert standby.result(PATIENCE_S)[0].term == lock.term + 1


def test_a_hub_that_was_cut_off_cannot_write_and_learns_that_another_leads(postgres, hubs, line):
    url = postgres.new_database()
    lock, journal = hubs(url.replace(*line.ports))
    line.is_cut = True
    record(journal, "cut off")
    _, successor = hubs(url)
    record(successor, "successor")
    line.is_cut = False
    assert lock.leadership_lost.wait(PATIENCE_S)
    journal.retry()
    record(journal, "late")
    assert "taken over" in journal.problem
    assert stored(url) == ["successor"]


def test_a_hub_that_wakes_replaced_tells_its_subscribers_nothing(postgres, hubs):
    url = postgres.new_database()
    lock, journal = hubs(url)
    event_log = EventLog(journal)
    place, _ = event_log.open(since=0)
    # This stops its heartbeat, as a freeze does.
    with lock._using:
        hubs(url)
    record(journal, "on waking")
    assert event_log.read(place) == []
    assert lock.leadership_lost.wait(PATIENCE_S)


@pytest.mark.parametrize("urgent", [True, False])
def test_a_commit_whose_answer_is_lost_holds_and_is_stored_once(postgres, hubs, line, urgent):
    url = postgres.new_database()
    _, journal = hubs(url.replace(*line.ports))
    line.loses_a_commit = True
    record(journal, "doubtful", urgent=urgent)
    # A change that could have been refused is confirmed only once it is known to be stored.
    assert (journal.last_seq, stored(url)) == (0 if urgent else 1, ["doubtful"])
    record(journal, "next")
    mend(journal)
    assert stored(url) == ["doubtful", "next"]
    assert [event.seq for event in journal.standing_events()[0]] == [1, 2]


def test_a_long_outage_alarms_a_late_subscriber_and_is_stored_in_parts(postgres, hubs, line):
    url = postgres.new_database()
    _, journal = hubs(url.replace(*line.ports))
    record(journal, "old")
    event_log, names = EventLog(journal), [str(number) for number in range(2500)]
    line.is_cut = True
    for name in names:
        record(journal, name)
    place, _ = event_log.open(since=0)
    assert {json.loads(text)["stored"] for text in event_log.read(place)} == {False}
    assert event_log.read(place) == []
    line.is_cut, line.loses_a_commit = False, True
    mend(journal)
    assert stored(url) == ["old", *names]
    seqs = [
        json.loads(text)["seq"] for page in iter(lambda: event_log.read(place), []) for text in page
    ]
    assert seqs == list(range(1, 2502))


def test_a_frozen_server_holds_up_an_alarm_for_seconds_only(postgres, hubs):
    url = postgres.new_database()
    _, journal = hubs(url)
    processes = postgres.processes()
    try:
        for process in processes:
            process.suspend()
        ThreadPoolExecutor().submit(record, journal, "frozen").result(15)
        assert journal.is_behind
        eventually(lambda: journal.problem)
    finally:
        for process in processes:
            process.resume()
    mend(journal)
    assert stored(url) == ["frozen"]


@pytest.mark.parametrize(
    ("password", "words"), [("wrong-secret", "authentication failed"), ("sec@ret", "%40")]
)
def test_a_wrong_password_is_an_error_that_does_not_quote_it(postgres, hubs, password, words):
    with pytest.raises(InputError, match=words) as caught:
        hubs(postgres.url().replace(PASSWORD, password))
    assert "ret" not in str(caught.value)
