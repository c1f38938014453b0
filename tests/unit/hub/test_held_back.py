"""What was held back is kept within its bounds, and outlasts a restart."""

import pytest

from plumewatch.clock import SimulatedClock
from plumewatch.errors import NotFoundError
from plumewatch.hub.alerts import held_back
from plumewatch.hub.alerts.held_back import HeldBackArchive
from plumewatch.judgement.appearances import HeldBack
from plumewatch.worker.messages import HeldBackReport
from tests.support.network import PATIENCE_S


def filled(folder, cameras):
    """One candidate for each letter, whose crop is its place in the text."""
    archive, now = HeldBackArchive(folder), SimulatedClock().now()
    for place, camera in enumerate(cameras):
        held = HeldBack("fire", 0.7, (0.1, 0.2, 0.3, 0.4), 0.02, learnt=camera == "b")
        archive.keep(HeldBackReport(camera, held, str(place).encode()), camera.upper(), now)
    archive.close(PATIENCE_S)
    return archive


def places(archive, camera=None, cursor=None, limit=100):
    return [int(archive.crop(item.id)) for item in archive.page(camera, cursor, limit).items]


def test_pages_are_newest_first_and_the_same_after_a_restart(tmp_path):
    archive = filled(tmp_path, "ababa")
    assert (places(archive), places(archive, "b"), places(archive, "x")) == (
        [4, 3, 2, 1, 0],
        [3, 1],
        [],
    )
    first = archive.page("a", None, 2)
    assert places(archive, "a", int(first.next)) == [0]
    assert archive.page("a", None, 3).next is None
    reasons = [(item.camera_name, item.reason) for item in archive.page(None, None, 2).items]
    assert reasons == [("A", "verifier"), ("B", "look_alike")]
    assert filled(tmp_path, "c").page(None, None, 9).items[1:] == archive.page(None, None, 9).items
    assert {path.stat().st_mode & 0o777 for path in tmp_path.iterdir()} == {0o600}


def test_a_restless_camera_pushes_out_only_its_own(tmp_path, monkeypatch):
    monkeypatch.setattr(held_back, "MOST_FOR_A_CAMERA", 3)
    monkeypatch.setattr(held_back, "MOST_IN_ALL", 5)
    archive = filled(tmp_path, "baaaaacd")
    assert places(archive) == [7, 6, 5, 4, 0]
    assert len(list(tmp_path.iterdir())) == 2 * 5


def test_old_ones_are_deleted_with_their_files(tmp_path):
    archive = filled(tmp_path, "ab")
    gone = archive.page(None, None, 1).items[0]
    assert (archive.prune(lambda held: held == gone), places(archive)) == (1, [0])
    archive.prune(lambda _: True)
    assert (len(archive), list(tmp_path.iterdir())) == (0, [])
    with pytest.raises(NotFoundError):
        archive.crop(gone.id)


def test_what_a_crash_left_half_written_is_dropped(tmp_path):
    filled(tmp_path, "aaaa")
    (tmp_path / "1.json").write_bytes(b'{"id": ')
    (tmp_path / "2.json").unlink()
    (tmp_path / "3.jpg").write_bytes(b"")
    assert places(filled(tmp_path, "")) == [3]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["4.jpg", "4.json"]


def test_a_disk_that_fails_is_logged_once(tmp_path, caplog):
    assert len(filled(tmp_path / "gone", "aaa")) == 0
    assert caplog.text.count("cannot be kept") == 1
