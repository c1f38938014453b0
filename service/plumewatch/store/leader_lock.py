"""The right to write to a PostgreSQL database, which one hub holds at a time.

It is an advisory lock, and every write goes through the connection that holds it. So a hub that
has lost the lock cannot write, whatever it believes.
"""

import contextlib
import logging
import secrets
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from sqlalchemy import Connection, Engine, event, false, inspect, select, text
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

from plumewatch.errors import UnavailableError
from plumewatch.store.database import cause_of, migrate, unopenable
from plumewatch.store.tables import MarkRow

log = logging.getLogger(__name__)

_KEY = "1886156141, (SELECT oid::int FROM pg_namespace WHERE nspname = current_schema())"
TRY_LOCK = text(f"SELECT pg_try_advisory_lock({_KEY})")
_IS_LOCKED = text(
    "SELECT count(*) FROM pg_locks JOIN pg_database d ON d.oid = database "
    "WHERE locktype = 'advisory' AND datname = current_database() "
    f"AND (classid::int, objid::int) = ({_KEY})"
)
# Each standby holds this one, shared, for as long as it goes on asking for the other.
_STANDBY_KEY = _KEY.replace("1886156141", "1886156142")
_STAND_BY = text(f"SELECT pg_advisory_lock_shared({_STANDBY_KEY})")
_END_STANDING_BY = text(f"SELECT pg_advisory_unlock_shared({_STANDBY_KEY})")
_HAS_STANDBY = text(_IS_LOCKED.text.replace(_KEY, _STANDBY_KEY))
_BEAT_S = 0.5
# After this much silence the server ends the session of a hub that is frozen or cut off.
_SILENT_S = 8
# A standby leaves a free lock alone for this long. After a restart of the database the last
# holder has events to store, and must get there first.
_GRACE_S = 5.0
# A statement that takes longer is given up, since the server has stopped answering.
_STATEMENT_S = 3.0
_SITE = "site"
_TERM = "term"
_RELEASED = "released_term"


