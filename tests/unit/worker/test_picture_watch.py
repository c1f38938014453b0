from dataclasses import replace

import cv2
import pytest

from benchmarks import spoiling
from plumewatch.vision.pictures import resize
from plumewatch.worker.messages import Assignment, ViewState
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


def watch_for(assignment, film, seconds, from_s=0):
    """The assignment that the hub would give the next watch, and the number of reports."""
    reports = []
    watch = TamperReporter(assignment, reports.append)
    for time_s in range(0, seconds, 2):
        watch.observe(time_s, film(from_s + time_s), calm=True)
    view = ViewState(tamper_memory=reports[-1].outline, tamper=reports[-1].trouble)
    return replace(assignment, views=(view,)), reports


@pytest.fixture
def assignment():
    return watch_for(Assignment("yard", 1, {}), sound, 10)[0]


@pytest.mark.parametrize("trouble", FILMS)
def test_a_watch_that_restarts_every_20_s_finds_a_fault_and_its_end(assignment, trouble):
    troubles = []
    for life, film in enumerate([FILMS[trouble]] * 4 + [sound] * 2):
        assignment, _ = watch_for(assignment, film, 16, 20 * life)
        troubles.append(assignment.trouble)
    assert (troubles[0], troubles[2], troubles[3], troubles[5]) == (None, trouble, trouble, None)


def test_a_sound_camera_reports_once_and_a_faulty_one_falls_silent(assignment):
    assert len(watch_for(assignment, sound, 100)[1]) == 1
    counts = [len(watch_for(assignment, FILMS["too_dark"], s)[1]) for s in (100, 200)]
    assert counts[0] == counts[1]
