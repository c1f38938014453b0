"""A start says how long the site was blind."""

import pytest

from plumewatch.hub.faults.downtime import in_words
from tests.unit.hub.played import Site, fire


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path) as site:
        site.camera = site.add()
        site.advance(2)
        yield site


def watch_again(site):
    site.report_health(site.camera)
    site.advance(1)


@pytest.mark.parametrize(
    ("crash", "gap_s", "words"),
    [(True, 3, "ended unexpectedly"), (False, 7200, "blind for 2 hours"), (True, -9000, "clock")],
)
def test_a_crash_or_a_gap_is_told_before_any_camera_is_watched(site, crash, gap_s, words):
    site.stop(crash=crash)
    site.clock.set_forward(gap_s)
    site.__enter__()
    (fault,) = site.events("service.fault", reason="downtime")
    assert (words in fault["data"]["message"], site.events("service.recovered")) == (True, [])
    watch_again(site)
    (recovered,) = site.events("service.recovered", reason="downtime")
    assert "it was blind for" in recovered["data"]["message"]


@pytest.mark.parametrize("crash", [False, True])
def test_after_a_crash_an_open_alert_is_announced_again(site, crash):
    site.report_alert(site.camera, fire())
    site.restart(crash=crash)
    assert len(site.events("alert.reminder")) == crash


def test_a_quick_restart_that_was_asked_for_is_no_news(site):
    site.restart(after_s=10)
    watch_again(site)
    assert site.events("service.fault") == []


def test_starts_that_never_get_to_watch_are_one_gap(site):
    site.restart(after_s=300)
    site.restart(after_s=300, crash=True)
    watch_again(site)
    site.read_from(0)
    (recovered,) = site.events("service.recovered", reason="downtime")
    assert "blind for 10 minutes" in recovered["data"]["message"]
    assert len(site.events("service.fault", reason="downtime")) == 1


def test_durations_are_in_the_unit_that_reads_best():
    given = (45, 119, 150, 9000, 400_000)
    assert [*map(in_words, given)] == ["45 s", "119 s", "2.5 minutes", "2.5 hours", "4.6 days"]
