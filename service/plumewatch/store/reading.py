"""Reading the database, which may be away, slow or damaged."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sqlalchemy import Engine, func, select, text
from sqlalchemy.orm import Session

from plumewatch.errors import UnavailableError
from plumewatch.store.damage import DAMAGED, find_damage, is_damage, suppress_damage
from plumewatch.store.standing import STANDING, select_standing_events
from plumewatch.store.tables import EventRow, MarkRow

log = logging.getLogger(__name__)

PRUNED_MARK = "pruned_seq"
# Fewer than the pool has connections, and than the API has threads, so that reads which hang
# leave some of each to acknowledge an alarm with.
_READS_AT_ONCE = 10
_LONGEST_WAIT_S = 5.0
# With a damaged log, standing events are looked for among so many of the newest.
_SEARCHED_EVENTS = 2000


class DatabaseReader:
    """Hands out sessions for reading, and remembers whether any of them has met damage."""

    def __init__(self, engine: Engine, why_away: Callable[[], str | None]) -> None:
        self._engine, self._why_away = engine, why_away
        self._turns = threading.Semaphore(_READS_AT_ONCE)
        self.is_damaged: bool | None = None
        """Whether damage has been met in this run; None until that or the first `check`."""

    @contextmanager
    def session(self) -> Iterator[Session]:
        if cause := self._why_away():
            raise UnavailableError(f"the database cannot be read: {cause}")
        if not self._turns.acquire(timeout=_LONGEST_WAIT_S):
            raise UnavailableError("the database cannot be read: it does not answer")
        try:
            with Session(self._engine, expire_on_commit=False) as session:
                yield session
        except Exception as error:
            if is_damage(error):
                self.note_damage()
            raise
        finally:
            self._turns.release()

    def check(self) -> None:
        """Look for damage that no read has met yet. It reads the whole file."""
        if not self.is_damaged and find_damage(self._engine):
            self.note_damage()
        self.is_damaged = bool(self.is_damaged)

    def log_bounds(self) -> tuple[int, int]:
        """The seq up to which events may have been pruned, and the newest seq."""
        # SQLite's own count is kept apart from the table, which may be damaged.
        newest = (
            text("SELECT max(seq) FROM sqlite_sequence WHERE name = 'events'")
            if self._engine.dialect.name == "sqlite"
            else select(func.max(EventRow.seq))
        )
        with self.session() as session:
            mark = session.get(MarkRow, PRUNED_MARK)
            pruned_seq = mark.value if mark else 0
            return pruned_seq, max(session.scalar(newest) or 0, pruned_seq)

    def readable_events(self, seqs: range) -> list[EventRow]:
        """Those of these events that damage has spared. It is slow, since each is tried alone."""
        events: list[EventRow] = []
        with self.session() as session:
            for seq in seqs:
                try:
                    events += session.scalars(select(EventRow).where(EventRow.seq == seq)).all()
                    session.expunge_all()
                except Exception as error:
                    if not is_damage(error):
                        raise
                    session.rollback()
        return events

    def standing_events(self, last_seq: int) -> list[EventRow]:
        """The stored events from which `StandingEvents` is built, oldest first."""
        with suppress_damage(), self.session() as session:
            return list(session.scalars(select_standing_events()))
        with self.session() as session:
            standing = set(session.scalars(STANDING))
        events = self.readable_events(range(max(1, last_seq - _SEARCHED_EVENTS), last_seq + 1))
        return [event for event in events if event.subject_id in standing]

    def note_damage(self) -> None:
        if not self.is_damaged:
            log.error(DAMAGED.capitalize())
        self.is_damaged = True
