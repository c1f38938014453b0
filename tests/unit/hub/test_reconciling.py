"""Whatever is lost between a worker and the hub, the two come to agree."""

from dataclasses import replace

import pytest

from plumewatch.cameras.faults import Fault, Reason
from plumewatch.fleet.events import WorkerMeasured
from plumewatch.hub.schemas.alerts import AlertChange
from plumewatch.judgement.episodes import Change
from plumewatch.judgement.judge import AlertState
from plumewatch.judgement.tamper import TamperKind
from plumewatch.worker.messages import AlertReport, CameraStatus, HealthReport, Statistics
from tests.unit.hub.played import SNAPSHOT, Site, fire

BURNING = fire(change=Change.UPDATED)


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path) as site:
        site.camera = site.add()
        yield site


def report_twice(site, *alerts, **status):
    for _ in range(2):
        site.report_statistics(site.camera, alerts, **status)


def test_an_opening_whose_recording_raised_is_a_fault_and_goes_out_with_its_picture(site):
    apply = site.hub.alerts.apply

    def fail_once(*_):
        site.hub.alerts.apply = apply
        raise TimeoutError

    site.hub.alerts.apply = fail_once
    site.report_alert(site.camera, fire())
    site.advance(1, silent=True)
    assert site.events("service.fault", reason="internal")
    assert site.events("alert.opened") == []
    report_twice(site, BURNING)
    report_twice(site, BURNING)
    (opened,) = site.events("alert.opened")
    assert site.hub.site.snapshot_jpeg(opened["data"]["id"]) == SNAPSHOT.annotated
    site.advance(60)
    assert site.events("service.recovered", reason="internal")


def test_a_repair_that_keeps_failing_undoes_no_other_cameras(site):
    other, apply = site.add("Gate"), site.hub.alerts.apply
    site.hub.alerts.apply = lambda tx, camera, *rest: (
        apply(tx, camera, *rest) if camera.id != other else 1 / 0
    )
    statuses = {
        key: CameraStatus(site.lease(key), (fire(key, Change.UPDATED),), None, None)
        for key in (site.camera, other)
    }
    for _ in range(2):
        site.report(WorkerMeasured(0, Statistics(statuses=statuses)))
    assert [event["data"]["camera_id"] for event in site.events("alert.opened")] == [site.camera]


def test_an_alarm_goes_ahead_of_lesser_events(site):
    other = site.add("Gate")
    fault = HealthReport(other, site.lease(other), Fault(Reason.STALLED, "its video has stopped"))
    site.report(fault, AlertReport(site.camera, site.lease(site.camera), fire(), None, 0, 0))
    assert [event["type"] for event in site.events()][-2:] == ["alert.opened", "camera.fault"]


def test_a_report_that_is_only_on_its_way_is_not_anticipated(site):
    site.report_statistics(site.camera, [BURNING])
    assert site.events("alert.opened") == []


def test_a_lost_escalation_is_announced_once(site):
    site.report_alert(site.camera, fire())
    worse = replace(BURNING, baseline=replace(BURNING.baseline, escalations=1))
    report_twice(site, worse)
    report_twice(site, worse)
    assert len(site.events("alert.escalated")) == 1


def test_a_worker_is_given_an_alert_that_it_lacks_and_told_again_of_a_resolved_one(site):
    site.report_alert(site.camera, fire())
    report_twice(site)
    assert site.worker.calls[-1][2].state is AlertState.OPEN
    assert site.events("alert.resolved") == []
    site.hub.change_alert(BURNING.alert_id, AlertChange(state="resolved"), "guard")
    site.worker.calls.clear()
    report_twice(site, BURNING)
    assert site.worker.calls[-1][2].state is AlertState.RESOLVED
    assert len(site.events("alert.opened")) == 1


def test_lost_reports_of_the_link_and_the_picture_are_made_up_for(site):
    stalled = Fault(Reason.STALLED, "its video has stopped")
    report_twice(site, fault=stalled, tamper=TamperKind.FROZEN, analysed=0)
    assert {e["data"]["reason"] for e in site.events("camera.fault")} == {"stalled", "frozen"}
    report_twice(site)
    assert site.events("camera.recovered", reason="frozen")
    assert site.hub.cameras.assignments.is_online(site.camera)


def test_a_camera_that_is_silently_not_analysed_is_a_fault_and_is_started_again(site):
    lease = site.lease(site.camera)
    site.advance(60)
    site.advance(15, silent=True)
    assert site.events("camera.fault") == []
    site.advance(3, silent=True)
    assert site.events("camera.fault", reason="not_analysed")
    assert site.lease(site.camera) != lease
    site.report_health(site.camera)
    assert site.events("camera.recovered", reason="not_analysed")


def test_time_in_which_the_hub_itself_was_frozen_is_not_held_against_a_camera(site):
    site.advance(600, step_s=600, silent=True)
    assert site.events("camera.fault") == []
