from datetime import timedelta

from sqlalchemy import update
from sqlalchemy.orm import Session

from plumewatch.offline.dataset import export_judged
from plumewatch.store.database import open_database
from plumewatch.store.tables import AlertRow, CameraRow, utc_now
from plumewatch.vision.letterbox import PAD_VALUE
from plumewatch.vision.pictures import read_picture
from tests.support.scene import FAR, fire
from tests.unit.hub.attended import AttendedScene


def export(scene, out):
    export_judged(scene.folder.database_url, scene.folder.evidence("1").clean.parent, out)
    return sorted(str(path.relative_to(out / "images")) for path in out.rglob("*.jpg"))


def test_a_dismissed_barbecue_is_not_taught_as_nothing(tmp_path):
    scene = AttendedScene(tmp_path / "data")
    scene.show(5, fire())
    scene.decide(verdict="harmless")
    with Session(open_database(scene.folder.database_url)) as session, session.begin():
        long_ago = utc_now() - timedelta(minutes=5)
        session.execute(update(AlertRow).values(opened_at=long_ago, resolved_at=long_ago))
    scene.show(5, fire(), fire(FAR))
    scene.decide("2", verdict="false")
    assert export(scene, tmp_path / "out") == ["fire/1.jpg"]


def test_what_a_camera_ignored_at_the_time_is_not_taught_as_nothing(tmp_path):
    chimney = [[0.7, 0], [1, 0], [1, 0.4], [0.7, 0.4]]
    scene = AttendedScene(tmp_path / "data", exclude=[chimney], labels=["fire"])
    scene.show(5, fire())
    scene.decide(verdict="false")
    with Session(open_database(scene.folder.database_url)) as session, session.begin():
        session.execute(update(CameraRow).values(policy={"include": [chimney]}))
    assert export(scene, tmp_path / "out") == ["fire/1.jpg"]
    picture = read_picture(tmp_path / "out/images/fire/1.jpg")
    assert (picture[15, 90, 0], picture[70, 15, 0]) == (PAD_VALUE, 250)
    assert not (tmp_path / "out/labels/fire/1.txt").exists()
