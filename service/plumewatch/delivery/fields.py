"""Field types for channels' settings. No error here quotes a URL, since it may be a secret."""

from typing import Annotated
from urllib.parse import urlsplit

import httpx
from pydantic import AfterValidator, StringConstraints

from plumewatch.net import is_forbidden
from plumewatch.records import ONE_LINE


def url_with_scheme(*schemes: str) -> AfterValidator:
    """A validator for a URL that has one of these schemes, an allowed host, and no login."""

    def check(text: str) -> str:
        try:
            url, port = httpx.URL(text), urlsplit(text).port
        except (httpx.InvalidURL, ValueError):
            raise ValueError("it is not a valid URL") from None
        if url.scheme not in schemes or not url.host or port == 0:
            raise ValueError(
                f"it must start with {' or '.join(f'{s}://' for s in schemes)} and a host"
            )
        if url.userinfo or "#" in text:
            raise ValueError("give 'username' and 'password' apart, and write any '#' as %23")
        if is_forbidden(url.host):
            raise ValueError("link-local addresses are refused")
        return text

    return AfterValidator(check)


Text = Annotated[str, StringConstraints(max_length=2000, pattern=ONE_LINE)]
Url = Annotated[Text, StringConstraints(strip_whitespace=True)]
HttpUrl = Annotated[Url, url_with_scheme("http", "https")]


def origin(url: str) -> str:
    """A URL's scheme, host and port, which are no secret."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc}".lower()
