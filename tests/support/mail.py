"""A real mail server on loopback."""

import email
import email.policy
from collections.abc import Iterator
from contextlib import contextmanager
from email.message import Message
from types import SimpleNamespace
from typing import Any

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tests.support.network import free_port


@contextmanager
def mailbox(port: int = 0, password: str | None = None) -> Iterator[tuple[int, list[Message]]]:
    """Its port, and the mail that it has taken."""
    mails: list[Message] = []

    async def keep(_: object, session: Any, envelope: Any) -> str:
        if password and not session.authenticated:
            return "530 Log in first"
        mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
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
