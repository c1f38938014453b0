"""What the hub is told of a picture check lets the next one carry on."""

import cv2
import pytest

from benchmarks import spoiling
from plumewatch.judgement.tamper import Memory, TamperCheck
from plumewatch.vision.pictures import resize
from plumewatch.worker.messages import Assignment
from plumewatch.worker.tamper import TamperReporter
from tests.support.footage import yard_pictures

YARD = cv2.cvtColor(resize(yard_pictures(0, 1)[0], 216, 384), cv2.COLOR_RGB2GRAY)
FILMS = {
    "too_dark": lambda t: YARD // 40,
    "frozen": lambda t: spoiling.with_clock(YARD, t),
    "partly_covered": spoiling.covered("left", 12, [YARD]),
    "turned_away": lambda t: spoiling.noisy(YARD[::-1, ::-1], t),
}


def sound(time_s):
    return spoiling.noisy(YARD, time_s)


def check_for(last, film, seconds, from_s=0):
    """The reports of a new check, which carries on from the `last` report of an earlier one."""
    reports = []
    check = TamperCheck(2, last and Memory.from_bytes(last.tamper_memory), last and last.tamper)
    reporter = TamperReporter(Assignment("yard", 1, {}), check, reports.append)
    for time_s in range(0, seconds, 2):
        assert check.observe(time_s, film(from_s + time_s))
        reporter.on_checked(time_s)
    return reports


@pytest.fixture(scope="module")
def learnt():
    return check_for(None, sound, 10)[-1]


@pytest.mark.parametrize("fault", FILMS)
def test_a_check_that_restarts_every_20_s_finds_a_fault_and_its_end(learnt, fault):
    last, faults = learnt, []
    for life, film in enumerate([FILMS[fault]] * 4 + [sound] * 2):
        last = check_for(last, film, 16, 20 * life)[-1]
        faults.append(last.tamper)
    assert (faults[0], faults[2], faults[3], faults[5]) == (None, fault, fault, None)


def test_a_sound_camera_reports_once_and_a_faulty_one_falls_silent(learnt):
    assert len(check_for(learnt, sound, 100)) == 1
    counts = [len(check_for(learnt, FILMS["too_dark"], s)) for s in (100, 200)]
    assert counts[0] == counts[1]
