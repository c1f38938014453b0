"""The service's own faults, and what the passing or setting of time does."""

import pytest

from plumewatch.cameras.faults import Fault, Reason
from plumewatch.fleet.events import WorkerMeasured
from plumewatch.hub.schemas.alerts import AlertChange
from plumewatch.hub.schemas.cameras import CameraChange
from plumewatch.worker.messages import CameraCounts, Statistics
from tests.unit.hub.played import Site, fire

DAY_S = 86_400


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path) as site:
        yield site


def service_faults(site):
    site.advance(1, silent=True)
    return [(fault.reason, fault.message) for fault in site.hub.stats().faults]


def test_a_workers_verifier_problem_is_a_fault_until_no_worker_has_one(site):
    site.report(WorkerMeasured(0, Statistics(verifier_problem="it fails")))
    site.report(WorkerMeasured(1, Statistics()))
    assert (service_faults(site), site.hub.problems()) == ([("verifier", "it fails")], [])
    site.restart()
    assert service_faults(site) == [("verifier", "it fails")]
    site.report(WorkerMeasured(0, Statistics()))
    assert service_faults(site) == []


def test_overload_is_looks_dropped_again_and_again_and_not_one_hiccup(site):
    def is_overloaded_after(*dropped):
        for count in dropped:
            counts = {"c": CameraCounts(analysed=2, stale=count)}
            site.report(WorkerMeasured(0, Statistics(counts)))
            reasons = [reason for reason, _ in service_faults(site)]
        assert bool(site.hub.problems()) == ("overload" in reasons)
        return "overload" in reasons

    assert not is_overloaded_after(*[0] * 10, 100, *[0] * 3)
    assert is_overloaded_after(*[4] * 15)
    assert not is_overloaded_after(*[0] * 16)


def test_a_lost_link_is_a_fault_at_once_and_recovers_only_once_it_has_stayed_up(site):
    camera = site.add()
    site.report_health(camera, Fault(Reason.UNREACHABLE, "it is gone"))
    assert len(site.events("camera.fault")) == 1
    site.report_health(camera)
    site.advance(14)
    assert site.events("camera.recovered") == []
    site.advance(2)
    assert len(site.events("camera.recovered")) == 1


def test_a_clock_that_jumps_changes_no_timing(site):
    snoozed, other = site.add("Snoozed", snooze_s=600), site.add()
    site.report_alert(snoozed, fire())
    site.report_alert(other, fire("b" * 32))
    site.hub.change_alert("b" * 32, AlertChange(verdict="harmless"), "guard")
    site.clock.set_forward(400 * DAY_S)
    site.advance(10)
    assert site.hub.cameras.get(snoozed).muted == "snooze"
    left = site.hub.alerts.get("b" * 32).dismissed_until - site.clock.now()
    assert left.total_seconds() == 3600 - 10
    site.hub.cameras.change(snoozed, CameraChange(snooze_s=5), "guard")
    site.clock.set_forward(-400 * DAY_S)
    site.advance(4)
    assert site.events("alert.opened", camera_id=snoozed) == []
    site.advance(2)
    assert (len(site.events("alert.opened", camera_id=snoozed)), site.events("alert.reminder")) == (
        1,
        [],
    )


def test_a_start_with_the_clock_behind_does_not_prolong_a_snooze(site):
    camera = site.add(snooze_s=5)
    site.clock.set_forward(-20 * DAY_S)
    site.restart(crash=True)
    site.clock.set_forward(20 * DAY_S)
    site.advance(6)
    assert site.hub.cameras.get(camera).muted is None
