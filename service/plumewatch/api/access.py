"""`/api/v1/tokens` and `/api/v1/audit`."""

from fastapi import APIRouter

from plumewatch.api.parameters import DEFAULT_LIMIT, Limit, PageCursor, TheHub, Who
from plumewatch.api.roles import ADMIN
from plumewatch.hub.auth.tokens import IssuedToken, NewToken, Token
from plumewatch.hub.schemas.common import AuditEntry, Page

router = APIRouter(prefix="/api/v1", tags=["Access"], dependencies=[ADMIN])


@router.post("/tokens", status_code=201)
def issue_token(hub: TheHub, who: Who, token: NewToken) -> IssuedToken:
    """Make a token with a role. The reply is the only place where it is ever shown."""
    return hub.tokens.issue(token, who.name)


@router.get("/tokens")
def list_tokens(hub: TheHub) -> Page[Token]:
    """List the tokens' names and roles."""
    return Page(items=hub.tokens.all(), next=None)


@router.delete("/tokens/{token_id}", status_code=204)
def revoke_token(hub: TheHub, who: Who, token_id: str) -> None:
    """Revoke a token, and close its WebSockets."""
    hub.tokens.revoke(token_id, who.name)


@router.get("/audit")
def list_changes(
    hub: TheHub, cursor: PageCursor = None, limit: Limit = DEFAULT_LIMIT
) -> Page[AuditEntry]:
    """List who changed what, newest first."""
    return hub.audit(cursor, limit)
