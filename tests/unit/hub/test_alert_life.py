"""Muting, timelines, changed cameras and undone verdicts, with a real judge and a real hub."""

import csv
import io
import random

import numpy as np
import pytest

from plumewatch.errors import ConflictError, NotFoundError
from plumewatch.hub.alerts.exports import history_csv
from plumewatch.hub.schemas.alerts import AlertFilter
from plumewatch.judgement.episodes import Change
from plumewatch.store.tables import AlertRow, AuditRow
from plumewatch.vision.opinions import Opinion
from tests.support.scene import ABOVE, FAR, LARGE, fire, smoke
from tests.unit.hub.managed import ManagedScene
from tests.unit.hub.played import Site

CALLS = ("alert.opened", "alert.escalated", "alert.reminder")
# The scene's clock starts at noon.
UNTIL_ONE = {"time_zone": "UTC", "armed": [{"start": "06:00", "end": "13:00"}]}
NIGHTS = {"time_zone": "UTC", "armed": [{"start": "18:00", "end": "06:00"}]}
LEFT, RIGHT = ([[x, 0.0], [x + 0.5, 0.0], [x + 0.5, 1.0], [x, 1.0]] for x in (0.0, 0.5))
HOUR_S = 3600


@pytest.fixture
def scene(data_dir):
    with Site(data_dir) as site:
        yield ManagedScene(site)


def filed(scene):
    text = "".join(history_csv(scene.alerts, AlertFilter())).lstrip("\ufeff")
    return list(csv.DictReader(io.StringIO(text)))


def test_reminders_come_on_time_and_an_acknowledgement_only_puts_them_off(scene):
    times = scene.site.settings
    scene.show(10, fire())
    assert scene.heard() == ["alert.opened"]
    for wait_s in (times.remind_after_s, times.remind_after_s, times.acknowledge_for_s):
        if wait_s == times.acknowledge_for_s:
            scene.decide(state="acknowledged")
        scene.wait(wait_s - 1)
        assert scene.heard() == []
        scene.wait(1)
        assert scene.heard() == ["alert.reminder"]
    assert (scene.alerts.get("1").state, scene.alerts.get("1").acknowledged_by) == ("open", "guard")


def test_a_resolved_fire_alerts_again_unless_it_was_dismissed(scene):
    scene.show(10, fire())
    scene.decide(state="resolved")
    assert scene.show(10, fire()) == ["opened 2"]
    scene.wait(1)
    assert scene.decide("2", state="resolved", verdict="harmless").dismissed_until
    assert scene.show(10, fire()) == []
    scene.set(paused=True)
    scene.set(paused=False)
    assert scene.show(10, fire()) == []
    assert scene.decide("2", verdict=None).state == "open"
    scene.cameras.delete(scene.camera_id, "admin")
    history = scene.alerts.page(None, 9, AlertFilter(camera_id=scene.camera_id)).items
    assert [(a.id, a.resolution) for a in history] == [("2", "camera_deleted"), ("1", "operator")]


def test_memory_has_each_cameras_own_alerts_until_they_are_old(scene):
    def known(camera_id):
        with scene.journal.write() as tx:
            return [alert.alert_id for alert in scene.alerts.known_to_worker(tx, camera_id)]

    other = scene.site.add("Gate")
    scene.show(10, fire())
    assert (known(scene.camera_id), known(other)) == (["1"], [])
    assert scene.alerts.cameras_with_unresolved() == {scene.camera_id}
    scene.show(40)
    assert (known(scene.camera_id), scene.alerts.cameras_with_unresolved()) == (["1"], set())
    scene.wait(2 * HOUR_S)
    assert known(scene.camera_id) == []


