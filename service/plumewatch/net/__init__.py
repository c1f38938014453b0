"""Outgoing connections: where they may not go, and the HTTP client of cameras and channels."""

import errno
import ipaddress
import socket
import ssl
import sys
from collections.abc import Generator
from typing import Any

import certifi
import httpx

from plumewatch import __version__
from plumewatch.errors import InputError
from plumewatch.net import deadlines

_REFUSAL = "link-local addresses are refused"
# Cloud machines give out their credentials at link-local addresses, and at these.
_METADATA = frozenset(map(ipaddress.ip_address, ("fd00:ec2::254", "100.100.100.200")))


def is_forbidden(host: str) -> bool:
    """Whether the host is a link-local address, however it is spelt. It looks no name up."""
    literal = host.strip("[]").partition("%")[0].rstrip(".")
    try:
        found = socket.getaddrinfo(literal, None, flags=socket.AI_NUMERICHOST)
    except (OSError, ValueError):
        return False
    address = ipaddress.ip_address(found[0][4][0])
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_link_local or address in _METADATA


def check_host(host: str) -> None:
    """Refuse a forbidden address in what a user gave."""
    if is_forbidden(host):
        raise InputError(_REFUSAL)


def check_connection(event: str, arguments: tuple[Any, ...]) -> None:
    """An audit hook that refuses a connection to a forbidden address.

    It sees the address after any look-up and redirect, in every library.
    """
    if (
        event == "socket.connect"
        and isinstance(arguments[1], tuple)
        and is_forbidden(str(arguments[1][0]))
    ):
        raise PermissionError(errno.EACCES, _REFUSAL)


def guard_connections() -> None:
    """Keep all Python code in this process from connecting to a forbidden address."""
    sys.addaudithook(check_connection)


def system_authorities() -> str:
    """The file of certificates that this machine trusts."""
    return ssl.get_default_verify_paths().cafile or certifi.where()


def tls_context(ca_certificate: str | None = None, *, verify: bool = True) -> ssl.SSLContext:
    """A TLS context that trusts the given PEM text, or else the machine's authorities."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if not verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    elif ca_certificate:
        context.load_verify_locations(cadata=ca_certificate)
    else:
        context.load_verify_locations(system_authorities())
    return context


def check_certificate(pem: str) -> str:
    """Return the text if it is a certificate. This is a validator for a pydantic field."""
    try:
        tls_context(pem)
    except (ssl.SSLError, ValueError, TypeError):
        raise ValueError("it must be a certificate as PEM text") from None
    return pem


class _BasicOrDigest(httpx.Auth):
    """A login by Basic or Digest, whichever the server last asked for.

    Until the server has asked, it sends Basic if `at_once`, and otherwise nothing.
    """

    def __init__(self, username: str, password: str, *, at_once: bool) -> None:
        self._basic = httpx.BasicAuth(username, password)
        self._digest = httpx.DigestAuth(username, password)
        self._takes_basic = at_once

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        flow, sent_basic = self._digest.auth_flow(request), self._takes_basic
        next(flow)
        response = yield next(self._basic.auth_flow(request)) if sent_basic else request
        try:
            answer = flow.send(response)
        except StopIteration:
            if response.status_code == httpx.codes.UNAUTHORIZED and not sent_basic:
                self._takes_basic = True
                yield from self._basic.auth_flow(request)
        else:
            self._takes_basic = False
            yield answer


class _Client(httpx.Client):
    """A client whose timeout also bounds each request as a whole, but for a streamed body."""

    def __init__(self, timeout_s: float, **options: Any) -> None:
        super().__init__(timeout=timeout_s, event_hooks={"response": [self._keep]}, **options)
        self._timeout_s = timeout_s
        self._kept: dict[bytes, socket.socket] = {}
        """The latest connection to each host, which the next request may use again."""

    def send(self, request: httpx.Request, **options: Any) -> httpx.Response:
        with deadlines.Deadline(self._timeout_s) as deadline:
            for connection in self._kept.copy().values():
                deadlines.watch(connection)
            try:
                response = super().send(request, **options)
            except httpx.TransportError:
                if not deadline.passed:
                    raise
            else:
                if not deadline.passed:
                    return response
                response.close()
        raise httpx.ReadTimeout("the reply took too long", request=request)

    def _keep(self, response: httpx.Response) -> None:
        stream = response.extensions["network_stream"]
        self._kept[response.url.netloc] = stream.get_extra_info("socket")


def http_client(
    timeout_s: float,
    username: str | None = None,
    password: str | None = None,
    tls: ssl.SSLContext | None = None,
    *,
    use_proxy: bool = True,
    login_at_once: bool = False,
) -> httpx.Client:
    """An HTTP client with a deadline on each request. It follows redirects only if told to.

    Without `login_at_once` it logs in only when asked, so a Digest server never sees the password.
    """
    return _Client(
        timeout_s,
        auth=_BasicOrDigest(username, password or "", at_once=login_at_once) if username else None,
        headers={"User-Agent": f"Plumewatch/{__version__}", "Accept-Encoding": "identity"},
        verify=tls or tls_context(),
        trust_env=use_proxy,
        max_redirects=5,
    )


def explain(error: Exception) -> str:
    """Why a connection failed. A library's own message may quote a URL with its secrets."""
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return f"its certificate is not trusted: {cause.verify_message}"
        if isinstance(cause, ssl.SSLError):
            return "the TLS handshake failed"
        if isinstance(cause, TimeoutError | httpx.TimeoutException):
            return "it did not answer in time"
        if isinstance(cause, OSError) and cause.strerror:
            return cause.strerror
        cause = cause.__cause__ or cause.__context__
    return "it does not answer as expected"
