"""Retention, in a hub whose clocks are passed in and whose workers are scripted."""

import json
import logging
import os
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plumewatch.clock import SimulatedClock
from plumewatch.errors import ConflictError, NotFoundError
from plumewatch.hub.schemas.alerts import AlertChange, AlertFilter
from plumewatch.hub.settings import Settings
from plumewatch.judgement.appearances import HeldBack
from plumewatch.store.ages import Ages
from plumewatch.store.database import open_database
from plumewatch.store.event_log import EventLog
from plumewatch.store.journal import Journal
from plumewatch.worker.messages import HeldBackReport
from tests.support.network import eventually
from tests.unit.hub.test_look_alikes import FOG, LAMP, SIGN, Site, look

DAY_S, YEAR_S = 86_400, 365 * 86_400


class AgingSite(Site):
    def restart(self, clock_set_by_s=0):
        self.stop()
        self.clock.set_forward(clock_set_by_s)
        self.__enter__()

    def ended(self, verdict=None, box=LAMP):
        alert_id = self.alert(look(box))
        self.hub.change_alert(alert_id, AlertChange(state="resolved", verdict=verdict), "guard")
        eventually(lambda: len(self.hub.folder.evidence_files().get(alert_id, ())) == 5)
        return alert_id

    def hold_back(self, camera):
        count, held = len(self.hub.held_back), HeldBack("fire", 0.7, LAMP, 0.02, learnt=False)
        self.hub.held_back.keep(HeldBackReport(camera, held, b"crop"), "Yard", self.clock.now())
        eventually(lambda: len(self.hub.held_back) > count)

    def after(self, days):
        """The alerts that are left, which must be those that have evidence and events."""
        self.clock.advance(days * DAY_S)
        self.hub.prune()
        listed = {alert.id for alert in self.hub.alerts.page(None, 99, AlertFilter()).items}
        events = self.hub.journal.events_after(0, 999)
        assert {e.subject_id for e in events if e.type == "alert.opened"} == listed
        assert set(self.hub.folder.evidence_files()) == listed
        return listed

    def audit(self):
        return [(entry.action, entry.subject_id) for entry in self.hub.audit(None, 99).items]


@pytest.fixture
def site(tmp_path, request):
    on_postgres = getattr(request, "param", "") == "postgresql"
    url = request.getfixturevalue("postgres").new_database() if on_postgres else None
    with AgingSite(tmp_path, url) as site:
        yield site


on_both = pytest.mark.parametrize("site", ["sqlite", "postgresql"], indirect=True)


@on_both
def test_by_age_all_goes_but_what_stands_or_is_real_and_the_log_says_so(site, caplog):
    caplog.set_level(logging.INFO)
    real, old, standing = site.ended("real"), site.ended("false"), site.alert(look(SIGN))
    assert site.after(89.9) == {real, old, standing}
    assert "Delet" not in caplog.text
    assert site.after(0.2) == site.after(1000) == {real, standing}
    assert site.audit() == [("alert.changed", real)]
    assert f"Deleting the old alerts {old}" in caplog.text
    assert "older than 90 days: look-alike offers 1, alerts 1, audit entries" in caplog.text
    assert json.loads(EventLog(site.hub.journal).open(1)[1][0])["type"] == "gap"
    site.hub.change_alert(real, AlertChange(verdict=None), "guard")
    site.after(1)
    assert site.after(90.1) == {standing}


def test_a_clock_a_year_ahead_deletes_nothing_however_often_it_starts(site):
    old = site.ended("false")
    site.hold_back(site.camera)
    site.after(1)
    audit = site.audit()
    for set_by_s in (YEAR_S, 0, 0, -YEAR_S, YEAR_S, YEAR_S):
        site.restart(set_by_s)
        assert site.after(0.5) == {old}
    site.clock.set_forward(YEAR_S)
    assert site.after(0.5) == {old}
    assert (site.audit(), len(site.listed()), len(site.hub.held_back)) == (audit, 1, 1)


def test_after_a_year_off_old_and_new_records_each_get_their_days(site):
    old = site.ended()
    site.after(30)
    site.restart(YEAR_S)
    new = site.ended()
    assert [site.after(days) for days in (59, 2, 28, 2)] == [{old, new}, {new}, {new}, set()]


@pytest.mark.parametrize(
    ("site", "wrong_by_s"), [("sqlite", -20 * YEAR_S), ("postgresql", YEAR_S)], indirect=["site"]
)
def test_what_a_short_run_stamped_by_a_wrong_clock_gets_its_days_and_no_more(site, wrong_by_s):
    site.after(0)
    site.restart(wrong_by_s)
    stamped = site.ended("false")
    site.restart(-wrong_by_s)
    assert [site.after(days) for days in (0, 89, 2)] == [{stamped}, {stamped}, set()]
    assert (site.audit(), site.listed()) == ([], [])


