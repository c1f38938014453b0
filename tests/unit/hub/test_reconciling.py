"""Whatever is lost between a worker and the hub, the two come to agree."""

import threading
from dataclasses import replace

import pytest

from plumewatch.cameras.faults import Fault, Reason
from plumewatch.hub import reconciling
from plumewatch.hub.schemas.records import AlertChange
from plumewatch.judgement.episodes import Change
from plumewatch.judgement.judge import AlertState
from plumewatch.judgement.tamper import TamperKind
from tests.support.network import eventually
from tests.unit.hub.played import SNAPSHOT, fire, site_in

BURNING = fire(change=Change.UPDATED)


@pytest.fixture
def site(tmp_path):
    with site_in(tmp_path) as site:
        site.camera = site.add()
        site.report_health(site.camera)
        yield site


def report_twice(site, *alerts, **status):
    for _ in range(2):
        site.report_statistics(site.camera, alerts, **status)
        site.settle()


def test_an_opening_whose_recording_raised_is_a_fault_and_goes_out_with_its_picture(site):
    apply = site.hub.alerts.apply

    def fail_once(*_):
        site.hub.alerts.apply = apply
        raise TimeoutError

    site.hub.alerts.apply = fail_once
    site.report_alert(site.camera, fire())
    site.await_event("service.fault", reason="internal")
    assert site.events("alert.opened") == []
    report_twice(site, BURNING)
    report_twice(site, BURNING)
    (opened,) = site.events("alert.opened")
    assert site.hub.snapshot_jpeg(opened["data"]["id"]) == SNAPSHOT.annotated


def test_an_alarm_goes_ahead_of_lesser_entries(site):
    released = threading.Event()
    site.hub.writer.submit(lambda _: released.wait())
    for _ in range(500):
        site.hub.writer.submit(lambda tx: tx.record("scene.done", "s", {}))
    site.report_alert(site.camera, fire())
    released.set()
    site.await_event("alert.opened")
    assert [event["type"] for event in site.seen].index("alert.opened") < 200


def test_a_report_that_is_only_on_its_way_is_not_anticipated(site):
    site.report_statistics(site.camera, [BURNING])
    site.settle()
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
    assert site.hub.fleet.calls[-1][2].standing is AlertState.OPEN
    assert site.events("alert.resolved") == []
    site.hub.change_alert(BURNING.alert_id, AlertChange(state="resolved"), "guard")
    site.hub.fleet.calls.clear()
    report_twice(site, BURNING)
    assert site.hub.fleet.calls[-1][2].standing is AlertState.RESOLVED
    assert len(site.events("alert.opened")) == 1


def test_lost_reports_of_the_link_and_the_picture_are_made_up_for(site):
    stalled = Fault(Reason.STALLED, "its video has stopped")
    report_twice(site, fault=stalled, trouble=TamperKind.FROZEN, analysed=0)
    assert {e["data"]["reason"] for e in site.events("camera.fault")} == {"stalled", "frozen"}
    report_twice(site)
    assert site.events("camera.recovered", reason="frozen")
    assert site.camera in site.hub.cameras.leases.online


def test_a_camera_that_is_silently_not_analysed_is_a_fault_and_is_started_again(site, monkeypatch):
    monkeypatch.setattr(reconciling, "_GAPS_ONLINE", 0.15)
    lease = site.lease(site.camera)
    site.await_event("camera.fault", reason="not_analysed")
    eventually(lambda: site.lease(site.camera) != lease)
    site.report_health(site.camera)
    site.await_event("camera.recovered", reason="not_analysed")
