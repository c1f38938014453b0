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
from plumewatch.records import Name, Record
from plumewatch.store.journal import Journal
from plumewatch.store.tables import TokenRow

MAX_TOKENS = 1000


class Role(StrEnum):
    """Each may do all that the ones before it may."""

    METRICS = "metrics"
    VIEWER = "viewer"
    OPERATOR = "operator"
    ADMIN = "admin"

    def covers(self, needed: "Role") -> bool:
        return list(Role).index(self) >= list(Role).index(needed)


@dataclass(frozen=True)
class Caller:
    id: str
    name: str
    role: Role
    sha256: str = field(repr=False)
    """Of its token."""
    session_id: str | None = field(default=None, repr=False)
    """If it came with the console's cookie."""


OWNER, SCRAPER = "owner", "scraper"
"""Whoever has the data folder's token or PLUMEWATCH_TOKEN; and the one in --metrics-token-file."""


class NewToken(Record):
    name: Name
    """Changes are recorded under it."""
    role: Role


class Token(NewToken):
    id: str
    created_at: datetime


class IssuedToken(Token):
    token: str
    """Shown this once."""


class Tokens:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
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
        """Comparing hashes tells nothing of a token by its timing."""
        return self.holder(digest(token))

    def holder(self, sha256: str) -> Caller | None:
        if row := self._by_hash.get(sha256):
            return Caller(row.id, row.name, Role(row.role), sha256)
        return self._given.get(sha256)

    def all(self) -> list[Token]:
        return [Token.model_validate(row) for row in self._by_hash.copy().values()]

    def issue(self, new: NewToken, by: str) -> IssuedToken:
        token = secrets.token_urlsafe(32)
        with self._journal.write() as tx:
            if new.name.casefold() in {
                OWNER,
                SCRAPER,
                *(r.name.casefold() for r in self._by_hash.values()),
            }:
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
            tx.on_commit += [
                partial(self._by_hash.pop, row.sha256),
                partial(self.on_revoked, row.id),
            ]


def digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