def test_held_back_crops_go_after_a_week_or_with_their_camera(site):
    other = site.add_camera()
    site.hold_back(site.camera), site.hold_back(other)
    site.hub.cameras.delete(other, "admin")
    site.after(6.9)
    assert [held.camera_id for held in site.hub.held_back.page(None, None, 9).items] == [
        site.camera
    ]
    site.after(0.2)
    assert list(site.hub.folder.held_back.iterdir()) == []


def test_by_size_the_oldest_evidence_goes_but_never_an_open_or_real_alerts(site, caplog):
    caplog.set_level(logging.INFO)
    standing, real, old, new = (
        site.alert(look(SIGN)),
        site.ended("real"),
        site.ended(),
        site.ended(),
    )
    for alert_id in (standing, real, old, new):
        site.hub.folder.evidence(alert_id).clip.write_bytes(bytes(100_000))
    for entry in site.hub.folder.evidence_files()[new]:
        os.utime(entry, (0, 0))
    for most_bytes, left in ((250_000, {standing, real, new}), (0, {standing, real})):
        site.hub.pruner.settings = Settings(keep_gb=most_bytes / 1e9)
        site.hub.prune()
        assert set(site.hub.folder.evidence_files()) == left
    assert len(site.hub.alerts.page(None, 10, AlertFilter()).items) == 4
    assert f"the evidence of the alerts {old}" in caplog.text


def test_a_deleted_alert_leaves_an_audit_entry_and_what_was_learnt(site):
    def delete(alert_id):
        site.hub.pruner.delete_alert(site.hub.alerts, alert_id, "admin")

    learnt = site.teach(look(SIGN))
    false, standing = site.ended("false"), site.alert(look(FOG))
    with pytest.raises(ConflictError):
        delete(standing)
    delete(false), delete(learnt.alert_id)
    assert set(site.hub.folder.evidence_files()) == {standing}
    site.hub.folder.evidence(false).clip.write_bytes(b"a clip that came late")
    site.hub.pruner.run()
    for _ in range(2):
        with pytest.raises(NotFoundError):
            site.hub.alerts.get(false)
        assert set(site.hub.folder.evidence_files()) == {standing}
        assert (site.listed(), ("alert.deleted", false) in site.audit()) == ([learnt], True)
        site.restart()


_STEPS = st.tuples(
    st.sampled_from(["runs", "stops", "starts wrong", "is set wrong"]),
    st.floats(0, 20 * DAY_S),
    st.sampled_from([0, 7200, 2 * DAY_S, -2 * DAY_S, YEAR_S, -YEAR_S]),
)


@settings(max_examples=25)
@given(st.lists(_STEPS, max_size=15))
def test_no_clock_makes_a_stamp_old_early_and_each_is_old_in_the_end(tmp_path_factory, steps):
    engine = open_database(f"sqlite:///{tmp_path_factory.mktemp('ages')}/a.db")
    clock, kept, true_s, wrong_by_s = SimulatedClock(), timedelta(90), 0.0, 0
    journal = Journal(engine, clock=clock)
    counting, stamps = Ages(journal, kept), []
    for what, seconds, error_s in steps:
        stamps.append((clock.now(), true_s))
        counting.store()
        clock.advance(seconds)
        true_s += seconds
        if what.endswith("wrong"):
            clock.set_forward(error_s - wrong_by_s)
            wrong_by_s = error_s
        if what.startswith("st"):
            counting = Ages(journal, kept)
        counting.advance()
        for stamp, made_s in stamps:
            assert not counting.is_older(stamp, timedelta(days=4, seconds=true_s - made_s))
    clock.set_forward(10 * YEAR_S)
    clock.advance(100 * DAY_S)
    counting.advance()
    assert all(counting.is_older(stamp, kept) for stamp, _ in stamps)
    engine.dispose()


def test_a_site_that_stops_each_night_counts_whole_days(tmp_path):
    clock = SimulatedClock()
    journal = Journal(open_database(f"sqlite:///{tmp_path}/a.db"), clock=clock)
    stamp, old = clock.now(), []
    for _ in range(12):
        (counting := Ages(journal, timedelta(90))).store()
        old.append(counting.is_older(stamp, timedelta(10)))
        clock.set_forward(DAY_S)
    assert old == [False] * 11 + [True]
