"""Named tokens with roles. Only their hashes are stored."""

import hashlib
import secrets
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from functools import partial

from sqlalchemy import select

from plumewatch.errors import ConflictError, NotFoundError
from plumewatch.hub.auth.rate_limit import WrongTokenLimit
from plumewatch.records import Name, Record
from plumewatch.store.journal import Journal
from plumewatch.store.tables import TokenRow

MAX_TOKENS = 1000


class Role(StrEnum):
    """What a token may do. Each role may do all that the ones before it may."""

    METRICS = "metrics"
    VIEWER = "viewer"
    OPERATOR = "operator"
    ADMIN = "admin"

    def covers(self, needed: "Role") -> bool:
        return list(Role).index(self) >= list(Role).index(needed)


@dataclass(frozen=True)
class Caller:
    """Whoever sent a request, as known by their token."""

    id: str
    name: str
    role: Role
    sha256: str = field(repr=False)
    """The hash of the caller's token."""
    session_id: str | None = field(default=None, repr=False)
    """The session's id, if the request came with the console's cookie."""


OWNER = "owner"
"""The name of whoever has the data folder's token, or PLUMEWATCH_TOKEN."""
SCRAPER = "scraper"
"""The name of whoever has the token in --metrics-token-file."""


class NewToken(Record):
    """A token's name and role."""

    name: Name
    """The name under which its changes are recorded."""
    role: Role


class Token(NewToken):
    """A token as it is listed, without its secret."""

    id: str
    created_at: datetime


class IssuedToken(Token):
    """A new token, with its secret."""

    token: str
    """The secret, which is shown this once."""


class Tokens:
    """The stored tokens, and those that come with the settings."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self.limit = WrongTokenLimit(journal.clock)
        self._given: dict[str, Caller] = {}
        self.on_revoked: Callable[[str], object] = lambda _: None
        """Called with the id of a token, or of a session, that has ended."""
        with journal.read() as session:
            rows = session.scalars(select(TokenRow).order_by(TokenRow.number))
            self._by_hash = {row.sha256: row for row in rows}

    def accept(self, token: str, name: str, role: Role) -> Caller:
        """Take a token that comes with the settings, and is not stored."""
        if digest(token) in self._given:
            raise ConflictError(f"the {name}'s token must differ from the {OWNER}'s")
        caller = self._given[digest(token)] = Caller(name, name, role, digest(token))
        return caller

    def caller(self, token: str) -> Caller | None:
        """The holder of this token, if any. Hashes are compared, so the timing reveals nothing."""
        return self.holder(digest(token))

    def holder(self, sha256: str) -> Caller | None:
        """The holder of the token with this hash, if any."""
        if row := self._by_hash.get(sha256):
            return Caller(row.id, row.name, Role(row.role), sha256)
        return self._given.get(sha256)

    def all(self) -> list[Token]:
        return [Token.model_validate(row) for row in self._by_hash.copy().values()]

    def issue(self, new: NewToken, by: str) -> IssuedToken:
        token = secrets.token_urlsafe(32)
        with self._journal.write() as tx:
            taken = {OWNER, SCRAPER, *(row.name.casefold() for row in self._by_hash.values())}
            if new.name.casefold() in taken:
                raise ConflictError("another token has this name")
            if len(self._by_hash) >= MAX_TOKENS:
                raise ConflictError(f"a service takes {MAX_TOKENS} tokens at most")
            row = TokenRow(id=uuid.uuid4().hex, name=new.name, role=new.role.value)
            row.sha256, row.created_at = digest(token), tx.now
            tx.put(row)
            tx.audit(by, "token.issued", row.id, f"{row.name} as {row.role}")
            tx.on_commit.append(partial(self._by_hash.update, {row.sha256: row}))
        return IssuedToken(**dict(Token.model_validate(row)), token=token)

    def revoke(self, token_id: str, by: str) -> None:
        with self._journal.write() as tx:
            row = next((row for row in self._by_hash.values() if row.id == token_id), None)
            if row is None:
                raise NotFoundError("there is no such token")
            tx.remove(row)
            tx.audit(by, "token.revoked", row.id, row.name)
            tx.on_commit.append(partial(self._by_hash.pop, row.sha256))
            tx.on_commit.append(partial(self.on_revoked, row.id))


def digest(token: str) -> str:
    """The hash under which a token, a code or a cookie's secret is kept."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
