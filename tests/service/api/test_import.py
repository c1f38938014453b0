"""Cameras from a spreadsheet."""

import io

import openpyxl
import pytest

from plumewatch.spreadsheets import csv_lines
from tests.support.mediamtx import PASSWORDS
from tests.support.network import free_port
from tests.support.web import Web, begin


def send(service, text):
    data = text if isinstance(text, bytes) else text.encode()
    return service.http.post("/api/v1/cameras/import", content=data)


def results(service, text):
    return [(row["line"], row["result"]) for row in send(service, text).json()["rows"]]


@pytest.mark.parametrize(
    "text",
    [
        'name,url\n"Bay, é",{url}',
        "\ufeffsep=;\r\nSite;;\r\n\r\nNote;RTSP URL ;Camera name;\r\nx; {url} ;Bay, é;\r\n;;;\r\n",
        "NAME\tURL\rBay, é\t{url}\rNAME\tURL\r",
        '"Name";"Make";"IP address";"Stream"\n"Bay, é";tapo;{host};Sub\n',
    ],
)
def test_as_spreadsheets_save_it_and_once_only(service, text):
    host = f"127.0.0.1:{free_port()}"
    text = text.format(url=f"rtsp://{host}/stream2", host=host)
    assert [results(service, text)[0][1] for _ in range(2)] == ["added", "present"]
    (camera,) = service.get("cameras")["items"]
    assert (camera["name"], camera["url"]) == ("Bay, é", f"rtsp://{host}/stream2")


def test_excels_own_file_and_its_other_texts(service):
    url, book = f"rtsp://127.0.0.1:{free_port()}/", openpyxl.Workbook()
    for row in (["Name", "URL"], [101, f"{url}a"]):
        book.active.append(row)
    book.save(file := io.BytesIO())
    assert results(service, file.getvalue()) == [(2, "added")]
    for code in ("cp1252", "utf-16"):
        assert results(service, f"Name\tURL\r\nSüd {code}\t{url}{code}".encode(code)) == [
            (2, "added")
        ]
    names = [camera["name"] for camera in service.get("cameras")["items"]]
    assert names == ["101", "Süd cp1252", "Süd utf-16"]


def test_each_bad_row_has_its_error_and_none_quotes_a_password(service):
    url = f"rtsp://127.0.0.1:{free_port()}"
    rows = {
        f"Good,{url}/1,,,": None,
        f"Twin,{url}/1,,,": "line 2 has the same stream",
        f",{url}/2,,,": "name",
        f"Shifted,{url}/3,admin,hush,hush,low": "more cells",
        f"Nobody,{url}/4,,hush,": "needs a username",
        f"Odd,{url}/5,admin,hush,hush": "sensitivity",
    }
    reply = send(service, "\n".join(["name,url,user,password,sensitivity", *rows]))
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
def test_a_file_that_cannot_be_read_adds_nothing(service, data, words):
    reply = send(service, data)
    assert (reply.status_code, words in reply.text) == (422, True)
    assert service.get("cameras")["items"] == []


def test_a_wrong_password_is_tried_on_one_camera_alone(service, publish, media):
    good = publish(media / "calm.mp4", "locked").url
    with Web(lambda request, _: begin(request, 401, WWW_Authenticate="Basic")) as cameras:
        rows = [f"Off,rtsp://127.0.0.1:{free_port()}/,admin,typo"]
        rows += [f"Camera {n},{cameras.url}/{n},admin,typo" for n in range(5)]
        rows += [f"Good,{good},guard,{PASSWORDS['guard']}"]
        got = results(service, "\n".join(["name,url,username,password", *rows]))
    assert got == [*((line, "refused") for line in range(2, 8)), (8, "added")]
    assert {call.path for call in cameras.calls} == {"/0"}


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
