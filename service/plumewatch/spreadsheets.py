"""Sheets as spreadsheets save them, and CSV that a spreadsheet may safely open."""

import csv
import io
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from plumewatch.errors import InputError
from plumewatch.workbooks import is_workbook, read_workbook

BOM = "\ufeff"
"""The byte order mark, without which Excel takes UTF-8 for the region's old encoding."""
# By preference: text that is valid in one of the first two is so by no accident.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]

_Lines = Iterator[tuple[int, list[str]]]
"""Each row's cells, after the number of the line on which it begins."""


@dataclass(frozen=True)
class Row:
    line: int
    cells: Mapping[str, str]
    """Its cells by column, without the spaces around them."""
    overflows: bool
    """Whether a cell is under no heading, so that a stray separator may have shifted others."""


@dataclass(frozen=True)
class Sheet:
    rows: list[Row]
    """The rows that are not empty."""
    other_columns: list[str]
    is_workbook: bool
    """Whether it is from a workbook, whose numbers are written alike in every region."""


def read_sheet(
    data: bytes,
    name: str,
    columns: Mapping[str, str],
    is_header: Callable[[set[str]], bool],
    wanted: str,
) -> Sheet:
    """The table in a CSV file or a workbook.

    `columns` has the column of each heading, written in small letters and digits alone.
    """

    def named(cells: Iterable[str]) -> list[str]:
        return [columns.get(re.sub(r"\W|_", "", cell.lower()), "") for cell in cells]

    def find_header(lines: _Lines) -> tuple[list[str], _Lines] | None:
        # People put a title above it.
        with suppress(InputError):
            return next(((row, lines) for _, row in lines if is_header(set(named(row)))), None)
        return None

    if is_workbook(data):
        sheets = read_workbook(data, name).items()
        tables = {title: t for title, rows in sheets if (t := find_header(enumerate(rows, 1)))}
        if len(tables) > 1:
            raise InputError(f"{name} has such a table in {' and '.join(tables)}: keep one sheet")
        table = next(iter(tables.values()), None)
    else:
        text = _decode(data, name)
        # Spreadsheets separate by the region's own sign.
        table = next(filter(None, (find_header(_split(text, s, name)) for s in ",;\t|")), None)
    if table is None:
        raise InputError(f"{name} needs a header with the columns {wanted}")
    headings, lines = table
    header = named(headings)
    if twice := [column for column in header if column and header.count(column) > 1]:
        raise InputError(f"{name} has the column {twice[0]} twice")
    rows = []
    for line, row in lines:
        cells = [cell.strip() for cell in row] + [""] * len(header)
        own = {column: cell for column, cell in zip(header, cells, strict=False) if column}
        overflows = any(cells[len(header) :])
        if (overflows or any(own.values())) and named(cells[: len(header)]) != header:
            rows.append(Row(line, own, overflows))
    others = (heading.strip() for heading, own in zip(headings, header, strict=True) if not own)
    return Sheet(rows, list(filter(None, others)), is_workbook(data))


def _decode(data: bytes, name: str) -> str:
    # Loaded now, since most commands read no sheet.
    from charset_normalizer import from_bytes

    # Its measure of how much a text looks like a language is no use among passwords.
    readings = from_bytes(
        data, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    if not readings:
        raise InputError(f"{name} is neither text nor a workbook: save it as 'CSV UTF-8'")
    return str(min(readings, key=lambda reading: _ENCODINGS.index(reading.encoding)))


def _split(text: str, sign: str, name: str) -> _Lines:
    lines, line = io.StringIO(text, newline=""), 1
    reader = csv.reader(lines, delimiter=sign, skipinitialspace=True, strict=True)
    try:
        for row in reader:
            yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{name}, line {line}: a quote is out of place ({error})") from None


def csv_lines(rows: Iterable[Iterable[object]]) -> Iterator[str]:
    """Rows as lines of CSV. Text that would pass for a formula gets an apostrophe in front."""
    for row in rows:
        line = io.StringIO()
        csv.writer(line, quoting=csv.QUOTE_NONNUMERIC).writerow(map(_inert, row))
        yield line.getvalue()


def _inert(cell: object) -> object:
    # After a semicolon too: where that is the separator, Excel starts a new cell there.
    formula = r"(^|;)(?=[\s\"]*[-=+@])"
    return re.sub(formula, r"\1'", cell) if isinstance(cell, str) else cell