def test_a_snooze_outlasts_a_restart_and_shows_until_it_ends(scene):
    def shown():
        camera, (summary,) = scene.cameras.get(scene.camera_id), scene.cameras.summaries()
        return camera.muted, bool(camera.snoozed_until), summary.muted

    scene.set(snooze_s=HOUR_S)
    scene.show(10, fire())
    scene.restart()
    scene.wait(HOUR_S - 1)
    assert (shown(), scene.heard()) == (("snooze", True, "snooze"), ["camera.muted", "alert.muted"])
    metrics = scene.site.hub.metrics.render(scene.site.hub.stats()).decode()
    assert f'camera_muted{{camera_id="{scene.camera_id}"}} 1.0' in metrics
    scene.wait(1)
    assert (shown(), scene.heard()) == ((None, False, None), ["camera.unmuted", "alert.opened"])
    scene.set(schedule=NIGHTS)
    scene.set(sensitivity="high")
    assert (shown(), scene.alerts.get("1").muted) == (("schedule", False, "schedule"), False)


def test_an_alarm_outlasts_the_schedules_end_and_a_snooze_answers_it(scene):
    scene.set(schedule=UNTIL_ONE)
    scene.show(10, smoke())
    scene.wait(2 * HOUR_S)
    assert scene.cameras.get(scene.camera_id).muted == "schedule"
    scene.decide(state="acknowledged")
    scene.show(10, smoke(), fire(LARGE))
    assert scene.heard() == ["camera.muted", "alert.opened", "alert.reminder", "alert.escalated"]
    scene.show(10, smoke(), fire(LARGE), fire(FAR))
    assert scene.heard() == ["alert.muted"]
    scene.set(snooze_s=60)
    scene.wait(HOUR_S)
    assert scene.heard() == ["camera.muted", "alert.muted", "camera.unmuted"]


def test_a_muted_alert_is_no_alarm_until_it_outlasts_the_muting(scene):
    scene.set(snooze_s=HOUR_S)
    scene.show(10, smoke())
    scene.show(10, smoke(), fire(LARGE))
    scene.wait(HOUR_S / 2)
    assert scene.heard() == ["camera.muted", "alert.muted", "alert.muted"]
    scene.wait(HOUR_S)
    assert scene.heard() == ["camera.unmuted", "alert.opened"]
    assert scene.story() == ["opened", "escalated", "unmuted", "announced"]


def test_the_first_call_of_one_that_was_acknowledged_while_muted_is_its_opening(scene):
    scene.set(snooze_s=HOUR_S)
    scene.show(10, fire())
    scene.decide(state="acknowledged")
    scene.set(snooze_s=0)
    assert scene.heard() == ["camera.muted", "alert.muted", "camera.unmuted"]
    scene.wait(HOUR_S)
    assert scene.heard() == ["alert.opened"]


@pytest.mark.parametrize(("grows", "call"), [(False, "alert.reminder"), (True, "alert.escalated")])
def test_growth_during_a_snooze_is_told_at_its_end(scene, grows, call):
    scene.show(10, smoke())
    scene.set(snooze_s=60)
    scene.show(10, smoke(), *[fire(LARGE)] * grows)
    scene.set(snooze_s=0)
    assert scene.heard()[-1] == call


@pytest.mark.parametrize(("sirens", "family"), [(False, "drill"), (True, "alert")])
def test_only_a_drill_with_sirens_has_an_alarms_types(scene, sirens, family):
    scene.marks = {"drill": True, "sirens": sirens}
    scene.show(10, smoke())
    scene.show(10, smoke(), fire(LARGE))
    # The hub's other periodic tasks would end a drill that it has not started.
    scene.site.clock.advance(HOUR_S)
    with scene.journal.write() as tx:
        scene.alerts.remind(tx)
    scene.decide(state="acknowledged")
    scene.decide(verdict="false")
    scene.decide(verdict=None)
    news = {"opened", "escalated", "reminder", "updated", "resolved"}
    assert {event.type for event in scene.events()} == {f"{family}.{each}" for each in news}
    assert scene.alerts.get("1").state == "resolved"


