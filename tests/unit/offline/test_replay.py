"""`replay` checks the picture as a live camera does."""

import json

import numpy as np
import pytest

from plumewatch.cli.replay import replay
from plumewatch.hub.settings import Settings
from plumewatch.judgement.episodes import Change
from plumewatch.judgement.policy import Policy
from plumewatch.judgement.rules import Rules
from plumewatch.offline.replay import Replay
from plumewatch.vision.devices import Device
from tests.support.footage import write_clip, yard_pictures


@pytest.fixture(scope="module")
def goes_black(tmp_path_factory):
    burning = yard_pictures(10, 4)[::8]
    pictures = burning + [np.zeros_like(burning[0])] * 100
    return write_clip(tmp_path_factory.mktemp("black") / "a.mp4", pictures, fps=2)


def test_a_fire_that_cannot_be_seen_is_not_over(goes_black, detector):
    played = Replay(goes_black, detector, Rules(resolve_after_s=6), Policy())
    changes = {finding.change for moment in played for finding in moment.findings}
    assert (Change.OPENED in changes, Change.ENDED in changes) == (True, False)


def test_a_picture_fault_is_a_warning_and_no_part_of_the_output(goes_black, capsys, caplog):
    settings = Settings(verify=False, device=Device.CPU)
    replay.__wrapped__([goes_black], settings=settings, as_json=True)
    assert json.loads(capsys.readouterr().out).keys() == {"source", "duration_s", "alerts"}
    (warning,) = [record.message for record in caplog.records if record.levelname == "WARNING"]
    assert f"{goes_black} has a picture fault" in warning
    assert "its picture is black" in warning