class LeaderLock:
    """The lock of one hub, with the threads that keep it and that time its statements out."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._connection: Connection | None = None
        self._socket: socket.socket | None = None
        self._using, self._stop = threading.RLock(), threading.Event()
        self._asked_at: float | None = None
        self._used_at = 0.0
        self.is_outdated = False
        """Whether another hub has held the lock since, so that this one's memory is out of date."""
        self.leadership_lost = threading.Event()
        """Set once this hub has given the lock up for good, and must end."""
        self.lost: str | None = "it has not been taken yet"
        """Why the lock is not held now, or None while it is."""
        self.site = self.term = 0
        """A random number of this database's, and how many hubs have held it, with this one."""
        self.is_stuck: Callable[[], bool] = lambda: False
        """Whether this hub is stuck, and so should give the lock to any standby that waits."""

    def take(
        self,
        interrupted: Callable[[], bool],
        on_standby: Callable[[], object],
        patient: bool = False,
    ) -> None:
        """Wait for the lock, bring the tables up to date, and keep it from then on.

        A database that cannot be reached at first is most likely a mistake, unless `patient`.
        """
        try:
            if not patient:
                self._connect()
            self._wait(interrupted, on_standby)
            assert self._connection is not None
            with self._connection.begin():
                migrate(self._connection)
                self._begin_term(self._connection)
        except DBAPIError as error:
            raise unopenable(self._engine, error) from None
        self.lost, self._asked_at, self._used_at = None, None, time.monotonic()
        for keeper in (self._keep, self._time_out_statements):
            threading.Thread(target=keeper, name="database-lock", daemon=True).start()

    def release(self) -> None:
        """Give the lock up, so that a standby may take over at once."""
        with contextlib.suppress(DBAPIError, UnavailableError), self.session() as session:
            session.merge(MarkRow(id=_RELEASED, value=self.term))
            session.commit()
        self._stop.set()
        self._drop("it was given up")

    @contextmanager
    def session(self) -> Iterator[Session]:
        """A session on the connection that holds the lock, or at once `UnavailableError`."""
        if self.lost:
            raise UnavailableError(self.lost)
        with self._using:
            connection, used_before = self._connection, self._used_at
            self._used_at = time.monotonic()
            try:
                if self.lost or connection is None:
                    raise UnavailableError(self.lost)
                with Session(connection, expire_on_commit=False) as session:
                    yield session
            except DBAPIError as error:
                # SQLAlchemy would quietly connect again, without the lock.
                if connection is None or error.connection_invalidated or connection.invalidated:
                    # A hub that wakes from a freeze must know this before it reports an outage.
                    if time.monotonic() - used_before > _SILENT_S:
                        self._check_leadership()
                    self._drop(cause_of(error))
                raise
            finally:
                self._asked_at = None

    def _wait(self, interrupted: Callable[[], bool], on_standby: Callable[[], object]) -> None:
        free_since: float | None = None
        announced: Connection | None = None
        while not interrupted():
            try:
                connection = self._connection or self._connect()
                with connection.begin():
                    if connection is not announced:
                        connection.execute(_STAND_BY)
                        announced = connection
                    is_free = not connection.scalar(_IS_LOCKED)
                    free_since = (free_since or time.monotonic()) if is_free else None
                    is_due = free_since and time.monotonic() - free_since >= _GRACE_S
                    if (is_due or _was_released(connection)) and connection.scalar(TRY_LOCK):
                        connection.execute(_END_STANDING_BY)
                        return
            except DBAPIError as error:
                if self._connection:
                    log.warning("The database does not answer: %s", cause_of(error))
                free_since = None
                self._drop(cause_of(error))
            on_standby()
            time.sleep(_BEAT_S)
        raise InterruptedError

    def _begin_term(self, connection: Connection) -> None:
        self.site = _mark(connection, _SITE) or secrets.randbits(62)
        self.term = _mark(connection, _TERM) + 1
        session = Session(connection)
        for name, value in ((_SITE, self.site), (_TERM, self.term)):
            session.merge(MarkRow(id=name, value=value))
        session.flush()

    def _keep(self) -> None:
        while not self._stop.wait(_BEAT_S):
            try:
                if self.lost:
                    self._take_again()
                    continue
                with self.session() as session:
                    should_yield = session.scalar(
                        _HAS_STANDBY if self.is_stuck() else select(false())
                    )
                if should_yield:
                    log.error("This hub is stuck, and gives way to its standby")
                    self.is_outdated = True
                    self.release()
                    self.leadership_lost.set()
            except (DBAPIError, UnavailableError):
                pass
            except Exception as error:  # Giving up would leave this hub unable to write for good.
                log.exception("The database's lock could not be kept")
                self._drop(type(error).__name__)

    def _check_leadership(self) -> None:
        with contextlib.suppress(DBAPIError), self._engine.connect() as connection:
            self.is_outdated = _mark(connection, _TERM) != self.term

    def _take_again(self) -> None:
        try:
            connection = self._connection or self._connect()
            with connection.begin():
                is_ours = connection.scalar(TRY_LOCK)
            # In a later snapshot than the lock, or the last holder's term could be missed.
            with connection.begin():
                term = _mark(connection, _TERM)
        except DBAPIError as error:
            self._drop(cause_of(error))
            return
        finally:
            self._asked_at = None
        if term != self.term:
            self.is_outdated = True
            self._stop.set()
            self._drop("another hub has taken over")
            self.leadership_lost.set()
        elif is_ours:
            self.lost, self._used_at = None, time.monotonic()

    def _time_out_statements(self) -> None:
        """Cut off a statement with no answer. A frozen server's kernel still answers TCP."""
        while not self._stop.wait(_BEAT_S):
            asked_at, duplicate = self._asked_at, self._socket
            if duplicate and asked_at and time.monotonic() - asked_at > _STATEMENT_S:
                with contextlib.suppress(OSError):
                    duplicate.shutdown(socket.SHUT_RDWR)

    def _connect(self) -> Connection:
        connection = self._connection = self._engine.connect()
        connection.detach()
        self._socket = socket.socket(fileno=socket.dup(connection.connection.fileno()))

        def note(is_asking: bool, *_: object) -> None:
            self._asked_at = time.monotonic() if is_asking else None

        # A commit or a rollback is over when its session is.
        for moment in ("before_cursor_execute", "commit", "rollback", "after_cursor_execute"):
            event.listen(connection, moment, partial(note, not moment.startswith("after")))
        with connection.begin():
            for setting in ("idle_session_timeout", "idle_in_transaction_session_timeout"):
                connection.exec_driver_sql(f"SET {setting} = '{_SILENT_S}s'")
        return connection

    def _drop(self, cause: str) -> None:
        with self._using:
            self.lost = cause
            if self._connection:
                with contextlib.suppress(DBAPIError):
                    self._connection.close()
            if self._socket:
                self._socket.close()
            self._connection = self._socket = None


def _mark(connection: Connection, name: str) -> int:
    return connection.scalar(select(MarkRow.value).where(MarkRow.id == name)) or 0


def _was_released(connection: Connection) -> bool:
    """Whether the last holder gave the lock up, or nobody has ever held it."""
    if not inspect(connection).has_table(MarkRow.__tablename__):
        return True
    return _mark(connection, _RELEASED) == _mark(connection, _TERM)
