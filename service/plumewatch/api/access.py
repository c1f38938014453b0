"""`/api/v1/tokens` and `/api/v1/audit`."""

from fastapi import APIRouter

from plumewatch.api.parameters import DEFAULT_LIMIT, Cursor, Limit, TheHub, Who
from plumewatch.hub.auth.tokens import IssuedToken, NewToken, Token
from plumewatch.hub.schemas.records import AuditEntry, Page

router = APIRouter(prefix="/api/v1", tags=["Access"])


@router.post("/tokens", status_code=201)
def issue_token(hub: TheHub, who: Who, token: NewToken) -> IssuedToken:
    """The reply is the only place where the token is ever shown."""
    return hub.tokens.issue(token, who.name)


@router.get("/tokens")
def list_tokens(hub: TheHub) -> Page[Token]:
    return Page(items=hub.tokens.all(), next=None)


@router.delete("/tokens/{token_id}", status_code=204)
def revoke_token(hub: TheHub, who: Who, token_id: str) -> None:
    """Its WebSockets are closed."""
    hub.tokens.revoke(token_id, who.name)


@router.get("/audit")
def list_changes(
    hub: TheHub, cursor: Cursor = None, limit: Limit = DEFAULT_LIMIT
) -> Page[AuditEntry]:
    """Who changed what, newest first."""
    return hub.audit(cursor, limit)
