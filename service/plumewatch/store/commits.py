"""Writing rows and events to the database, each event once."""

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Engine, delete, func, insert, select, update
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

from plumewatch.errors import UnavailableError
from plumewatch.store.damage import drop_cached_pages, is_damage
from plumewatch.store.database import cause_of
from plumewatch.store.leader_lock import LeaderLock
from plumewatch.store.tables import EventRow

log = logging.getLogger(__name__)

RowKey = tuple[Any, str]
"""A table's class, and a row's id."""
Rows = dict[RowKey, dict[str, Any] | None]
"""The values to store, or None to delete the row."""


@dataclass
class Committer:
    """Makes the journal's commits, one at a time."""

    engine: Engine
    lock: LeaderLock | None
    on_damage: Callable[[], None]

    def __post_init__(self) -> None:
        self._doubtful: list[EventRow] = []
        """Numbered copies of the first waiting events, whose commit got no answer."""
        self.failure: str | None = None
        """Why the last commit failed, if it did."""
        self.in_doubt = False
        """Whether the connection broke during the last commit, which may then have got through."""

    def session(self) -> AbstractContextManager[Session]:
        """A session for writing. With a lock, it is on the connection that holds that."""
        return self.lock.session() if self.lock else Session(self.engine, expire_on_commit=False)

    def commit(self, rows: Rows, waiting: Sequence[EventRow]) -> list[EventRow] | None:
        """Store these in one transaction. Gives numbered copies of the events; None on failure."""
        committing, self.in_doubt = False, False
        try:
            with self.session() as session, session.begin():
                if self.failure:
                    drop_cached_pages(session.connection())
                for (table, row_id), values in rows.items():
                    _write_row(session, table, row_id, values)
                events = self._already_stored(session)[: len(waiting)]
                new = [event.copy() for event in waiting[len(events) :]]
                session.add_all(new)
                session.flush()
                session.expunge_all()
                events, committing = [*events, *new], True
        except Exception as error:  # Whatever it is, the events must go out unstored.
            if not self.failure:
                log.error("The database cannot be written: %s", _describe(error))
            self.failure = _describe(error)
            if is_damage(error):
                self.on_damage()
            if committing and self.lock and self.lock.lost:
                self._doubtful, self.in_doubt = [*events, *self._doubtful[len(events) :]], True
            return None
        self.failure, self._doubtful = None, self._doubtful[len(events) :]
        return events

    def _already_stored(self, session: Session) -> list[EventRow]:
        """The doubtful events, as far as a commit did get through."""
        newest = session.scalar(select(func.max(EventRow.seq))) if self._doubtful else None
        self._doubtful = [event for event in self._doubtful if event.seq <= (newest or 0)]
        return self._doubtful


def _describe(error: Exception) -> str:
    if isinstance(error, DBAPIError):
        return cause_of(error)
    # The text of any other error could quote a secret.
    return str(error) if isinstance(error, UnavailableError) else type(error).__name__


def _write_row(session: Session, table: Any, row_id: str, values: Mapping[str, Any] | None) -> None:
    connection = session.connection()
    if values is None:
        connection.execute(delete(table).where(table.id == row_id))
    elif not connection.execute(update(table).where(table.id == row_id).values(values)).rowcount:
        connection.execute(insert(table).values(values))
