"""Look-alikes from a verdict to the camera's watch, in a hub whose workers are scripted."""

import threading
from contextlib import ExitStack
from itertools import count

import numpy as np
import pytest

from plumewatch.errors import ConflictError, NotFoundError
from plumewatch.fleet.backend import Workers
from plumewatch.hub.alerts import look_alikes
from plumewatch.hub.hub import Hub
from plumewatch.hub.schemas.records import AlertChange, AlertFilter, LookAlikeFilter, NewCamera
from plumewatch.hub.settings import Settings
from plumewatch.judgement.appearances import Appearance
from plumewatch.judgement.baselines import Baseline
from plumewatch.judgement.episodes import Change, Finding
from plumewatch.judgement.subjects import Subject
from plumewatch.store import ages
from plumewatch.vision.devices import Device
from plumewatch.vision.pictures import decode_picture, encode_jpeg
from plumewatch.worker.messages import AlertReport, Engine, Snapshot, Statistics
from tests.support.network import eventually

LAMP, SIGN, FOG = (0.1, 0.1, 0.2, 0.2), (0.7, 0.7, 0.8, 0.8), (0.0, 0.0, 1.0, 0.6)
JPEG = encode_jpeg(np.full((90, 160, 3), 200, np.uint8))


def look(box, features=(0.5, 0.5, 0.5, 0.5)):
    return Appearance("fire", box, 0.25, 1.5, features)


class ScriptedWorkers(Workers):
    """Keeps what each camera's watch has been told."""

    most_cameras, cores, engine = 10, 1, Engine(Device.CPU, "")

    def __init__(self, config, listener, term):
        self.listener, self.leases, self.learnt = listener, {}, {}

    def __len__(self):
        return 1

    def start(self, interrupted):
        self.listener.on_worker_ready(lambda _: True)

    def set_camera(self, assignment, beside=None):
        self.leases[assignment.camera_id] = assignment.lease
        self.learnt[assignment.camera_id] = assignment.learnt

    def tell(self, camera_id, method, *arguments):
        if method == "set_learnt":
            (self.learnt[camera_id],) = arguments

    def strand(self):
        return ()

    def is_ready(self, camera_id):
        return True

    stop = problem = remove_camera = lambda *_: None


class Site:
    def __init__(self, folder, database_url):
        self._folder, self._url, self._numbers = folder, database_url, count()
        self.running = ExitStack()
        self.restart()
        self.camera = self.add_camera()

    def restart(self, verifier=b"first"):
        self.running.close()
        (file := self._folder / "verifier.onnx").write_bytes(verifier)
        settings = Settings(data_dir=self._folder / "data", database_url=self._url, verifier=file)
        self.hub = self.running.enter_context(Hub(settings, "", threading.Event(), ScriptedWorkers))
        self.settle()

    def settle(self):
        """The second entry runs once the first one's transaction is stored."""
        for done in (threading.Event(), threading.Event()):
            self.hub.writer.submit(lambda _, done=done: done.set())
            eventually(done.is_set, pause_s=0.005)

    def add_camera(self):
        return self.hub.cameras.add(NewCamera(name="Yard", url="rtsp://127.0.0.1/a"), "a").id

    def report(self, *looks, camera=None, alert_id=None, change=Change.OPENED, verified=True):
        camera, alert_id = camera or self.camera, alert_id or f"{next(self._numbers):032x}"
        subject = Subject(0.9, looks[0].box, (looks[0].box,))
        finding = Finding(
            change, alert_id, subject, Baseline.of(subject), verified=verified, appearances=looks
        )
        snapshot = None if change is Change.UPDATED else Snapshot(JPEG, JPEG, ())
        lease = self.hub.fleet.leases[camera]
        self.hub.reports.on_report(AlertReport(camera, lease, finding, snapshot, 0, 0))
        self.settle()
        return alert_id

    def judge(self, alert_id, verdict, **fields):
        self.hub.change_alert(alert_id, AlertChange(verdict=verdict, **fields), "guard")
        return alert_id

    def listed(self, **only):
        return self.hub.look_alikes.page(None, 100, LookAlikeFilter(**only)).items

    def teach(self, appearance, camera=None):
        alert_id = self.judge(self.report(appearance, camera=camera), "false")
        return self.hub.look_alikes.learn(self.listed(alert_id=alert_id)[0].id, "admin")

    def audit(self):
        entries = reversed(self.hub.audit(None, 100).items)
        return [(e.by, e.action) for e in entries if e.action.startswith("look_alike.")]

    @property
    def learnt(self):
        return self.hub.fleet.learnt[self.camera]


