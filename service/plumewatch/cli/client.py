"""Reaching a running service, for the commands that are its clients."""

import contextlib
import ipaddress
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

import httpx
import typer
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from plumewatch import net
from plumewatch.cli.common import variable_of
from plumewatch.errors import InputError, UnavailableError
from plumewatch.hub.settings import ADDRESS_FILE, TOKEN_VARIABLE, checked_token

Json = dict[str, Any]
ServiceUrl = Annotated[
    str | None,
    typer.Option(
        envvar=variable_of("url"), help="The running service.", show_default="the data folder's"
    ),
]

# An import of many cameras tries their passwords first.
_TIMEOUT_S = 120.0
_NO_SUCH_ROUTE = (404, 405)


class Client:
    """An HTTP client of the service that runs on a data folder, or of the one at `url`."""

    def __init__(self, url: str | None, data_dir: Path) -> None:
        data_dir = data_dir.expanduser()
        # A link to the console or to the API will do too.
        self.url = re.sub(r"/*(api/v1.*)?(#.*)?$", "", url or _own_url(data_dir))
        try:
            parts = httpx.URL(self.url)
        except httpx.InvalidURL:
            parts = httpx.URL()
        if parts.scheme not in ("http", "https") or not parts.host or parts.userinfo:
            raise InputError("--url must look like http://127.0.0.1:8000")
        self.is_local = not url or _is_loopback(parts.host)
        self.headers = {"Authorization": f"Bearer {_token(data_dir, self.is_local)}"}
        # Its certificate is for its public name, and nothing leaves this machine.
        self.tls = net.tls_context(verify=not self.is_local)
        self._http = net.http_client(_TIMEOUT_S, tls=self.tls, use_proxy=not self.is_local)

    def ask(self, method: str, path: str, **options: Any) -> Any:
        """Send a request, and return the reply's JSON. A refusal is raised in its own words."""
        url = f"{self.url}/api/v1/{path}"
        try:
            reply = self._http.request(method, url, headers=self.headers, **options)
        except httpx.HTTPError as error:
            raise UnavailableError(
                f"cannot reach {self.url}: {net.explain(error)}; "
                "start `plumewatch serve`, or give --url"
            ) from None
        if reply.status_code == httpx.codes.UNAUTHORIZED:
            raise InputError(f"{self.url} refuses the token: see --data-dir and {TOKEN_VARIABLE}")
        if reply.status_code == httpx.codes.REQUEST_ENTITY_TOO_LARGE:
            raise InputError("the file is too large")
        with contextlib.suppress(ValueError, KeyError, TypeError):
            if reply.is_success:
                return reply.json() if reply.content else None
            if reply.status_code not in _NO_SUCH_ROUTE:
                raise InputError(reply.json()["detail"])
        raise UnavailableError(
            f"{self.url} is no Plumewatch, or is down: status {reply.status_code}"
        )

    def cameras(self) -> Iterator[Json]:
        """Yield every camera, page by page."""
        query: Json = {"limit": 1000}
        while True:
            page = self.ask("GET", "cameras", params=query)
            yield from page["items"]
            if page["next"] is None:
                return
            query["cursor"] = page["next"]

    def camera_id(self, name_or_id: str) -> str:
        """The id of the one camera that has this name or id."""
        ids = [c["id"] for c in self.cameras() if name_or_id in (c["id"], c["name"])]
        if len(ids) != 1:
            count = f"{len(ids)} cameras have this name; give an id" if ids else "no such camera"
            raise InputError(f"{name_or_id}: {count}; see `plumewatch cameras list`")
        return str(ids[0])


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print a table whose cells are never taken for markup, and never cut short."""
    columns = [Column(heading, overflow="fold") for heading in header]
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(Text, row))
    Console(width=None if Console().is_terminal else 10_000).print(table)


def _own_url(data_dir: Path) -> str:
    path = data_dir / ADDRESS_FILE
    try:
        return path.read_text().strip()
    except FileNotFoundError:
        advice = "start `plumewatch serve`, or give its --data-dir or --url"
        raise UnavailableError(f"no service runs on {data_dir}: {advice}") from None
    except PermissionError:
        raise InputError(f"{data_dir} is another user's: run this as the service's") from None


def _is_loopback(host: str) -> bool:
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def _token(data_dir: Path, is_local: bool) -> str:
    if given := os.environ.get(TOKEN_VARIABLE):
        return checked_token(given, TOKEN_VARIABLE)
    if not is_local:
        raise InputError(f"set {TOKEN_VARIABLE}: the data folder's token never leaves this machine")
    path = data_dir / "token"
    try:
        return checked_token(path.read_text("utf-8-sig", "replace"), str(path))
    except OSError as error:
        raise InputError(
            f"no token: {path}: {error.strerror}; give the service's --data-dir, "
            f"or set {TOKEN_VARIABLE}"
        ) from None
