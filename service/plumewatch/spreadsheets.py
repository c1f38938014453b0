"""CSV as spreadsheets save it, and CSV that a spreadsheet may safely open."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from plumewatch.errors import InputError

BOM = "\ufeff"
"""Without it, Excel takes UTF-8 for the region's old encoding."""


@dataclass(frozen=True)
class Row:
    line: int
    cells: Mapping[str, str]
    """By column, without the spaces around them."""
    overflows: bool
    """It has a cell under no heading, so a stray separator may have shifted the others."""


@dataclass(frozen=True)
class Sheet:
    rows: list[Row]
    """Those that are not empty."""
    other_columns: list[str]


def read_sheet(
    data: bytes,
    name: str,
    columns: Mapping[str, str],
    is_header: Callable[[set[str]], bool],
    wanted: str,
) -> Sheet:
    """`columns` has the column of each heading, written in small letters and digits alone."""
    try:
        text = data.decode("utf-8-sig")
    except UnicodeError:
        raise InputError(f"{name} is not UTF-8 text: save it as 'CSV UTF-8'") from None

    def named(cells: Iterable[str]) -> list[str]:
        return [columns.get(re.sub(r"\W|_", "", cell.lower()), "") for cell in cells]

    # Spreadsheets separate by the region's own sign, and people put a title above the header.
    for sign in ",;\t|":
        lines = io.StringIO(text, newline="")
        reader = csv.reader(lines, delimiter=sign, skipinitialspace=True, strict=True)
        with suppress(csv.Error):
            if headings := next((row for row in reader if is_header(set(named(row)))), None):
                break
    else:
        raise InputError(f"{name} needs a header with the columns {wanted}")
    header = named(headings)
    if twice := [column for column in header if column and header.count(column) > 1]:
        raise InputError(f"{name} has the column {twice[0]} twice")
    rows, line = [], reader.line_num
    try:
        for row in reader:
            cells = [cell.strip() for cell in row] + [""] * len(header)
            own = {column: cell for column, cell in zip(header, cells, strict=False) if column}
            overflows = any(cells[len(header) :])
            if (overflows or any(own.values())) and named(cells[: len(header)]) != header:
                rows.append(Row(line + 1, own, overflows))
            line = reader.line_num
    except csv.Error as error:
        raise InputError(f"{name}, line {line + 1}: a quote is out of place ({error})") from None
    others = (heading.strip() for heading, own in zip(headings, header, strict=True) if not own)
    return Sheet(rows, list(filter(None, others)))


def csv_lines(rows: Iterable[Iterable[object]]) -> Iterator[str]:
    """Text that a spreadsheet would take for a formula gets an apostrophe in front."""
    for row in rows:
        line = io.StringIO()
        csv.writer(line, quoting=csv.QUOTE_NONNUMERIC).writerow(map(_inert, row))
        yield line.getvalue()


def _inert(cell: object) -> object:
    # After a semicolon too: where that is the separator, Excel starts a new cell there.
    formula = r"(^|;)(?=[\s\"]*[-=+@])"
    return re.sub(formula, r"\1'", cell) if isinstance(cell, str) else cell
