"""Browsers that are signed in, and the codes that sign one in once. Only hashes are kept."""

import secrets
from dataclasses import replace
from datetime import timedelta
from functools import partial

from sqlalchemy import select

from plumewatch.hub.auth.tokens import Caller, Tokens, digest
from plumewatch.store.journal import Journal, Transaction
from plumewatch.store.tables import SessionRow

CODE_LIFE_S = 900.0
# A guard's screen is never signed out, since it is in use.
IDLE_LIFE = timedelta(days=30)
_RENEW_AFTER = timedelta(days=1)
_MOST_SESSIONS = 100
_MOST_CODES = 100


class Sessions:
    """The browsers' sessions. None outlasts its token, and signing in works on a full disk."""

    def __init__(self, journal: Journal, tokens: Tokens) -> None:
        self._journal, self._tokens = journal, tokens
        with journal.read() as session:
            self._rows = {row.id: row for row in session.scalars(select(SessionRow))}
        self._used: set[str] = set()
        self._codes: dict[str, tuple[str, float]] = {}
        """The token's hash and the monotonic time of expiry, by the code's hash."""

    def new_code(self, caller: Caller) -> str:
        """Make a code that signs one browser in as this caller."""
        code = secrets.token_urlsafe(32)
        self._codes[digest(code)] = (caller.sha256, self._journal.clock.monotonic() + CODE_LIFE_S)
        for old in list(self._codes)[:-_MOST_CODES]:
            self._codes.pop(old, None)
        return code

    def redeem(self, code: str) -> Caller | None:
        """Use up a code, and return its caller unless it has expired."""
        token_sha256, expires_at = self._codes.pop(digest(code), ("", 0.0))
        is_fresh = self._journal.clock.monotonic() < expires_at
        return self._tokens.holder(token_sha256) if is_fresh else None

    def open(self, caller: Caller) -> str:
        """Open a session, and return its cookie's secret. A token's least used one makes room."""
        secret = secrets.token_urlsafe(32)
        with self._journal.write(urgent=True) as tx:
            own = [row for row in self._rows.values() if row.token_sha256 == caller.sha256]
            own.sort(key=lambda row: (row.id in self._used, row.used_at), reverse=True)
            for row in own[_MOST_SESSIONS - 1 :]:
                self._remove(tx, row)
            self._put(tx, digest(secret), caller.sha256)
            tx.audit(caller.name, "session.opened", caller.id)
        return secret

    def caller(self, secret: str) -> Caller | None:
        """The caller whose cookie has this secret, if any. It never blocks."""
        row = self._rows.get(digest(secret))
        caller = row and self._tokens.holder(row.token_sha256)
        if not (row and caller):
            return None
        self._used.add(row.id)
        return replace(caller, session_id=row.id)

    def close(self, caller: Caller) -> None:
        """End the session that the caller came with."""
        with self._journal.write(urgent=True) as tx:
            if row := self._rows.get(caller.session_id or ""):
                self._remove(tx, row)

    def tick(self, tx: Transaction) -> None:
        """Renew the sessions that are in use, and end those that are idle."""
        for row in list(self._rows.values()):
            if row.id in self._used and tx.now - row.used_at > _RENEW_AFTER:
                self._used.discard(row.id)
                self._put(tx, row.id, row.token_sha256)
            elif tx.now - row.used_at > IDLE_LIFE:
                self._remove(tx, row)

    def _put(self, tx: Transaction, key: str, token_sha256: str) -> None:
        row = SessionRow(id=key, token_sha256=token_sha256, used_at=tx.now)
        tx.put(row)
        tx.on_commit.append(partial(self._rows.update, {key: row}))

    def _remove(self, tx: Transaction, row: SessionRow) -> None:
        tx.remove(row)
        self._used.discard(row.id)
        tx.on_commit += [partial(self._rows.pop, row.id), partial(self._tokens.on_revoked, row.id)]
