"""A damaged database is a fault, and stops no new alarm."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from plumewatch.errors import InputError
from tests.support.network import eventually
from tests.unit.hub.played import Site, fire

EVENTS = 600


def zero_a_page(folder, table, share):
    """Of the table's leaves, the one at this share of their order."""
    with closing(sqlite3.connect(path := folder / "plumewatch.db")) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        ((size,),) = database.execute("PRAGMA page_size")
        leaves = "SELECT pageno FROM dbstat WHERE name = ? AND pagetype = 'leaf' ORDER BY path"
        pages = database.execute(leaves, (table,)).fetchall()
    with path.open("r+b") as file:
        offset = (pages[int(share * (len(pages) - 1))][0] - 1) * size
        sound = os.pread(file.fileno(), size, offset)
        os.pwrite(file.fileno(), bytes(size), offset)
    return offset, sound


@pytest.fixture
def camera(tmp_path):
    with Site(tmp_path) as site:
        camera = site.add()
        site.report_alert(camera, fire("b" * 32))
        with site.hub.journal.write() as tx:
            for number in range(EVENTS):
                tx.record("scene.done", "s", {"n": number})
    return camera


@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_a_reader_gets_what_is_left_of_the_log_and_new_alarms(tmp_path, camera, share):
    zero_a_page(tmp_path, "events", share)
    with Site(tmp_path) as site:
        site.read_from(0)
        eventually(lambda: site.events("gap"))
        site.advance(1)
        assert site.events("service.fault", reason="damage")
        assert any("damaged" in problem for problem in site.hub.problems())
        site.report_alert(camera, fire())
        assert site.events("alert.opened", id="a" * 32)
        assert EVENTS - 100 < len(site.events("scene.done")) < EVENTS


def test_damage_that_nothing_reads_is_found_by_the_check(tmp_path, camera):
    zero_a_page(tmp_path, "audit", 0)
    with Site(tmp_path) as site:
        site.hub.journal.reader.check()
        site.advance(1)
        assert site.events("service.fault", reason="damage")


def test_a_page_that_is_read_wrongly_once_is_a_fault_and_stops_no_later_commit(tmp_path, camera):
    path = tmp_path / "plumewatch.db"
    offset, sound = zero_a_page(tmp_path, "events", 1)
    with Site(tmp_path) as site:
        site.report_alert(camera, fire())
        assert site.events("alert.opened", id="a" * 32)[0]["stored"] is False
        # Another process, since closing a file here would drop SQLite's locks on it.
        write = f"import os, sys; os.pwrite(os.open(sys.argv[1], 1), os.read(0, 65536), {offset})"
        subprocess.run([sys.executable, "-c", write, path], input=sound, check=True)
        site.advance(2)
        assert "seq" in site.events("alert.opened", id="a" * 32)[-1]
        assert [fault.reason for fault in site.hub.stats().faults] == ["damage"]


def test_without_its_cameras_it_does_not_start_and_points_to_the_backup(tmp_path, camera):
    zero_a_page(tmp_path, "cameras", 0)
    with pytest.raises(InputError, match="backup"), Site(tmp_path):
        pass