def test_each_muting_and_its_end_is_announced_but_no_turn_of_a_schedule(scene):
    for change in ({"snooze_s": 90}, {"paused": True}, {"name": "Bay"}, {"schedule": NIGHTS}):
        scene.set(**change)
    for _ in range(3):
        scene.wait(7 * HOUR_S)
    scene.set(paused=False, schedule=None, snooze_s=0)
    scene.set(labels=["fire"])
    scene.set(labels=["fire", "smoke"])
    scene.cameras.delete(scene.camera_id, "admin")
    events = scene.events()
    assert [(e.type, e.data["reason"], e.data["by"]) for e in events] == [
        ("camera.muted", "snooze", "admin"),
        ("camera.muted", "pause", "admin"),
        ("camera.muted", "schedule", "admin"),
        ("camera.unmuted", "snooze", None),
        ("camera.unmuted", "pause", "admin"),
        ("camera.unmuted", "schedule", "admin"),
        ("camera.muted", "labels", "admin"),
        ("camera.unmuted", "labels", "admin"),
        ("camera.muted", "deleted", "admin"),
    ]
    assert [event.data["until"] for event in events[:2]] == ["2027-01-04T12:01:30Z", None]
    assert "daily 18:00 to 06:00 (UTC)" in events[2].data["message"]
    assert "its pause still" in events[3].data["message"]


def test_the_audit_has_old_and_new_values_and_no_secret(scene):
    scene.set(snooze_s=30 * 86_400, sensitivity="low", name="Yard")
    scene.set(url="rtsp://guard:first-secret@127.0.0.1:8554/path-secret?password=second-secret")
    scene.set(url="rtsp://127.0.0.1:8554/b?password=third-secret", password="fourth-secret")
    with scene.journal.read() as session:
        details = [row.detail for row in session.query(AuditRow).order_by(AuditRow.number)]
    assert details[1] == (
        'snoozed_until: null → "2027-02-03T12:00:00Z"; sensitivity: "normal" → "low"'
    )
    assert 'url: "rtsp://127.0.0.1" → "rtsp://127.0.0.1:8554"' in details[2]
    assert details[3] == "url's path: changed; password: changed"
    assert "-secret" not in "".join(details)


def test_the_timeline_keeps_each_acknowledgement_through_reminders_and_a_restart(scene):
    scene.show(10, smoke())
    scene.decide(state="acknowledged", by="Ada")
    for _ in range(3):
        scene.wait(HOUR_S)
    assert (scene.alerts.get("1").state, scene.alerts.get("1").acknowledged_by) == ("open", "Ada")
    scene.decide(state="acknowledged", verdict="real", by="Ben")
    scene.show(10, smoke(), fire(LARGE))
    scene.show(40)
    scene.wait(2 * HOUR_S)
    scene.restart()
    assert [(e.what, e.by, e.count) for e in scene.alerts.timeline("1")] == [
        ("opened", None, 1),
        ("acknowledged", "Ada", 1),
        ("reminded", None, 3),
        ("judged", "Ben", 1),
        ("acknowledged", "Ben", 1),
        ("escalated", None, 1),
        ("resolved", None, 1),
    ]
    assert filed(scene)[0]["acknowledged_by"] == "Ben"


