"""Cameras from a spreadsheet."""

import io

import openpyxl
import pytest

from plumewatch.spreadsheets import csv_lines


def send(api, text):
    data = text if isinstance(text, bytes) else text.encode()
    return api.http.post("/api/v1/cameras/import", content=data)


def results(api, text):
    return [(row["line"], row["result"]) for row in send(api, text).json()["rows"]]


@pytest.mark.parametrize(
    "text",
    [
        'name,url\n"Bay, é",{url}',
        "\ufeffsep=;\r\nSite;;\r\n\r\nNote;RTSP URL ;Camera name;\r\nx; {url} ;Bay, é;\r\n;;;\r\n",
        "NAME\tURL\rBay, é\t{url}\rNAME\tURL\r",
        '"Name";"Make";"IP address";"Stream"\n"Bay, é";tapo;{host};Sub\n',
    ],
)
def test_as_spreadsheets_save_it_and_once_only(api, text):
    host = "127.0.0.1:9"
    text = text.format(url=f"rtsp://{host}/stream2", host=host)
    assert [results(api, text)[0][1] for _ in range(2)] == ["added", "present"]
    (camera,) = api.get("cameras")["items"]
    assert (camera["name"], camera["url"]) == ("Bay, é", f"rtsp://{host}/stream2")


def test_excels_own_file_and_its_other_texts(api):
    url, book = "rtsp://127.0.0.1:9/", openpyxl.Workbook()
    for row in (["Name", "URL"], [101, f"{url}a"]):
        book.active.append(row)
    book.save(file := io.BytesIO())
    assert results(api, file.getvalue()) == [(2, "added")]
    for code in ("cp1252", "utf-16"):
        assert results(api, f"Name\tURL\r\nSüd {code}\t{url}{code}".encode(code)) == [(2, "added")]
    names = [camera["name"] for camera in api.get("cameras")["items"]]
    assert names == ["101", "Süd cp1252", "Süd utf-16"]


def test_each_bad_row_has_its_error_and_none_quotes_a_password(api):
    url = "rtsp://127.0.0.1:9"
    rows = {
        f"Good,{url}/1,,,": None,
        f"Twin,{url}/1,,,": "line 2 has the same stream",
        f",{url}/2,,,": "name",
        f"Shifted,{url}/3,admin,hush,hush,low": "more cells",
        f"Nobody,{url}/4,,hush,": "needs a username",
        f"Odd,{url}/5,admin,hush,hush": "sensitivity",
    }
    reply = send(api, "\n".join(["name,url,user,password,sensitivity", *rows]))
    for row, words in zip(reply.json()["rows"], rows.values(), strict=True):
        assert words in row["error"] if words else row["result"] == "added"
    assert "hush" not in reply.text


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"name,url\nB\x81,x", "CSV UTF-8"),
        (b"PK\x03\x04", "no workbook"),
        ("Yard,rtsp://a/", "needs a header"),
        ("name,url,camera\na,b,c", "name twice"),
        ('name,url\na,b\n"Yard,x\nGate,y', "line 3: a quote"),
        ("name,url\n" + "a,b\n" * 1001, "1000 cameras"),
    ],
)
def test_a_file_that_cannot_be_read_adds_nothing(shared_api, data, words):
    reply = send(shared_api, data)
    assert (reply.status_code, words in reply.text) == (422, True)
    assert shared_api.get("cameras")["items"] == []


@pytest.mark.parametrize(
    ("cell", "line"),
    [
        *((f"{sign}1", f'"\'{sign}1"') for sign in "=+-@"),
        (" =1", '"\' =1"'),
        ("a;=1", '"a;\'=1"'),
        ("a=1", '"a=1"'),
        (-0.5, "-0.5"),
    ],
)
def test_an_exported_cell_is_never_a_formula(cell, line):
    assert list(csv_lines([[cell]])) == [f"{line}\r\n"]
