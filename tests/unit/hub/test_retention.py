import json
import os
from datetime import timedelta

from plumewatch.hub.feed import Feed
from plumewatch.hub.records import AlertFilter
from plumewatch.hub.retention import prune
from plumewatch.hub.vitals import Load
from plumewatch.store.journal import Journal
from plumewatch.store.tables import CameraRow, utc_now
from plumewatch.watch.incidents import Change, Finding
from plumewatch.worker.messages import CameraCounts, Snapshot, Statistics
from tests.unit.hub.test_alerts import BASELINE, SUBJECT, Desk

OPEN, OLD, NEW = (digit * 32 for digit in "012")


def site(path, url):
    desk = Desk(path, url)
    for age, alert_id in enumerate((OPEN, OLD, NEW)):
        for change in [Change.OPENED, *[Change.ENDED] * (alert_id != OPEN)]:
            with desk.journal.write() as tx:
                snapshot = Snapshot(b"x" * 1000, b"", ())
                desk.alerts.apply(
                    tx,
                    CameraRow(id="c", name="Yard", policy={}),
                    Finding(change, alert_id, SUBJECT, BASELINE),
                    snapshot,
                )
        for entry in desk.folder.evidence_files()[alert_id]:
            os.utime(entry, (age, age))
    return desk


def test_by_size_the_oldest_evidence_goes_but_never_an_open_alerts(tmp_path, database_url):
    desk = site(tmp_path, database_url)
    for most_bytes, left in ((2500, {OPEN, NEW}), (0, {OPEN})):
        prune(desk.journal, desk.folder, utc_now() - timedelta(1), most_bytes, desk.alerts.is_open)
        assert set(desk.folder.evidence_files()) == left
    assert len(desk.alerts.page(None, 10, AlertFilter()).items) == 4


def test_by_age_all_goes_but_what_stands_and_a_late_client_is_told_of_the_gap(
    tmp_path, database_url
):
    desk = site(tmp_path, database_url)
    prune(desk.journal, desk.folder, utc_now() + timedelta(1), 1e9, desk.alerts.is_open)
    assert [alert.id for alert in desk.alerts.page(None, 10, AlertFilter()).items] == [OPEN, "a"]
    assert set(desk.folder.evidence_files()) == {OPEN}
    assert [event.subject_id for event in desk.events()] == ["a", OPEN]
    feed = Feed(Journal(desk.engine))
    assert [[json.loads(text)["type"] for text in feed.open(since)[1]] for since in (0, 3, 6)] == [
        [],
        ["gap"],
        [],
    ]


def test_overload_is_looks_dropped_again_and_again_and_not_one_hiccup():
    load = Load()

    def after(seconds, stale):
        for second in seconds:
            load.add(Statistics({"a": CameraCounts(analysed=4, stale=stale)}), second)
        return bool(load.problem)

    assert [after(range(20), 0), after([20], 200), after(range(21, 50), 0)] == [False] * 3
    assert [after(range(50, 65), 5), after(range(65, 90), 0)] == [True, False]
