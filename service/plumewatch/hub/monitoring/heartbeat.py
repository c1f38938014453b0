"""A call to somebody else's monitor, which raises the alarm when the calls stop."""

import logging
from collections.abc import Callable

import httpx
from pydantic import TypeAdapter, ValidationError

from plumewatch import net
from plumewatch.delivery.events import TIMEOUT_S
from plumewatch.delivery.fields import HttpUrl
from plumewatch.errors import InputError, describe_invalid

log = logging.getLogger(__name__)


class Heartbeat:
    """Calls the monitor, and logs when that starts to fail."""

    def __init__(self, url: str) -> None:
        try:
            self._url: str = TypeAdapter(HttpUrl).validate_python(url)
        except ValidationError as error:
            raise InputError(f"--heartbeat-url: {describe_invalid(error.errors())}") from None
        self._client = net.http_client(TIMEOUT_S)
        self._problem: str | None = None

    def beat(self, is_watching: Callable[[], bool]) -> None:
        """Send one GET, but only while the service is watching."""
        if not is_watching():
            return
        try:
            with self._client.stream("GET", self._url) as response:
                problem = None if response.is_success else f"status {response.status_code}"
        except httpx.HTTPError as error:
            problem = net.explain(error)
        if problem and problem != self._problem:
            log.warning("The heartbeat does not arrive: %s", problem)
        self._problem = problem
