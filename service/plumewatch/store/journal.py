"""The one writer. A change and its events are one transaction, sent out once it is stored.

Commits are made on a thread of their own, each for all that is waiting, so that a slow disk
holds up nobody for long: events that are not stored within `PATIENCE_S` go out without that.
"""

import math
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

from sqlalchemy import Engine, delete, select
from sqlalchemy.orm import InstrumentedAttribute, Session

from plumewatch.clock import Clock
from plumewatch.errors import UnavailableError
from plumewatch.store.commits import Committer, Rows
from plumewatch.store.disk_queue import DiskQueue
from plumewatch.store.leader_lock import LeaderLock
from plumewatch.store.reading import PRUNED_MARK, DatabaseReader
from plumewatch.store.standing import StandingEvents
from plumewatch.store.tables import AuditRow, EventRow, MarkRow, Table
from plumewatch.store.unstored import Unstored

PATIENCE_S = 0.9
"""The longest that an event waits for the disk. It leaves a little of the promised second."""
# A change that can be refused keeps alarms out for this long at most, while it is being stored.
_DECIDING_S = 0.6
# A commit or a change that takes this long is taken to hang.
_HUNG_S = 5.0
_LONGEST_CONFIRMATION_S = 30.0


class Subscriber(Protocol):
    """Whoever the journal gives its events to."""

    def add_stored(self, events: list[EventRow], still_unstored: int) -> None:
        """Take stored events. `still_unstored` counts those that went out and still are not."""

    def add_unstored(self, events: list[EventRow]) -> None: ...


class Transaction:
    """Rows to write, events to log, and what to do in memory once the change holds."""

    def __init__(self, clock: Clock) -> None:
        self.now, self.monotonic_s = clock.now(), clock.monotonic()
        self.rows: Rows = {}
        self.events: list[EventRow] = []
        self.on_commit: list[Callable[[], object]] = []
        self.on_sent: list[Callable[[], object]] = []
        """What to do once an urgent change's events have gone out, stored or not."""

    def put(self, row: Table) -> None:
        values = row.values()
        self.rows[type(row), values["id"]] = values

    def remove(self, row: Table) -> None:
        self.rows[type(row), vars(row)["id"]] = None

    def record(self, kind: str, subject_id: str, data: dict[str, Any]) -> None:
        self.events.append(EventRow(type=kind, time=self.now, subject_id=subject_id, data=data))

    def audit(self, by: str, action: str, subject_id: str, detail: str = "") -> None:
        row = AuditRow(id=uuid.uuid4().hex, time=self.now, by=by, action=action)
        row.subject_id, row.detail = subject_id, detail
        self.put(row)


Batch = Callable[[], AbstractContextManager[Transaction]]
"""Begins one more transaction of a batch."""


@dataclass
class _Proposal:
    """A change that is not in force yet, and is refused if its commit fails."""

    tx: Transaction
    is_answered: bool = False
    is_refused: bool = False


