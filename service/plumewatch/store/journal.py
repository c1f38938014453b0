"""The one writer. A change and its events are one transaction, told only once it is stored."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Engine, func, select, union
from sqlalchemy.orm import Session

from plumewatch.store.tables import AlertRow, EventRow, FaultRow, utc_now

UNRESOLVED = AlertRow.state.in_(("open", "acknowledged"))


class Transaction(Session):
    """A session that also gathers events, and things to do once they are safe."""

    def __init__(self, engine: Engine) -> None:
        # Nothing is written before the commit, so a full disk still lets the events be worked out.
        super().__init__(engine, autoflush=False, expire_on_commit=False)
        self.now = utc_now()
        self.events: list[EventRow] = []
        self.afterwards: list[Callable[[], object]] = []

    def record(self, kind: str, subject_id: str, data: dict[str, Any]) -> None:
        """Add an event to the log."""
        self.events.append(EventRow(type=kind, time=self.now, subject_id=subject_id, data=data))
        self.add(self.events[-1])


class Journal:
    """Hands stored events to `on_stored` in the order of their `seq`."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.lock = threading.RLock()
        """Held from the start of a write until its consequences have been set off."""
        self.on_stored: Callable[[list[EventRow]], None] = lambda _: None

    def read(self) -> Transaction:
        """A consistent view that holds up no writer. Use it in a `with`."""
        return Transaction(self._engine)

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        with self.lock:
            with Transaction(self._engine) as transaction:
                yield transaction
                transaction.commit()
            if transaction.events:
                self.on_stored(transaction.events)
            for action in transaction.afterwards:
                action()

    def last_seq(self) -> int:
        with self.read() as session:
            return session.scalar(select(func.max(EventRow.seq))) or 0

    def events_after(self, seq: int, limit: int) -> list[EventRow]:
        with self.read() as session:
            later = select(EventRow).where(EventRow.seq > seq).order_by(EventRow.seq)
            return list(session.scalars(later.limit(limit)))

    def standing_events(self) -> tuple[list[EventRow], int]:
        """The first and the latest event of each alert and fault that stands, and the last seq."""
        subjects = union(select(AlertRow.id).where(UNRESOLVED), select(FaultRow.id))
        firsts, latests = (
            select(end(EventRow.seq))
            .where(EventRow.subject_id.in_(subjects))
            .group_by(EventRow.subject_id)
            for end in (func.min, func.max)
        )
        query = select(EventRow).where(EventRow.seq.in_(union(firsts, latests)))
        with self.read() as session:
            events = list(session.scalars(query.order_by(EventRow.seq)))
            return events, session.scalar(select(func.max(EventRow.seq))) or 0
