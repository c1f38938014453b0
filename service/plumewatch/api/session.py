"""`/api/v1/session`: signing a browser in and out."""

from fastapi import APIRouter, Request, Response

from plumewatch.api.auth import cookie_name
from plumewatch.api.parameters import TheHub, Who
from plumewatch.api.roles import VIEWER
from plumewatch.hub.auth.sessions import CODE_LIFE_S
from plumewatch.hub.auth.tokens import Role
from plumewatch.records import Record

router = APIRouter(prefix="/api/v1/session", tags=["Access"])

# The longest that browsers allow. It is the service that ends a session.
_COOKIE_LIFE_S = 400 * 86_400


class Identity(Record):
    """The name and role of the caller's token."""

    name: str
    role: Role


class SignInLink(Record):
    """A link that signs one browser in, once."""

    url: str
    expires_in_s: float


@router.post("", dependencies=[VIEWER])
def sign_in(hub: TheHub, who: Who, request: Request, response: Response) -> Identity:
    """Trade the bearer token, or a sign-in code in its place, for the console's cookie."""
    _set_cookie(request, response, hub.sessions.open(who), _COOKIE_LIFE_S)
    return Identity.model_validate(who)


@router.get("", dependencies=[VIEWER])
def who_am_i(who: Who, request: Request, response: Response) -> Identity:
    """Get the caller's name and role, and renew the cookie."""
    if who.session_id:
        _set_cookie(request, response, request.cookies[cookie_name(request)], _COOKIE_LIFE_S)
    return Identity.model_validate(who)


@router.delete("", dependencies=[VIEWER], status_code=204)
def sign_out(hub: TheHub, who: Who, request: Request, response: Response) -> None:
    """End the cookie's session, and close its WebSockets."""
    hub.sessions.close(who)
    _set_cookie(request, response, "", 0)


@router.post("/link", dependencies=[VIEWER], status_code=201)
def make_sign_in_link(hub: TheHub, who: Who) -> SignInLink:
    """Make a link that signs one browser in as the caller, once."""
    return SignInLink(url=hub.sign_in_link(who), expires_in_s=CODE_LIFE_S)


def _set_cookie(request: Request, response: Response, secret: str, life_s: int) -> None:
    # Behind a proxy that ends TLS, only the browser knows that it speaks HTTPS.
    urls = (str(request.url), request.headers.get("origin", ""), request.headers.get("referer", ""))
    # With no path it belongs to /api/v1, wherever a proxy has put that.
    response.set_cookie(
        cookie_name(request),
        secret,
        life_s,
        path=None,
        secure=any(url.startswith("https:") for url in urls),
        httponly=True,
        samesite="strict",
    )