class Journal:
    """Applies and stores every change, and gives its `subscriber` the events in order."""

    def __init__(
        self, engine: Engine, lock: LeaderLock | None = None, clock: Clock | None = None
    ) -> None:
        """Open the journal. With a `lock`, it writes only through that, and while it has it."""
        self._leader_lock = lock
        self.clock = clock or Clock()
        """The time of all that is recorded. Waits for the disk are in real time all the same."""
        self.reader = DatabaseReader(engine, lambda: lock.lost if lock else None)
        self._committer = Committer(engine, lock, self.reader.note_damage)
        self._disk, self._unstored = DiskQueue("commits"), Unstored()
        self._changing = threading.Lock()
        """The lock that is held while a transaction is made and applied to memory."""
        self._next_in_line, self._proposing = threading.Lock(), threading.Lock()
        self._progress = threading.Condition()
        """Guards all that waits for a commit, and is notified as that changes."""
        self._proposal: _Proposal | None = None
        self._wanted_by: list[float] = []
        """For each thread that waits for `_changing`, the time by which it needs it."""
        self._is_commit_due = self._is_catching_up = False
        self._applied_count = self._stored_count = 0
        """How many transactions have been put in force, and how many of those are stored."""
        self.subscriber: Subscriber | None = None
        self.before_commit: Callable[[], object] = lambda: None
        """Runs ahead of each commit that has events, to finish the files that they refer to."""
        self.pruned_seq, self.last_seq = self.reader.log_bounds()
        """The seq up to which events may have been deleted, and the newest stored one."""
        self._standing = StandingEvents(self.reader.standing_events(self.last_seq), self.last_seq)

    @property
    def problem(self) -> str | None:
        """Why nothing can be written, until something has been again."""
        cause = (
            self._committer.failure
            or (self._leader_lock and self._leader_lock.lost)
            or (self._disk.busy_s > _HUNG_S and "it does not answer")
            or (self._is_catching_up and "it is catching up")
        )
        return f"the database cannot be written: {cause}" if cause else None

    @property
    def is_behind(self) -> bool:
        """Whether a crash now would lose something that has been told."""
        return bool(self.problem or self._unstored.sent_count)

    @property
    def unstored_events(self) -> list[EventRow]:
        with self._progress:
            return list(self._unstored.events)

    def read(self) -> AbstractContextManager[Session]:
        """A consistent view that holds up no writer."""
        return self.reader.session()

    @contextmanager
    def write(self, *, urgent: bool = False) -> Iterator[Transaction]:
        """Make one change. If it cannot be stored, it is refused and has no effect.

        An `urgent` one holds even then: its events go out unstored, and `retry` stores it later.
        The block keeps all other changes waiting, so it must not touch the disk.
        """
        if urgent:
            with self.batch(time.monotonic()) as begin, begin() as tx:
                yield tx
            return
        with _holding(self._proposing, _LONGEST_CONFIRMATION_S):
            self._refuse_while_failing()
            if self._disk.busy_s > _HUNG_S or not self._disk.flush(_HUNG_S):
                raise UnavailableError("nothing was changed: the database does not answer")
            with self._exclusive():
                yield (tx := Transaction(self.clock))
                self._propose(tx)
                count = self._applied_count
        if tx.rows or tx.events:
            self._confirm(count)

    @contextmanager
    def batch(self, since: float) -> Iterator[Batch]:
        """Make several urgent changes, which share a commit.

        Their events go out by `PATIENCE_S` after the monotonic time `since`, stored or not.
        """
        on_sent: list[Callable[[], object]] = []

        @contextmanager
        def begin() -> Iterator[Transaction]:
            yield (tx := Transaction(self.clock))
            self._apply(tx)
            on_sent.extend(tx.on_sent)

        with self._exclusive(by=since + _DECIDING_S):
            yield begin
            count = self._applied_count
        with self._progress:
            # A failing disk can be slow to fail, and an alarm should wait for that only once.
            if self._stored_count < count and not self.problem:
                self._commit_soon()
            left_s = since + PATIENCE_S - time.monotonic() if self._disk.busy_s < PATIENCE_S else 0
            is_settled = self._progress.wait_for(partial(self._is_settled, count), left_s)
            if not is_settled or self.problem:
                self._send_unstored()
        for action in on_sent:
            action()

    def retry(self, timeout_s: float = _HUNG_S) -> None:
        """Try to store what is waiting, and wait so long for the outcome."""
        with self._progress:
            if self._unstored or (self._leader_lock and self._committer.failure):
                self._commit_soon()
        deadline = time.monotonic() + timeout_s - self._disk.busy_s
        # After a long outage, the commit of each part queues that of the next.
        while self._disk and time.monotonic() < deadline:
            self._disk.flush(deadline - time.monotonic())

    def events_after(self, seq: int, limit: int) -> list[EventRow]:
        with self.read() as session:
            later = select(EventRow).where(EventRow.seq > seq).order_by(EventRow.seq)
            return list(session.scalars(later.limit(limit)))

    def standing_events(self) -> tuple[list[EventRow], int]:
        """The events that tell of each alert and fault that stands, and the last seq."""
        with self._progress:
            return self._standing.all(), self._standing.last_seq

    def delete_old(self, keys: Mapping[InstrumentedAttribute[Any], Sequence[Any]]) -> None:
        """Delete the rows that have these values in these columns, in one transaction.

        Give it a thousand or so at a time, since other commits wait for it.
        """

        def run() -> None:
            with self._committer.session() as session, session.begin():
                for column, values in keys.items():
                    session.execute(delete(column.class_).where(column.in_(values)))
                self.pruned_seq = max([self.pruned_seq, *keys.get(EventRow.seq, ())])
                session.merge(MarkRow(id=PRUNED_MARK, value=self.pruned_seq))

        self._disk.submit(run).result()

    def _refuse_while_failing(self) -> None:
        """Raise if what waits cannot be stored. A change's own commit might fail too late."""
        if self._unstored and self.problem:
            self.retry()
            if self._unstored and (problem := self.problem):
                raise UnavailableError(f"nothing was changed: {problem}")

    @contextmanager
    def _exclusive(self, by: float = math.inf) -> Iterator[None]:
        """Hold `_changing`. Whoever has just had it cannot take it again ahead of one who waits.

        A change that holds it only to await its commit lets go by the monotonic time `by`.
        """
        with self._progress:
            self._wanted_by.append(by)
            self._progress.notify_all()
        try:
            with _holding(self._next_in_line, _HUNG_S):
                if not self._changing.acquire(timeout=_HUNG_S):
                    raise UnavailableError("nothing was changed: an earlier change is stuck")
        finally:
            with self._progress:
                self._wanted_by.remove(by)
        try:
            yield
        finally:
            self._changing.release()

    def _apply(self, tx: Transaction) -> None:
        """Put a change in force. One action that fails keeps none of the others from being done."""
        errors = []
        # First, so that a client that answers an event with a request finds it in force.
        for action in tx.on_commit:
            try:
                action()
            except Exception as error:
                errors.append(error)
        with self._progress:
            self._unstored.add(tx.rows, tx.events)
            self._applied_count += bool(tx.rows or tx.events)
            self._proposal = None
            self._progress.notify_all()
        if errors:
            raise errors[0]

    def _propose(self, tx: Transaction) -> None:
        """Apply a change once it is stored; or sooner, if alarms would wait too long for that."""
        if tx.rows or tx.events:
            with self._progress:
                proposal = self._proposal = _Proposal(tx)
                self._commit_soon()
                until = time.monotonic() + _DECIDING_S
                while not proposal.is_answered:
                    if (left_s := min([until, *self._wanted_by]) - time.monotonic()) <= 0:
                        break
                    self._progress.wait(left_s)
                if proposal.is_refused:
                    self._proposal = None
                    raise UnavailableError(f"nothing was changed: {self.problem}")
        self._apply(tx)

    def _confirm(self, count: int) -> None:
        """Wait until a change that is in force has been stored too."""
        deadline = time.monotonic() + _LONGEST_CONFIRMATION_S
        with self._progress:
            while not self._progress.wait_for(lambda: self._stored_count >= count, PATIENCE_S):
                if time.monotonic() > deadline:
                    raise UnavailableError(f"the change is in force, but {self.problem}")
                self._send_unstored()
                self._commit_soon()

    def _is_settled(self, count: int) -> bool:
        return self._stored_count >= count or bool(self.problem)

    def _commit_soon(self) -> None:
        if not self._is_commit_due:
            self._is_commit_due = True
            self._disk.submit(self._commit)

    def _commit(self) -> None:
        """Store all that waits, or after a long outage the next part of it."""
        if self._unstored.events:
            self.before_commit()
        with self._progress:
            self._is_commit_due, count = False, self._applied_count
            proposal = self._proposal if self._proposal and not self._proposal.is_answered else None
            rows, events, is_all = self._unstored.next_part()
            if proposal and is_all:
                rows, events = rows | proposal.tx.rows, events + proposal.tx.events
                count += 1
        stored = self._committer.commit(rows, events)
        with self._progress:
            self._is_catching_up = not is_all and self._unstored.sent_count > len(events)
            if proposal and (is_all or stored is None):
                proposal.is_answered = True
                proposal.is_refused = stored is None and not (is_all and self._committer.in_doubt)
            self._progress.notify_all()
            if stored is None:
                return
            if is_all:
                self._progress.wait_for(lambda: self._applied_count >= count)
                self._stored_count = count
            else:
                self._commit_soon()
            self._unstored.remove(rows, events)
            self._standing.follow(stored, (key for (_, key), values in rows.items() if not values))
            if stored:
                if self.subscriber:
                    self.subscriber.add_stored(stored, self._unstored.sent_count)
                self.last_seq = stored[-1].seq
            self._progress.notify_all()

    def _send_unstored(self) -> None:
        events = self._unstored.take_unsent()
        # Once another hub leads, these would never be stored, nor their faults recover.
        if self.subscriber and events and not (self._leader_lock and self._leader_lock.is_outdated):
            self.subscriber.add_unstored(events)


@contextmanager
def _holding(lock: threading.Lock, timeout_s: float) -> Iterator[None]:
    if not lock.acquire(timeout=timeout_s):
        raise UnavailableError("nothing was changed: an earlier change is stuck")
    try:
        yield
    finally:
        lock.release()
