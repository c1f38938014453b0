import shutil
import tempfile
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from plumewatch.errors import ConflictError
from plumewatch.hub.alerts.archive import Archive
from plumewatch.hub.alerts.lifecycle import Alerts
from plumewatch.hub.schemas.alerts import AlertChange, AlertFilter
from plumewatch.hub.settings import Settings
from plumewatch.judgement.baselines import Baseline
from plumewatch.judgement.episodes import Change, Finding
from plumewatch.judgement.subjects import Subject
from plumewatch.store.database import open_database
from plumewatch.store.folder import DataFolder
from plumewatch.store.journal import Journal
from plumewatch.store.tables import CameraRow
from plumewatch.worker.messages import Snapshot

SUBJECT = Subject(0.5, (0, 0, 0.5, 0.5), ())
BASELINE = Baseline((0, 0, 0.4, 0.4), (), (("smoke", (0, 0, 0.4, 0.4)),))


class Desk:
    def __init__(self, path, url=None):
        self.folder = DataFolder(Path(path))
        self.engine = open_database(url or self.folder.database_url)
        self.journal = Journal(self.engine)
        self.archive = Archive(self.folder, None, self.journal.clock)
        self.alerts = Alerts(self.journal, self.archive, Settings(), lambda *_: None)
        self.do(Change.OPENED, b"first")

    def do(self, step, jpeg=None):
        if isinstance(step, AlertChange):
            with suppress(ConflictError):
                self.alerts.change("a", step, "guard", {}.get)
        else:
            with self.journal.write() as tx:
                finding = Finding(step, "a", SUBJECT, BASELINE)
                self.alerts.apply(
                    tx,
                    CameraRow(id="c", name="Yard", policy={}),
                    finding,
                    jpeg and Snapshot(b"", jpeg, ()),
                )
        self.archive.await_snapshots(30)
        return self.alerts.get("a")

    def events(self):
        return self.journal.events_after(0, 1000)


def test_an_escalation_reopens_and_takes_back_a_harmless_verdict(tmp_path, database_url):
    desk = Desk(tmp_path, database_url)
    desk.do(AlertChange(state="acknowledged", verdict="harmless"))
    assert desk.do(Change.UPDATED).state == "acknowledged"
    alert = desk.do(Change.ESCALATED, jpeg=b"picture")
    assert (alert.state, alert.acknowledged_by, alert.verdict) == ("open", "guard", None)
    assert desk.archive.snapshot(alert, "latest", clean=False) == b"picture"
    assert desk.archive.snapshot(alert, "opening", clean=False) == b"first"
    assert desk.do(Change.ENDED).dismissed_until is None


def test_growth_counts_from_the_same_baseline_after_a_restart(tmp_path):
    def restored():
        alerts = Alerts(desk.journal, desk.archive, Settings(), lambda *_: None)
        with desk.journal.write() as tx:
            return alerts.known_to_worker(tx, "c")[0]

    desk = Desk(tmp_path)
    assert restored().baseline == BASELINE
    desk.do(AlertChange(state="acknowledged"))
    assert restored().baseline.box == SUBJECT.box


def test_an_alert_goes_out_even_if_its_snapshot_cannot_be_kept(tmp_path, database_url):
    desk = Desk(tmp_path, database_url)
    shutil.rmtree(tmp_path / "evidence")
    desk.do(Change.ESCALATED, jpeg=b"picture")
    assert desk.events()[-1].type == "alert.escalated"


steps = st.sampled_from(Change) | st.builds(
    AlertChange,
    state=st.sampled_from([None, "open", "acknowledged", "resolved"]),
    verdict=st.sampled_from([None, "real", "false"]),
)


@settings(max_examples=40)
@given(script=st.lists(steps, max_size=10))
def test_the_log_always_tells_the_alerts_whole_story(migrated, script):
    with tempfile.TemporaryDirectory() as folder:
        desk = Desk(shutil.copytree(migrated, folder, dirs_exist_ok=True))
        for step in script:
            alert = desk.do(step)
            assert desk.events()[-1].data == alert.model_dump(mode="json")
            assert desk.alerts.page(None, 10, AlertFilter()).items == [alert]
            assert desk.alerts.unresolved == (alert.state != "resolved")
        kinds = [event.type for event in desk.events()]
        resolved = [event.data["state"] == "resolved" for event in desk.events()]
        assert kinds.count("alert.opened") == 1
        assert kinds.count("alert.resolved") == resolved[-1]
        assert resolved == sorted(resolved)


def test_the_history_is_filtered_by_time_and_by_having_no_verdict(tmp_path, database_url):
    desk = Desk(tmp_path, database_url)
    opened_at, second = desk.alerts.get("a").opened_at, timedelta(seconds=1)
    filters = [
        {"opened_from": opened_at, "opened_before": opened_at + second, "verdict": "none"},
        {"opened_from": opened_at + second},
        {"opened_before": opened_at},
        {"verdict": "real"},
    ]
    pages = [desk.alerts.page(None, 10, AlertFilter(**only)) for only in filters]
    assert [len(page.items) for page in pages] == [1, 0, 0, 0]
