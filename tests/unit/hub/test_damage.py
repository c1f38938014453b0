"""A damaged database is a fault, and stops no new alarm."""

import sqlite3
from contextlib import closing

import pytest

from plumewatch.errors import InputError
from tests.unit.hub.played import fire, site_in

EVENTS = 600


def zero_a_page(folder, table, share):
    """Of the table's leaves, the one at this share of their order."""
    with closing(sqlite3.connect(path := folder / "plumewatch.db")) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        ((size,),) = database.execute("PRAGMA page_size")
        leaves = "SELECT pageno FROM dbstat WHERE name = ? AND pagetype = 'leaf' ORDER BY path"
        pages = database.execute(leaves, (table,)).fetchall()
    with path.open("r+b") as file:
        file.seek((pages[int(share * (len(pages) - 1))][0] - 1) * size)
        file.write(bytes(size))


@pytest.fixture
def camera(tmp_path):
    with site_in(tmp_path) as site:
        camera = site.add()
        site.report_alert(camera, fire("b" * 32))
        site.await_event("alert.opened")
        for number in range(EVENTS):
            site.hub.writer.submit(lambda tx, n=number: tx.record("scene.done", "s", {"n": n}))
        site.await_event("scene.done", n=EVENTS - 1)
    return camera


@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_a_reader_gets_what_is_left_of_the_log_and_new_alarms(tmp_path, camera, share):
    zero_a_page(tmp_path, "events", share)
    with site_in(tmp_path) as site:
        site.read_from(0)
        site.await_event("service.fault", reason="damage")
        assert any("damaged" in problem for problem in site.hub.problems())
        site.report_alert(camera, fire())
        site.await_event("alert.opened", id="a" * 32)
        assert site.events("gap")
        assert EVENTS - 100 < len(site.events("scene.done")) < EVENTS


def test_damage_that_nothing_reads_is_found_at_the_start(tmp_path, camera):
    zero_a_page(tmp_path, "audit", 0)
    with site_in(tmp_path) as site:
        site.read_from(0)
        site.await_event("service.fault", reason="damage")


def test_without_its_cameras_it_does_not_start_and_points_to_the_backup(tmp_path, camera):
    zero_a_page(tmp_path, "cameras", 0)
    with pytest.raises(InputError, match="backup"), site_in(tmp_path):
        pass
