"""Look-alikes from a verdict to the camera's worker, in a hub whose workers are scripted."""

from itertools import count

import numpy as np
import pytest

from plumewatch.errors import ConflictError, NotFoundError
from plumewatch.hub.alerts import look_alikes
from plumewatch.hub.schemas.alerts import AlertChange, AlertFilter
from plumewatch.hub.schemas.look_alikes import LookAlikeFilter
from plumewatch.judgement.appearances import Appearance
from plumewatch.judgement.baselines import Baseline
from plumewatch.judgement.episodes import Change, Finding
from plumewatch.judgement.subjects import Subject
from plumewatch.vision.pictures import decode_picture, encode_jpeg
from plumewatch.worker.messages import Snapshot
from tests.unit.hub import played

LAMP, SIGN, FOG = (0.1, 0.1, 0.2, 0.2), (0.7, 0.7, 0.8, 0.8), (0.0, 0.0, 1.0, 0.6)
JPEG = encode_jpeg(np.full((90, 160, 3), 200, np.uint8))


def look(box, features=(0.5, 0.5, 0.5, 0.5)):
    return Appearance("fire", box, 0.25, 1.5, features)


class Site(played.Site):
    def __init__(self, folder, database_url):
        super().__init__(folder, "first", database_url=database_url)
        self._numbers, self.camera = count(), None

    def __enter__(self):
        super().__enter__()
        self.camera = self.camera or self.add_camera()
        return self

    def add_camera(self):
        return self.add()

    def alert(self, *looks, camera=None, alert_id=None, change=Change.OPENED, verified=True):
        camera, alert_id = camera or self.camera, alert_id or f"{next(self._numbers):032x}"
        subject = Subject(0.9, looks[0].box, (looks[0].box,))
        finding = Finding(
            change, alert_id, subject, Baseline.of(subject), verified=verified, appearances=looks
        )
        snapshot = None if change is Change.UPDATED else Snapshot(JPEG, JPEG, ())
        self.report_alert(camera, finding, snapshot)
        return alert_id

    def judge(self, alert_id, verdict, **fields):
        self.hub.change_alert(alert_id, AlertChange(verdict=verdict, **fields), "guard")
        return alert_id

    def listed(self, **only):
        return self.hub.look_alikes.page(None, 100, LookAlikeFilter(**only)).items

    def teach(self, appearance, camera=None):
        alert_id = self.judge(self.alert(appearance, camera=camera), "false")
        return self.hub.look_alikes.learn(self.listed(alert_id=alert_id)[0].id, "admin")

    def audit(self):
        entries = reversed(self.hub.audit(None, 100).items)
        return [(e.by, e.action) for e in entries if e.action.startswith("look_alike.")]

    def learnt_by(self, camera):
        told = [call[2] for call in self.worker.calls if call[:2] == (camera, "set_learnt")]
        return told[-1] if told else self.worker.assignments[camera].views[0].learnt

    @property
    def learnt(self):
        return self.learnt_by(self.camera)


@pytest.fixture
def site(data_dir):
    with Site(data_dir, None) as site:
        yield site


def test_an_offer_is_learnt_only_once_an_admin_agrees_and_until_it_is_undone(
    tmp_path, database_url
):
    with Site(tmp_path, database_url) as site:
        alert_id = site.alert(look(LAMP))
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
    site.judge(site.alert(look(LAMP)), "harmless")
    site.judge(site.alert(look(LAMP)), "real")
    site.judge(site.alert(look(FOG)), "false")
    with site.hub.journal.write() as tx:
        subject = Subject(0.9, SIGN, (SIGN,))
        finding = Finding(
            Change.OPENED, "d" * 32, subject, Baseline.of(subject), appearances=(look(SIGN),)
        )
        camera = site.hub.cameras.row(site.camera)
        site.hub.alerts.apply(tx, camera, finding, Snapshot(JPEG, JPEG, ()), drill=True)
    site.judge("d" * 32, "false")
    assert site.listed() == []


def test_a_thing_is_offered_once_and_a_declined_one_does_not_return(site):
    alert_id = site.alert(look(LAMP))
    site.alert(look(LAMP), look(SIGN), alert_id=alert_id, change=Change.ESCALATED)
    site.judge(alert_id, "false")
    site.judge(site.alert(look(LAMP)), "false")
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
    alert_id = site.judge(site.alert(look(LAMP)), "false", state="acknowledged")
    site.hub.look_alikes.learn(site.listed()[0].id, "admin")
    site.alert(look(LAMP), alert_id=alert_id, change=Change.ESCALATED)
    assert (site.learnt, site.listed()) == ((), [])


def test_a_real_fire_undoes_those_in_its_place_on_its_camera(site):
    other = site.add_camera()
    site.teach(look(LAMP)), site.teach(look(SIGN)), site.teach(look(LAMP), other)
    site.judge(site.alert(look(LAMP, (1, 0, 0, 0))), "false")
    site.judge(site.alert(look((0.05, 0.05, 0.4, 0.4), (0, 1, 0, 0))), "real")
    assert (site.learnt, site.learnt_by(other)) == ((look(SIGN),), (look(LAMP),))
    assert [item.box for item in site.listed(camera_id=site.camera)] == [SIGN]


def test_the_learnt_outlast_retention_and_go_with_their_camera(site):
    lamp = site.teach(look(LAMP))
    site.judge(site.alert(look(SIGN)), "false")
    site.clock.advance(91 * 86_400)
    site.hub.prune()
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
        site.judge(site.alert(look(box)), "false")
    assert [item.box for item in site.listed()] == [boxes[n] for n in (4, 3, 1, 0)]
    with pytest.raises(ConflictError, match="2 look-alikes at most"):
        site.hub.look_alikes.learn(site.listed()[0].id, "admin")


def test_another_verifier_uses_none_of_them(site):
    site.teach(look(LAMP))
    site.judge(site.alert(look(SIGN)), "false")
    unjudged = site.alert(look((0.4, 0.4, 0.5, 0.5)))
    site.verifier_sha256 = "second"
    site.restart()
    site.judge(unjudged, "false")
    assert (site.learnt, [item.outdated for item in site.listed()]) == ((), [True, True])
    with pytest.raises(ConflictError, match="not in use"):
        site.hub.look_alikes.learn(site.listed()[0].id, "admin")
    site.verifier_sha256 = "first"
    site.restart()
    assert site.learnt == (look(LAMP),)


def test_an_alert_becomes_verified_and_stays_so(site):
    alert_id = site.alert(look(LAMP), verified=False)
    states = [site.hub.alerts.get(alert_id).verified]
    for verified in (True, False):
        site.alert(look(LAMP), alert_id=alert_id, change=Change.UPDATED, verified=verified)
        states.append(site.hub.alerts.get(alert_id).verified)
    assert states == [False, True, True]
    assert site.hub.alerts.page(None, 10, AlertFilter(verified=False)).items == []
