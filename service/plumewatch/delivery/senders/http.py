"""The base of the senders that make HTTP requests."""

from typing import Any

import httpx

from plumewatch import net
from plumewatch.delivery.events import TIMEOUT_S
from plumewatch.delivery.senders.base import LoginSettings, Sender, Undelivered


class HttpSender(Sender):
    """A sender with an HTTP client. `options` are those of `net.http_client`."""

    def __init__(self, settings: LoginSettings, **options: bool) -> None:
        tls, username = net.tls_context(settings.ca_certificate), settings.username
        self._client = net.http_client(TIMEOUT_S, username, settings.password, tls, **options)

    def close(self, *, forget: bool) -> None:
        self._client.close()

    def _request(self, method: str, url: str, **options: Any) -> int:
        """The status of a request. The reply's body is never read, so it cannot be endless."""
        try:
            with self._client.stream(method, url, **options) as response:
                return response.status_code
        except (httpx.HTTPError, UnicodeError) as error:
            raise Undelivered(f"cannot reach the receiver: {net.explain(error)}") from None
