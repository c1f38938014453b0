"""A real mail server on loopback."""

import email
import email.policy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from email.message import Message
from types import SimpleNamespace
from typing import Any

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tests.support.network import free_port


@contextmanager
def mailbox(
    port: int = 0,
    password: str | None = None,
    refusal: Callable[[Message], str | None] = lambda _: None,
) -> Iterator[tuple[int, list[Message]]]:
    """Its port, and the mail that it has taken. `refusal` may give a reply that turns one away."""
    mails: list[Message] = []

    async def keep(_: object, session: Any, envelope: Any) -> str:
        if password and not session.authenticated:
            return "530 Log in first"
        mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
        if reply := refusal(mail):
            return reply
        mails.append(mail)
        return "250 OK"

    server = Controller(
        SimpleNamespace(handle_DATA=keep),
        "127.0.0.1",
        port or free_port(),
        authenticator=lambda *a: AuthResult(success=a[-1].password.decode() == password),
        auth_require_tls=False,
    )
    server.start()
    try:
        yield server.port, mails
    finally:
        server.stop()
