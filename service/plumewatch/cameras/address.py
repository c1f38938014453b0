"""A camera's URL and credentials: what is allowed, what FFmpeg gets, and what anyone else sees.

No error here quotes the URL, since any part of a malformed one may be a password.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from plumewatch.errors import InputError
from plumewatch.files import find_inside
from plumewatch.net import check_host

MASK = "***"
_DEFAULT_PORTS = {"rtsp": 554, "rtsps": 322, "http": 80, "https": 443}
_HOST = re.compile(r"([\w.-]+|\[[0-9a-f:.]+\])(:\d{1,5})?", re.ASCII | re.IGNORECASE)
_CONTROL = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")
# Some makes want the password in the path or the query, as in /user=admin&password=secret.
_SECRET_PARAMETER = re.compile(
    r"((?:pass?(?:word|wd|code)?|\bpin|pwd?|psw|\bp|token|secret|auth|key)=)([^&]+)", re.IGNORECASE
)
# FFmpeg keeps an encoded "username:password" in 128 bytes, and silently cuts off the rest.
_MAX_CREDENTIAL_BYTES = 127


@dataclass(frozen=True, repr=False)
class Address:
    """A camera's URL and its login.

    `url` has no `username:password@` part, but may hold a secret in its path or query.
    """

    url: str
    username: str | None = None
    password: str | None = None

    def __post_init__(self) -> None:
        username, password = self.username or "", self.password or ""
        if _CONTROL.search(username + password):
            raise InputError("the username or password holds a line break or a control character")
        if ":" in username:
            raise InputError("a username cannot hold ':'; the password goes in 'password'")
        if password and not username:
            raise InputError("a password needs a username")
        if username and self.is_file:
            raise InputError("a file takes no username or password")
        if len(self._credentials) > _MAX_CREDENTIAL_BYTES:
            raise InputError(
                f"the username and password take more than {_MAX_CREDENTIAL_BYTES - 1} bytes "
                "together, counting three for each symbol"
            )

    @classmethod
    def parse(
        cls,
        text: str,
        username: str | None = None,
        password: str | None = None,
        default_username: str | None = None,
    ) -> "Address":
        """Read a URL as a user pasted it. Credentials given apart from it are taken literally."""
        text = text.strip()
        if _CONTROL.search(text):
            raise InputError("the URL holds a line break or a control character")
        scheme, separator, rest = text.partition("://")
        if scheme.lower() == "file" and separator:
            return cls(f"file://{rest}", username or None, password or None)
        if scheme.lower() not in _DEFAULT_PORTS or not separator:
            raise InputError(
                "the URL must start with rtsp://, rtsps://, http://, https:// or file://"
            )

        pasted, _, rest = rest.rpartition("@")
        if mark := next((mark for mark in "/?" if mark in pasted), None):
            raise InputError(
                f"the URL has '{mark}' before its last '@', so its host is unclear: give the "
                "password in 'password', and write any '@' of the path as %40"
            )
        if "#" in rest:
            raise InputError("the URL has '#' after its host: write it as %23")
        host = re.split(r"[/?]", rest)[0]
        url = f"{scheme.lower()}://{rest.replace(' ', '%20')}"
        try:
            valid = _HOST.fullmatch(host) and urlsplit(url).port != 0
        except ValueError:
            valid = False
        if not valid:
            raise InputError("the URL needs a host, then perhaps a port from 1 to 65535")
        check_host(urlsplit(url).hostname or "")
        if any(secret == MASK for _, secret in _SECRET_PARAMETER.findall(url)):
            raise InputError(f"the URL holds {MASK} in place of its password")
        pasted_username, _, pasted_password = pasted.partition(":")
        return cls(
            url,
            _one_of(username, pasted_username, "username") or default_username,
            _one_of(password, pasted_password, "password"),
        )

    @property
    def is_file(self) -> bool:
        return self.url.startswith("file://")

    @property
    def is_rtsp(self) -> bool:
        return self.url.startswith("rtsp")

    @property
    def is_secure(self) -> bool:
        return self.url.startswith(("rtsps:", "https:"))

    @property
    def endpoint(self) -> tuple[str, int]:
        """The host's name and the port."""
        parts = urlsplit(self.url)
        return parts.hostname or "", parts.port or _DEFAULT_PORTS[parts.scheme]

    @property
    def host(self) -> str:
        """The `host:port` that would get the password; empty for a file."""
        return "" if self.is_file else "{}:{}".format(*self.endpoint)

    @property
    def public_url(self) -> str:
        """The URL, fit to show."""
        return self.url if self.is_file else _SECRET_PARAMETER.sub(rf"\1{MASK}", self.url)

    @property
    def secret_url(self) -> str:
        """The URL for FFmpeg alone."""
        return self.url.replace("://", f"://{self._credentials}@", 1) if self.username else self.url

    @property
    def secrets(self) -> tuple[str, ...]:
        """Its password, and any in its path or query."""
        in_url = (value for _, value in _SECRET_PARAMETER.findall(self.url))
        return tuple(filter(None, (self.password, *in_url)))

    def file_in(self, media_dir: Path | None) -> Path:
        """The file that a `file://` URL names, if after all links it lies inside `media_dir`."""
        if media_dir is None:
            raise InputError("file cameras are off: start the service with --media-dir")
        path = find_inside(media_dir, unquote(self.url.removeprefix("file://")), Path.is_file)
        if path is None:
            # One message for both cases, so that it tells nothing of the files outside.
            raise InputError("the URL names no file inside --media-dir")
        return path

    def redact(self, text: str) -> str:
        """`text` without this camera's secrets, raw or encoded."""
        forms = {form for s in self.secrets for form in (s, quote(s, safe=""), unquote(s))}
        for form in sorted(forms, key=len, reverse=True):
            text = text.replace(form, MASK)
        return text

    @property
    def _credentials(self) -> str:
        return ":".join(quote(part or "", safe="") for part in (self.username, self.password))

    def __repr__(self) -> str:
        return f"Address({self.public_url!r})"


def _one_of(given: str | None, pasted: str, name: str) -> str | None:
    """A credential from its own field or from the URL, where it may be percent-encoded."""
    if given and pasted and given not in (pasted, unquote(pasted)):
        raise InputError(f"the {name} in the URL differs from '{name}': give only one")
    if given or not pasted:
        return given or None
    # A '%' that starts no escape shows that nothing here was encoded.
    if re.search("%(?![0-9a-fA-F]{2})", pasted):
        return pasted
    try:
        return unquote(pasted, errors="strict")
    except UnicodeError:
        raise InputError(f"the {name} in the URL has an unclear '%': give it in '{name}'") from None