@pytest.fixture
def site(tmp_path):
    with (site := Site(tmp_path, None)).running:
        yield site


def test_an_offer_is_learnt_only_once_an_admin_agrees_and_until_it_is_undone(
    tmp_path, database_url
):
    with (site := Site(tmp_path, database_url)).running:
        alert_id = site.report(look(LAMP))
        assert site.listed() == []
        site.restart()
        site.judge(alert_id, "false")
        (offer,) = site.listed(state="offered")
        assert (offer.alert_id, offer.box, site.learnt) == (alert_id, LAMP, ())
        for _ in range(2):
            assert site.hub.look_alikes.learn(offer.id, "admin").learnt_by == "admin"
        assert (site.learnt, site.listed(state="offered")) == ((look(LAMP),), [])
        site.restart()
        assert site.learnt == (look(LAMP),)
        assert decode_picture(site.hub.look_alikes.crop(offer.id), "crop").shape == (256, 256, 3)
        site.hub.look_alikes.delete(offer.id, "admin")
        assert (site.learnt, site.listed()) == ((), [])
        assert site.audit() == [("admin", "look_alike.learnt"), ("admin", "look_alike.undone")]
        with pytest.raises(NotFoundError):
            site.hub.look_alikes.learn(offer.id, "admin")


def test_what_offers_nothing(site):
    site.judge(site.report(look(LAMP)), "harmless")
    site.judge(site.report(look(LAMP)), "real")
    site.judge(site.report(look(FOG)), "false")
    with site.hub._journal.write() as tx:
        subject = Subject(0.9, SIGN, (SIGN,))
        finding = Finding(
            Change.OPENED, "d" * 32, subject, Baseline.of(subject), appearances=(look(SIGN),)
        )
        camera = site.hub.cameras.row(site.camera)
        site.hub.alerts.apply(tx, camera, finding, Snapshot(JPEG, JPEG, ()), drill=True)
    site.judge("d" * 32, "false")
    assert site.listed() == []


def test_a_thing_is_offered_once_and_a_declined_one_does_not_return(site):
    alert_id = site.report(look(LAMP))
    site.report(look(LAMP), look(SIGN), alert_id=alert_id, change=Change.ESCALATED)
    site.judge(alert_id, "false")
    site.judge(site.report(look(LAMP)), "false")
    sign, lamp = site.listed()
    assert (sign.box, lamp.box) == (SIGN, LAMP)
    for offer in (sign, lamp):
        site.hub.look_alikes.delete(offer.id, "admin")
    site.judge(alert_id, "false")
    assert (site.listed(), site.audit()) == ([], [("admin", "look_alike.declined")] * 2)


@pytest.mark.parametrize("verdict", [None, "harmless", "real"])
def test_withdrawing_the_verdict_undoes_it(site, verdict):
    lamp, _ = site.teach(look(LAMP)), site.teach(look(SIGN))
    site.judge(lamp.alert_id, verdict)
    assert (site.learnt, len(site.listed())) == ((look(SIGN),), 1)
    assert site.audit()[-1] == ("guard", "look_alike.undone")


def test_an_escalation_ends_the_verdict_and_what_it_taught(site):
    alert_id = site.judge(site.report(look(LAMP)), "false", state="acknowledged")
    site.hub.look_alikes.learn(site.listed()[0].id, "admin")
    site.report(look(LAMP), alert_id=alert_id, change=Change.ESCALATED)
    assert (site.learnt, site.listed()) == ((), [])


