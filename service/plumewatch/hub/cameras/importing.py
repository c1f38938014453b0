"""Adding many cameras from a spreadsheet."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

from pydantic import ValidationError

from plumewatch.cameras.faults import Fault, Reason
from plumewatch.cameras.makes import stream_url
from plumewatch.errors import InputError, PlumewatchError, describe_invalid
from plumewatch.hub.cameras.registry import Cameras
from plumewatch.hub.cameras.rows import source_of
from plumewatch.hub.schemas.cameras import NewCamera
from plumewatch.records import Record
from plumewatch.spreadsheets import Row, read_sheet

MAX_ROWS = 1000
_HEADINGS = {
    "name": ("camera", "cameraname"),
    "url": ("rtsp", "rtspurl", "streamurl", "cameraurl"),
    "username": ("user", "login"),
    "password": ("pass", "pwd"),
    "make": ("brand", "manufacturer"),
    "host": ("ip", "ipaddress"),
    "channel": (),
    "stream": (),
    "preset": (),
    "sensitivity": (),
    "transport": (),
    "node_label": ("nodelabel",),
}
_COLUMNS = {heading: name for name, others in _HEADINGS.items() for heading in (name, *others)}
_TEXTS = ("username", "password", "node_label")
_CHOICES = ("preset", "sensitivity", "transport")
# Cameras that are switched off say nothing of a password, so a few are asked, for a while.
_MOST_TRIES = 3
_TRYING_S = 25.0
_TRIES_AT_ONCE = 8

CheckLogin = Callable[[NewCamera], Fault | None]


class ImportedRow(Record):
    """What became of one row of the sheet."""

    line: int
    name: str
    result: Literal["added", "present", "refused"]
    """The outcome. `present` means that a camera has this URL already, and was left as it is."""
    camera_id: str | None = None
    error: str | None = None


class Imported(Record):
    """What became of a sheet of cameras."""

    rows: list[ImportedRow]
    ignored_columns: list[str]


def import_cameras(data: bytes, cameras: Cameras, check_login: CheckLogin, by: str) -> Imported:
    """Add the good rows. The same file can be sent again once the others are mended."""
    sheet = read_sheet(data, "the file", _COLUMNS, _is_header, "name and url, or name, make, host")
    if not 0 < len(sheet.rows) <= MAX_ROWS:
        raise InputError(f"the file must have from 1 to {MAX_ROWS} cameras below its header")
    errors: dict[int, str] = {}
    present: dict[int, str] = {}
    new: dict[int, NewCamera] = {}
    known, lines_by_url = cameras.ids_by_url(), dict[str, int]()
    for row in sheet.rows:
        try:
            camera = _camera_of(row)
            url = source_of(camera).address.url
        except InputError as error:
            errors[row.line] = str(error)
            continue
        if (first := lines_by_url.setdefault(url, row.line)) != row.line:
            errors[row.line] = f"line {first} has the same stream"
        elif url in known:
            present[row.line] = known[url]
        else:
            new[row.line] = camera
    errors |= _try_passwords(new, check_login)

    def outcome(row: Row) -> ImportedRow:
        line, name = row.line, row.cells["name"][:100]
        if line in present:
            return ImportedRow(line=line, name=name, result="present", camera_id=present[line])
        if line not in errors:
            try:
                added = cameras.add(new[line], by)
                return ImportedRow(line=line, name=name, result="added", camera_id=added.id)
            except PlumewatchError as error:
                errors[line] = str(error)
        return ImportedRow(line=line, name=name, result="refused", error=errors[line])

    return Imported(rows=list(map(outcome, sheet.rows)), ignored_columns=sheet.other_columns)


def _is_header(columns: set[str]) -> bool:
    return {"name", "url"} <= columns or {"name", "make", "host"} <= columns


def _camera_of(row: Row) -> NewCamera:
    if row.overflows:
        raise InputError("it has more cells than the header: put a cell with a separator in quotes")
    cells = {column: cell for column, cell in row.cells.items() if cell}
    fields = {column: cells[column] for column in _TEXTS if column in cells}
    fields |= {column: cells[column].lower() for column in _CHOICES if column in cells}
    fields |= {"name": row.cells["name"], "url": cells.get("url") or _url_by_make(cells)}
    try:
        return NewCamera.model_validate(fields)
    except ValidationError as error:
        raise InputError(describe_invalid(error.errors())) from None


def _url_by_make(cells: dict[str, str]) -> str:
    if not ("make" in cells and "host" in cells):
        raise InputError("it needs a url, or a make and a host")
    channel, stream = cells.get("channel", "1"), cells.get("stream", "main").lower()
    if not (channel.isdecimal() and len(channel) <= 3 and int(channel)):
        raise InputError("the channel must be a whole number from 1 to 999")
    if stream not in ("main", "sub"):
        raise InputError("the stream must be main or sub")
    return stream_url(cells["make"], cells["host"], int(channel), sub=stream == "sub")


def _try_passwords(cameras: dict[int, NewCamera], check_login: CheckLogin) -> dict[int, str]:
    """The errors of lines whose password is wrong. Few try each, lest a whole site block us."""
    by_login: dict[tuple[str, ...], list[int]] = {}
    for line, camera in cameras.items():
        address = source_of(camera).address
        if address.secrets:
            by_login.setdefault((address.username or "", *address.secrets), []).append(line)
    deadline = time.monotonic() + _TRYING_S

    def refusals(lines: list[int]) -> dict[int, str]:
        for tried in lines[:_MOST_TRIES]:
            if time.monotonic() > deadline or (fault := check_login(cameras[tried])) is None:
                break
            if fault.reason is Reason.WRONG_PASSWORD:
                others = f"not tried, since line {tried} has the same password and was refused"
                return dict.fromkeys(lines, others) | {tried: fault.message}
        return {}

    with ThreadPoolExecutor(_TRIES_AT_ONCE) as pool:
        found = pool.map(refusals, by_login.values())
        return {line: error for errors in found for line, error in errors.items()}
