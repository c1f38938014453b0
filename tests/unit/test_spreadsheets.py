"""Sheets in the encodings and workbooks that spreadsheets save."""

import io
import random
from pathlib import Path

import openpyxl
import pytest

from plumewatch.errors import InputError
from plumewatch.offline.scoring import Onsets
from plumewatch.spreadsheets import read_sheet

COLUMNS = {"name": "name", "password": "password"}


def read(data):
    sheet = read_sheet(data, "it", COLUMNS, {"name", "password"}.issubset, "name and password")
    return [(row.line, row.cells["name"], row.cells["password"]) for row in sheet.rows]


def workbook(hidden=(), **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title in hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_every_name_and_password_is_read_to_the_letter(encoding):
    rng, names = random.Random(1), ["Bé", "Küche", "Año", "Größe", "Entrée°2", "Ærø", "€", "Yard"]
    for _ in range(150):
        rows = [
            (line, rng.choice(names), "".join(rng.choices("aZ9$%&#!§£äÄ~^", k=9)))
            for line in range(2, rng.randint(3, 5))
        ]
        text = "name\tpassword\r\n" + "".join(f"{name}\t{word}\r\n" for _, name, word in rows)
        assert read(text.encode(encoding)) == rows


def test_a_workbooks_cells_are_read_as_they_are_shown():
    rows = [[], [None, "Site"], [None, "Name", "Password"], [None, 101, 1234], []]
    rows += [[None, "Küche", "0012"], [None, 0.1 + 0.2, 123456789012345], [None, True, "#REF!"]]
    old = [["name", "password"], ["gone", "x"]]
    assert read(workbook(["Old"], Notes=[["Read me"]], Old=old, Cameras=rows)) == [
        (4, "101", "1234"),
        (6, "Küche", "0012"),
        (7, "0.3", "123456789012345"),
        (8, "TRUE", "#REF!"),
    ]


def test_a_second_table_is_not_left_out_unseen():
    rows = [["name", "password"], ["a", "b"]]
    with pytest.raises(InputError, match="North and South: keep one sheet"):
        read(workbook(North=rows, South=rows))


def test_a_workbook_that_is_cut_short_or_would_fill_the_memory_is_refused():
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "stray"
    book.save(file := io.BytesIO())
    for data in (file.getvalue(), file.getvalue()[:2000]):
        with pytest.raises(InputError, match="save the sheet as CSV"):
            read(data)


@pytest.mark.parametrize("data", [b"", b"\x81\x00\xff", "name,password\n".encode("utf-16")[:-1]])
def test_what_is_no_sheet_is_refused(data):
    with pytest.raises(InputError, match=r"needs a header|neither text nor"):
        read(data)


def test_a_workbooks_onset_has_no_thousands_mark(tmp_path):
    (tmp_path / "o.xlsx").write_bytes(workbook(Fires=[["file", "onset_s"], ["a.mp4", 1.234]]))
    assert Onsets(tmp_path / "o.xlsx").of(Path("a.mp4")) == 1.234