def test_a_real_fire_undoes_those_in_its_place_on_its_camera(site):
    other = site.add_camera()
    site.teach(look(LAMP)), site.teach(look(SIGN)), site.teach(look(LAMP), other)
    site.judge(site.report(look(LAMP, (1, 0, 0, 0))), "false")
    site.judge(site.report(look((0.05, 0.05, 0.4, 0.4), (0, 1, 0, 0))), "real")
    assert site.hub.fleet.learnt == {site.camera: (look(SIGN),), other: (look(LAMP),)}
    assert [item.box for item in site.listed(camera_id=site.camera)] == [SIGN]


def test_the_learnt_outlast_retention_and_go_with_their_camera(site, monkeypatch):
    lamp = site.teach(look(LAMP))
    site.judge(site.report(look(SIGN)), "false")
    later_s = tuple(now_s + 91 * 86_400 for now_s in ages.read_clocks())
    monkeypatch.setattr(ages, "read_clocks", lambda: later_s)
    site.hub._prune()
    site.restart()
    assert site.hub.alerts.page(None, 10, AlertFilter()).items == []
    assert site.hub.folder.evidence_files() == {}
    assert (site.listed(), site.learnt) == ([lamp], (look(LAMP),))
    assert site.hub.look_alikes.crop(lamp.id)
    site.hub.cameras.delete(site.camera, "admin")
    assert (site.listed(), site.hub.stats().look_alikes_learnt) == ([], 0)


@pytest.mark.parametrize("limit", ["MOST_FOR_A_CAMERA", "MOST_IN_ALL"])
def test_old_offers_make_room_and_the_learnt_never_do(site, monkeypatch, limit):
    monkeypatch.setattr(look_alikes, limit, 2)
    boxes = [(x / 10, 0.1, x / 10 + 0.02, 0.12) for x in range(0, 10, 2)]
    site.teach(look(boxes[0])), site.teach(look(boxes[1]))
    for box in boxes[2:]:
        site.judge(site.report(look(box)), "false")
    assert [item.box for item in site.listed()] == [boxes[n] for n in (4, 3, 1, 0)]
    with pytest.raises(ConflictError, match="2 look-alikes at most"):
        site.hub.look_alikes.learn(site.listed()[0].id, "admin")


def test_another_verifier_uses_none_of_them(site):
    site.teach(look(LAMP))
    site.judge(site.report(look(SIGN)), "false")
    unjudged = site.report(look((0.4, 0.4, 0.5, 0.5)))
    site.restart(b"second")
    site.judge(unjudged, "false")
    assert (site.learnt, [item.outdated for item in site.listed()]) == ((), [True, True])
    with pytest.raises(ConflictError, match="not in use"):
        site.hub.look_alikes.learn(site.listed()[0].id, "admin")
    site.restart(b"first")
    assert site.learnt == (look(LAMP),)


def test_an_alert_becomes_verified_and_stays_so(site):
    alert_id = site.report(look(LAMP), verified=False)
    states = [site.hub.alerts.get(alert_id).verified]
    for verified in (True, False):
        site.report(look(LAMP), alert_id=alert_id, change=Change.UPDATED, verified=verified)
        states.append(site.hub.alerts.get(alert_id).verified)
    assert states == [False, True, True]
    assert site.hub.alerts.page(None, 10, AlertFilter(verified=False)).items == []


def test_a_workers_verifier_problem_is_a_fault_until_no_worker_has_one(site):
    def faults():
        site.hub.writer.submit(site.hub.reports.check_verifier)
        site.settle()
        return [(fault.reason, fault.message) for fault in site.hub.stats().faults]

    site.hub.reports.on_statistics(0, Statistics(verifier_problem="it fails"))
    site.hub.reports.on_statistics(1, Statistics())
    assert (faults(), site.hub.problems()) == ([("verifier", "it fails")], [])
    site.restart()
    assert faults() == [("verifier", "it fails")]
    site.hub.reports.on_statistics(0, Statistics())
    assert faults() == []
