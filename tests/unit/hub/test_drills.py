"""When a drill is refused, and how it ends."""

import pytest

from plumewatch.errors import ConflictError
from plumewatch.hub.schemas.cameras import CameraChange, NewDrill
from tests.unit.hub.played import Site, fire


@pytest.fixture
def site(data_dir):
    with Site(data_dir) as site:
        yield site


def start(site, camera_id, **fields):
    """Start a drill, whose sample fire is seen at once."""
    before = set(site.worker.assignments)
    site.hub.drills.start(camera_id, NewDrill(**fields), "admin")
    site.step()
    (key,) = set(site.worker.assignments) - before
    site.report_alert(key, fire(key[-32:]))
    return key


def test_a_drill_needs_a_watched_and_armed_camera(site):
    camera_id = site.add(online=False, snooze_s=60)
    with pytest.raises(ConflictError, match="not being watched"):
        start(site, camera_id)
    site.report_health(camera_id)
    with pytest.raises(ConflictError, match="muted by its snooze"):
        start(site, camera_id)
    site.hub.cameras.change(camera_id, CameraChange(snooze_s=0), "admin")
    start(site, camera_id)
    assert len(site.events("drill.opened", camera_id=camera_id)) == 1


def test_a_drill_ends_when_its_time_is_up(site):
    key = start(site, site.add(), duration_s=20)
    site.advance(19)
    assert [drill.left_s for drill in site.hub.drills.all()] == [1]
    assert not site.events("drill.resolved")
    site.advance(2)
    assert site.events("drill.resolved", resolution="drill_over")
    assert (site.hub.drills.all(), key in site.worker.assignments) == ([], False)


def test_a_drill_ends_at_a_restart(site):
    start(site, site.add())
    site.restart(crash=True)
    site.advance(1)
    assert site.events("drill.resolved", resolution="drill_over")
