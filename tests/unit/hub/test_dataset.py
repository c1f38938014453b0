import pytest

from plumewatch.offline.dataset import export_judged
from plumewatch.vision.letterbox import PAD_VALUE
from plumewatch.vision.pictures import read_picture
from tests.support.scene import FAR, fire
from tests.unit.hub.attended import AttendedScene
from tests.unit.hub.played import Site


@pytest.fixture
def site(data_dir):
    with Site(data_dir) as site:
        yield site


def export(scene, out):
    scene.site.step()
    folder = scene.site.hub.folder
    export_judged(folder.database_url, folder.evidence("1").clean.parent, out)
    return sorted(str(path.relative_to(out / "images")) for path in out.rglob("*.jpg"))


def test_a_dismissed_barbecue_is_not_taught_as_nothing(site, tmp_path):
    scene = AttendedScene(site)
    scene.show(5, fire())
    scene.decide(verdict="harmless")
    scene.wait(300)
    scene.show(5, fire(), fire(FAR))
    scene.decide("2", verdict="false")
    assert export(scene, tmp_path / "out") == ["fire/1.jpg"]


def test_what_a_camera_ignored_at_the_time_is_not_taught_as_nothing(site, tmp_path):
    chimney = [[0.7, 0], [1, 0], [1, 0.4], [0.7, 0.4]]
    scene = AttendedScene(site, exclude=[chimney], labels=["fire"])
    scene.show(5, fire())
    scene.decide(verdict="false")
    scene.set(include=[chimney], exclude=[], labels=["smoke", "fire"])
    assert export(scene, tmp_path / "out") == ["fire/1.jpg"]
    picture = read_picture(tmp_path / "out/images/fire/1.jpg")
    assert (picture[15, 90, 0], picture[70, 15, 0]) == (PAD_VALUE, 250)
    assert not (tmp_path / "out/labels/fire/1.txt").exists()
