"""The one writer. A change and its events are one transaction, told once it is stored."""

import logging
import threading
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import islice
from typing import Any, Protocol

from sqlalchemy import Engine, delete, func, insert, select, update
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import InstrumentedAttribute, Session

from plumewatch.errors import UnavailableError
from plumewatch.store.database import cause_of
from plumewatch.store.hold import Hold
from plumewatch.store.standing import StandingEvents
from plumewatch.store.tables import (
    AlertRow,
    AuditRow,
    CameraRow,
    ChannelRow,
    DrainRow,
    EventRow,
    FaultRow,
    LookAlikeRow,
    MarkRow,
    SceneRow,
    SessionRow,
    TokenRow,
    utc_now,
)

log = logging.getLogger(__name__)

_PRUNED = "pruned_seq"
_STORED_AT_ONCE = 1000
# Days of an outage. Beyond it the oldest events go; the alerts themselves are still kept.
_MAX_UNSTORED_EVENTS = 100_000

Row = (
    AlertRow
    | AuditRow
    | CameraRow
    | ChannelRow
    | DrainRow
    | FaultRow
    | LookAlikeRow
    | MarkRow
    | SceneRow
    | SessionRow
    | TokenRow
)
_Rows = dict[tuple[type[Row], str], dict[str, Any] | None]
"""The values to store by table and id, or None to delete."""


class Audience(Protocol):
    def add_stored(self, events: list[EventRow]) -> None: ...
    def add_unstored(self, events: list[EventRow]) -> None: ...


class Transaction:
    """Rows to write, events to log, and what to do in memory once the change holds."""

    def __init__(self) -> None:
        self.now = utc_now()
        self.rows: _Rows = {}
        self.events: list[EventRow] = []
        self.afterwards: list[Callable[[], object]] = []
        self.may_be_stored = False
        """The connection broke during its commit, so it can no longer be refused."""

    def put(self, row: Row) -> None:
        self.rows[type(row), row.id] = row.values()

    def remove(self, row: Row) -> None:
        self.rows[type(row), row.id] = None

    def record(self, kind: str, subject_id: str, data: dict[str, Any]) -> None:
        self.events.append(EventRow(type=kind, time=self.now, subject_id=subject_id, data=data))

    def audit(self, by: str, action: str, subject_id: str, detail: str = "") -> None:
        row = AuditRow(id=uuid.uuid4().hex, time=self.now, by=by, action=action)
        row.subject_id, row.detail = subject_id, detail
        self.put(row)


