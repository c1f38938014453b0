"""A start says how long the site was blind."""

import sqlite3
import time
from contextlib import closing

import pytest

from plumewatch.hub.faults.downtime import in_words
from tests.support.network import eventually
from tests.unit.hub.played import fire, site_in


@pytest.fixture
def stopped(tmp_path):
    """A site with a camera, after a run. It gives a function that sets the marks that were left."""
    with site_in(tmp_path) as site:
        camera = site.add()
        site.report_health(camera)
        eventually(site.hub.reports.has_started)
        site.settle()

    def leave(**marks):
        with closing(sqlite3.connect(tmp_path / "plumewatch.db")) as database, database:
            for key, value in marks.items():
                changed = database.execute("UPDATE marks SET value = ? WHERE id = ?", (value, key))
                assert changed.rowcount == 1
        return camera

    return leave


@pytest.mark.parametrize(
    ("is_running", "gap_s", "words"),
    [(1, 3, "ended unexpectedly"), (0, 7200, "blind for 2 hours"), (1, -9000, "clock")],
)
def test_a_crash_or_a_gap_is_told_before_any_camera_is_watched(
    tmp_path, stopped, is_running, gap_s, words
):
    camera = stopped(is_running=is_running, watched_at_unix_s=int(time.time() - gap_s))
    with site_in(tmp_path) as site:
        site.read_from(0)
        assert words in site.await_event("service.fault", reason="downtime")["data"]["message"]
        assert site.events("service.recovered") == []
        site.report_health(camera)
        message = site.await_event("service.recovered", reason="downtime")["data"]["message"]
        assert "it was blind for" in message


@pytest.mark.parametrize("has_crashed", [False, True])
def test_after_a_crash_an_open_alert_is_announced_again(tmp_path, stopped, has_crashed):
    camera = stopped()
    with site_in(tmp_path) as site:
        site.report_alert(camera, fire())
        site.await_event("alert.opened")
    stopped(is_running=has_crashed)
    with site_in(tmp_path) as site:
        site.settle()
        site.read_from(0)
        assert len(site.events("alert.reminder")) == has_crashed


def test_a_quick_restart_that_was_asked_for_is_no_news(tmp_path, stopped):
    camera = stopped()
    with site_in(tmp_path) as site:
        site.report_health(camera)
        eventually(site.hub.reports.has_started)
        site.read_from(0)
        assert site.events("service.fault", reason="downtime") == []


def test_starts_that_never_get_to_watch_are_one_gap(tmp_path, stopped):
    camera = stopped(watched_at_unix_s=int(time.time() - 600))
    with site_in(tmp_path) as site:
        site.settle()
    with site_in(tmp_path) as site:
        site.read_from(0)
        site.report_health(camera)
        recovered = site.await_event("service.recovered", reason="downtime")
        assert "blind for 10" in recovered["data"]["message"]
        assert len(site.events("service.fault", reason="downtime")) == 1


def test_durations_are_in_the_unit_that_reads_best():
    given = (45, 119, 150, 9000, 400_000)
    assert [*map(in_words, given)] == ["45 s", "119 s", "2.5 minutes", "2.5 hours", "4.6 days"]