def test_the_history_has_the_peak_and_marks_as_muted_only_what_called_nobody(scene):
    for duration_s, score in ((5, 0.7), (4, 0.95), (30, 0.6)):
        scene.show(duration_s, fire(score=score))
    scene.set(snooze_s=HOUR_S)
    assert filed(scene)[0]["muted"] == "no"
    scene.show(40)
    scene.show(10, fire())
    scene.show(40)
    unheard, heard = filed(scene)
    assert (unheard["muted"], heard["muted"], scene.alerts.get("1").muted) == ("yes", "no", False)
    assert (float(heard["score"]) > 0.9, scene.alerts.get("1").score < 0.7) == (True, True)


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize(
    ("change", "still_shown", "resolution"),
    [
        ({"exclude": [LEFT]}, [fire(), smoke(ABOVE)], "camera_changed"),
        ({"include": [RIGHT]}, [fire(), smoke(ABOVE)], "camera_changed"),
        ({"labels": ["smoke"]}, [fire(), smoke(ABOVE)], "camera_changed"),
        ({"min_size": 0.5}, [fire(), smoke(ABOVE)], "camera_changed"),
        ({"sensitivity": "low"}, [], "camera_changed"),
        ({"url": "rtsp://127.0.0.1/b"}, [], "camera_changed"),
        ({"preset": "lookout"}, [], "camera_changed"),
        (None, [], "camera_changed"),
        ({"url": "rtsp://127.0.0.1/b"}, [fire(), smoke(ABOVE)], "clear"),
        ({"sensitivity": "low"}, [fire(), smoke(ABOVE)], "clear"),
        ({"exclude": [RIGHT]}, [], "clear"),
        ({"name": "Bay", "transport": "udp"}, [], "clear"),
    ],
)
def test_an_end_is_clear_only_if_the_camera_still_watched_the_fire(
    scene, change, still_shown, resolution, restarts
):
    assert scene.show(10, fire(), smoke(ABOVE)) == ["opened 1"]
    if change:
        scene.set(**change)
    else:
        scene.cameras.accept_view(scene.camera_id, "admin")
    scene.show(10, *still_shown)
    if restarts:
        scene.restart()
    scene.show(scene.judge.rules.resolve_after_s + 10)
    assert scene.alerts.get("1").resolution == resolution


def test_the_verifier_keeps_no_alarm_going_for_what_a_zone_now_leaves_out(scene):
    scene.ask = lambda asked: [
        Opinion(-6.0 if q.is_earlier else 5.0, 5.0, np.ones(4)) for q in asked
    ]
    scene.show(10, fire())
    scene.set(exclude=[LEFT])
    assert scene.show(40, fire()) == ["ended 1"]
    assert scene.alerts.get("1").resolution == "camera_changed"


@pytest.mark.parametrize("correction", [{"verdict": None}, {"verdict": "real"}])
@pytest.mark.parametrize("mishap", [None, "restart", "pause"])
@pytest.mark.parametrize("verdict", ["false", "harmless"])
def test_undoing_a_verdict_brings_the_same_alarm_back(scene, verdict, mishap, correction):
    scene.show(10, fire())
    scene.decide(verdict=verdict)
    scene.wait(HOUR_S / 2)
    if mishap == "restart":
        scene.restart()
    scene.set(paused=mishap == "pause")
    scene.heard()
    alert = scene.decide(**correction)
    assert (alert.state, alert.resolution, alert.dismissed_until) == ("open", None, None)
    scene.wait(HOUR_S)
    assert scene.heard() == ["alert.opened", "alert.reminder"]
    scene.set(paused=False)
    assert scene.show(60, fire()) + scene.show(40) == ["ended 1"]
    assert scene.show(10, fire()) == ["opened 2"]


@pytest.mark.parametrize("story", ["days", "went out", "resolved", "replaced", "deleted", "asked"])
def test_a_correction_that_is_only_for_the_history_calls_nobody(scene, story):
    scene.show(10, fire())
    if story == "went out":
        scene.show(40)
    if story == "resolved":
        scene.decide(state="resolved")
    scene.decide(verdict="false")
    if story == "days":
        scene.wait(72 * HOUR_S)
    if story == "replaced":
        assert scene.show(10, fire(LARGE)) == ["opened 2"]
    if story == "deleted":
        scene.cameras.delete(scene.camera_id, "admin")
    scene.heard()
    alert = scene.decide(verdict="real", **({"state": "resolved"} if story == "asked" else {}))
    assert (alert.state, alert.verdict, alert.dismissed_until) == ("resolved", "real", None)
    assert scene.heard() == []
    with pytest.raises(ConflictError):
        scene.decide(state="open")


def test_a_later_alert_that_called_nobody_does_not_stand_in_for_an_undone_one(scene):
    scene.show(10, fire())
    scene.decide(verdict="false")
    scene.set(schedule=NIGHTS)
    assert scene.show(10, fire(LARGE)) == ["opened 2"]
    scene.decide(verdict=None)
    assert scene.heard()[-2:] == ["alert.muted", "alert.opened"]