class Journal:
    """Tells its `audience` of events in the order of their `seq`."""

    def __init__(self, engine: Engine, hold: Hold | None = None) -> None:
        """With a `hold`, it writes through that, and so only while it has it."""
        self._engine, self._hold = engine, hold
        self._doubtful: list[EventRow] = []
        """Numbered copies of the first unstored events, whose commit got no answer."""
        self._in_doubt = False
        """Whether that was the last commit."""
        self._standing_lock = threading.Lock()
        self._lock = threading.RLock()
        self._unstored_rows: _Rows = {}
        self._unstored_events: deque[EventRow] = deque(maxlen=_MAX_UNSTORED_EVENTS)
        self.audience: Audience | None = None
        self._failure: str | None = None
        with self.read() as session:
            mark = session.get(MarkRow, _PRUNED)
            self.pruned_seq = mark.value if mark else 0
            """Events up to this one may be gone."""
            self.last_seq = max(
                session.scalar(select(func.max(EventRow.seq))) or 0, self.pruned_seq
            )
            self._standing = StandingEvents(session, self.last_seq)

    @property
    def trouble(self) -> str | None:
        """Why nothing can be written, until something has been again."""
        cause = self._failure or (self._hold and self._hold.lost)
        return f"the database cannot be written: {cause}" if cause else None

    @property
    def unstored_events(self) -> list[EventRow]:
        with self._lock:
            return list(self._unstored_events)

    def read(self) -> Session:
        """A consistent view that holds up no writer. Use it in a `with`."""
        if self._hold and (cause := self._hold.lost):
            raise UnavailableError(f"the database cannot be read: {cause}")
        return Session(self._engine, expire_on_commit=False)

    @contextmanager
    def write(self, *, urgent: bool = False) -> Iterator[Transaction]:
        """One change at a time. If it cannot be stored, it is refused and has no effect.

        An `urgent` one holds even then: its events go out unstored, and `retry` stores it later.
        """
        with self._lock:
            tx = Transaction()
            yield tx
            stored: list[EventRow] | None = []
            if tx.rows or tx.events:
                # A failing disk can be slow to fail, and an alarm should wait for that only once.
                stored = None if urgent and self.trouble else self._store(tx)
            if stored is None:
                if not (urgent or tx.may_be_stored):
                    raise UnavailableError(f"nothing was changed: {self.trouble}")
                self._unstored_rows |= tx.rows
                self._unstored_events += tx.events
            try:
                # First, so that a client that answers an event with a request finds it in force.
                for action in tx.afterwards:
                    action()
            finally:
                self._tell(stored or [], tx.events if stored is None else [])

    def retry(self) -> None:
        """Try to store what is waiting."""
        with self._lock:
            if self._unstored_rows or self._unstored_events or (self._hold and self._failure):
                self._tell(self._store(Transaction()) or [], [])

    def events_after(self, seq: int, limit: int) -> list[EventRow]:
        with self.read() as session:
            later = select(EventRow).where(EventRow.seq > seq).order_by(EventRow.seq)
            return list(session.scalars(later.limit(limit)))

    def standing_events(self) -> tuple[list[EventRow], int]:
        """The first and the latest event of each alert and fault that stands, and the last seq."""
        with self._standing_lock:
            return self._standing.all(), self._standing.last_seq

    def delete_old(self, keys: Mapping[InstrumentedAttribute[Any], Sequence[Any]]) -> None:
        """Delete the rows that have these values in these columns, in one transaction.

        Give it a thousand or so at a time, since an alarm waits for it.
        """
        with self._lock, self._writing() as session, session.begin():
            for column, values in keys.items():
                session.execute(delete(column.class_).where(column.in_(values)))
            self.pruned_seq = max([self.pruned_seq, *keys.get(EventRow.seq, ())])
            session.merge(MarkRow(id=_PRUNED, value=self.pruned_seq))

    def _writing(self) -> AbstractContextManager[Session]:
        return self._hold.session() if self._hold else self.read()

    def _store(self, tx: Transaction) -> list[EventRow] | None:
        """Write what is waiting and then `tx`. Gives the numbered events, or None on failure."""
        if len(self._unstored_events) > _STORED_AT_ONCE:
            # Alarms go on unstored meanwhile, and wait for no more than one part.
            if stored := self._commit({}, list(islice(self._unstored_events, _STORED_AT_ONCE))):
                for _ in stored:
                    self._unstored_events.popleft()
                self._failure = "it is catching up"
                self._tell(stored, [])
            return None
        stored = self._commit(self._unstored_rows | tx.rows, [*self._unstored_events, *tx.events])
        if stored is not None:
            self._unstored_rows.clear()
            self._unstored_events.clear()
        tx.may_be_stored = self._in_doubt
        return stored

    def _commit(self, rows: _Rows, waiting: list[EventRow]) -> list[EventRow] | None:
        committing, self._in_doubt = False, False
        try:
            with self._writing() as session, session.begin():
                for (table, row_id), values in rows.items():
                    _write_row(session, table, row_id, values)
                events = self._already_stored(session)[: len(waiting)]
                new = [event.copy() for event in waiting[len(events) :]]
                session.add_all(new)
                session.flush()
                session.expunge_all()
                events, committing = [*events, *new], True
        except (DBAPIError, UnavailableError) as error:
            cause = cause_of(error) if isinstance(error, DBAPIError) else str(error)
            if not self._failure:
                log.error("The database cannot be written: %s", cause)
            self._failure = cause
            if committing and self._hold and self._hold.lost:
                self._doubtful, self._in_doubt = [*events, *self._doubtful[len(events) :]], True
            return None
        self._failure, self._doubtful = None, self._doubtful[len(events) :]
        with self._standing_lock:
            self._standing.follow(events, (key for (_, key), values in rows.items() if not values))
        return events

    def _already_stored(self, session: Session) -> list[EventRow]:
        """The doubtful events, as far as a commit did get through."""
        newest = session.scalar(select(func.max(EventRow.seq))) if self._doubtful else None
        self._doubtful = [event for event in self._doubtful if event.seq <= (newest or 0)]
        return self._doubtful

    def _tell(self, stored: list[EventRow], unstored: list[EventRow]) -> None:
        if self.audience and stored:
            self.audience.add_stored(stored)
        # A deposed hub's events would never be stored, nor its faults recover.
        if self.audience and unstored and not (self._hold and self._hold.is_deposed):
            self.audience.add_unstored(unstored)
        if stored:
            self.last_seq = stored[-1].seq


def _write_row(
    session: Session, table: type[Row], row_id: str, values: dict[str, Any] | None
) -> None:
    connection = session.connection()
    if values is None:
        connection.execute(delete(table).where(table.id == row_id))
    elif not connection.execute(update(table).where(table.id == row_id).values(values)).rowcount:
        connection.execute(insert(table).values(values))
