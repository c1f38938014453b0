"""Webhooks: each event as a signed POST."""

import base64
import re
import secrets
from typing import Annotated, Literal

import httpx
from pydantic import AfterValidator, Field
from standardwebhooks import Webhook

from plumewatch.delivery.events import Event
from plumewatch.delivery.fields import HttpUrl, Text, origin
from plumewatch.delivery.senders.base import Context, LoginSettings, Refused, Undelivered
from plumewatch.delivery.senders.http import HttpSender

# These are about the event. Any other status is about the receiver or its settings, and may pass.
_REFUSALS = (400, 410, 413, 415, 422)
_LEAST_SECRET_BYTES = 16


def _check_secret(text: str) -> str:
    key = text.removeprefix("whsec_")
    if (
        not re.fullmatch(r"[A-Za-z0-9+/]+={0,2}", key)
        or len(key) < _LEAST_SECRET_BYTES * 4 / 3
        or len(key.rstrip("=")) % 4 == 1
    ):
        raise ValueError(f"it must be whsec_ and {_LEAST_SECRET_BYTES} or more bytes in base64")
    return text


def _new_secret() -> str:
    return f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"


_Secret = Annotated[Text, AfterValidator(_check_secret)]


class WebhookSettings(LoginSettings):
    """A channel that posts each event as JSON, signed as Standard Webhooks."""

    kind: Literal["webhook"]
    url: HttpUrl = Field(repr=False)
    secret: _Secret = Field(default_factory=_new_secret, repr=False)
    """The key that signs the events. If it is left out, one is made, and shown once."""

    def make_sender(self, context: Context) -> "WebhookSender":
        return WebhookSender(self, context)

    def origins(self) -> list[str]:
        return [origin(self.url)]


class WebhookSender(HttpSender):
    """Posts events to one URL, several at once if they are alarms."""

    def __init__(self, settings: WebhookSettings, context: Context) -> None:
        super().__init__(settings, login_at_once=True)
        self._url, self._signer, self._clock = settings.url, Webhook(settings.secret), context.clock

    def send(self, event: Event) -> None:
        now = self._clock.now()
        headers = {
            "content-type": "application/json",
            "webhook-id": event.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(event.id, now, event.text),
        }
        status = self._request("POST", self._url, content=event.text, headers=headers)
        if not httpx.codes.is_success(status):
            failure = Refused if status in _REFUSALS else Undelivered
            raise failure(f"the receiver answered with status {status}")