def test_findings_that_come_twice_change_nothing_and_a_lost_escalation_is_made_up(scene):
    scene.show(10, smoke())
    scene.reports = False
    assert scene.show(10, smoke(), fire(LARGE)) == ["escalated 1"]
    (now,) = scene.judge.open_alerts
    scene.report(now)
    assert scene.heard() == ["alert.opened", "alert.escalated"]
    scene.report(now)
    scene.decide(state="acknowledged")
    for _, finding in scene.log:
        if finding.change is not Change.UPDATED:
            scene.report(finding)
    assert [event.data["state"] for event in scene.events()] == ["acknowledged"]


def test_a_change_that_fails_leaves_nothing_in_memory(scene):
    scene.show(10, fire())
    scene.decide(state="resolved")
    scene.site.clock.advance(24 * HOUR_S)
    with pytest.raises(ZeroDivisionError), scene.journal.write() as tx:
        scene.alerts.forget_old(tx)
        raise ZeroDivisionError
    assert scene.alerts.is_recent("1")


def test_an_old_alert_is_read_before_the_journal_is_held(scene, monkeypatch):
    scene.show(10, fire())
    scene.show(40)
    scene.wait(2 * HOUR_S)
    steps = []
    for name in ("read", "write"):
        real = getattr(scene.journal, name)
        monkeypatch.setattr(
            scene.journal, name, lambda name=name, real=real, **k: steps.append(name) or real(**k)
        )
    scene.decide(verdict="real")
    assert set(steps[:-1]) == {"read"} and steps[-1] == "write"


def test_a_deleted_alert_stays_deleted_and_keeps_nothing_quiet(scene):
    scene.show(10, fire())
    with pytest.raises(ConflictError), scene.journal.write() as tx:
        scene.alerts.forget(tx, "1")
    scene.decide(verdict="false")
    with scene.journal.write() as tx:
        scene.alerts.forget(tx, "1")
        tx.remove(AlertRow(id="1"))
    scene.report(scene.log[0][1])
    with pytest.raises(NotFoundError):
        scene.alerts.get("1")
    assert scene.show(10, fire()) == ["opened 2"]


@pytest.mark.parametrize("seed", range(6))
def test_whoever_acts_on_each_call_is_right_whatever_happens(scene, seed):
    rng = random.Random(seed)

    def decide(**change):
        for alert in scene.alerts.page(None, 1, AlertFilter()).items:
            if "state" not in change or alert.state != "resolved":
                scene.decide(alert.id, **change)

    steps = [
        lambda: scene.show(6, smoke()),
        lambda: scene.show(6, smoke(), fire(LARGE)),
        lambda: scene.show(36),
        lambda: scene.wait(rng.choice([60, HOUR_S / 2, 7 * HOUR_S])),
        lambda: scene.set(snooze_s=rng.choice([0, 600])),
        lambda: scene.set(schedule=rng.choice([None, UNTIL_ONE, NIGHTS])),
        lambda: decide(state="acknowledged"),
        lambda: decide(verdict=rng.choice(["false", None, "real"])),
        scene.restart,
    ]
    called, calls = set(), 0
    scene.show(6, smoke())
    for _ in range(40):
        before = {alert.id: alert for alert in scene.alerts.standing()}
        rng.choice(steps)()
        for event in scene.events():
            if event.type in CALLS:
                assert (event.data["muted"], event.data["state"]) == (False, "open")
                assert (event.type == "alert.opened") == (event.subject_id not in called)
                called, calls = called | {event.subject_id}, calls + 1
            elif event.type == "alert.resolved":
                called.discard(event.subject_id)
        standing, muted = scene.alerts.standing(), scene.cameras.get(scene.camera_id).muted
        assert {alert.id for alert in standing} == {f.alert_id for f in scene.judge.open_alerts}
        for alert in standing:
            assert alert.muted or alert.state != "open" or alert.id in called
            if alert.muted:
                was_muted = alert.id not in before or before[alert.id].muted
                assert muted == "snooze" or (muted == "schedule" and was_muted)
    assert calls
