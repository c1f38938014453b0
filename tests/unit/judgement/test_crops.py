"""Specks that the detector sees only in a crop."""

from dataclasses import dataclass
from itertools import count

import cv2
import numpy as np
import pytest

from plumewatch.judgement.cues import Crop
from plumewatch.judgement.judge import AlertState, Judge, KnownAlert
from plumewatch.judgement.policy import Policy
from plumewatch.vision.boxes import Detection
from plumewatch.vision.tiles import crop, region_around
from tests.support.scene import RULES, smoke, texture

HEIGHT, WIDTH = 216, 384


@dataclass(frozen=True)
class Speck:
    x: float
    y: float
    score: float = 0.6

    @property
    def box(self):
        return self.x, self.y, self.x + 0.015, self.y + 0.025


FLAME = Speck(0.2, 0.7)
LAMPS = [Speck(x, 0.2, 0.12) for x in (0.1, 0.35, 0.6, 0.85)]
FAINT = [Speck(lamp.x, lamp.y, RULES.suspect_score + 0.02) for lamp in LAMPS]


class Yard:
    def __init__(self):
        numbers, self.rng = count(1), np.random.default_rng(0)
        self.judge = Judge(RULES, Policy(), lambda: str(next(numbers)), lambda: self.time_s)
        self.ground = texture(self.rng, HEIGHT, WIDTH, 30) // 2
        self.time_s = self.watched_s = 0.0
        self.findings = []

    def show(self, duration_s, *specks, plumes=()):
        end_s, start = self.time_s + duration_s, len(self.findings)
        while self.time_s < end_s:
            self.look(specks, plumes)
            self.watched_s += 0.25 * self.judge.watching
            self.time_s += 0.25 if self.judge.watching else 2.0
        return [f"{f.change} {f.alert_id}" for f in self.findings[start:] if f.change != "updated"]

    def look(self, specks, plumes):
        grey = self.ground.copy()
        for plume in plumes:
            part = crop(grey, plume.box)[0]
            part[:] = texture(self.rng, *part.shape) // 4 + 60
        for speck in specks:
            part = crop(grey, speck.box)[0]
            part[:] = self.rng.integers(100, 256, part.shape)
        box = self.judge.pick_for_crop(self.time_s, cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB))
        taken = Crop(region_around(box, 0.2)) if box else None
        seen = [Detection("fire", s.score, s.box) for s in specks if taken and taken.holds(s.box)]
        self.findings += self.judge.observe(self.time_s, [*plumes, *seen], grey, taken)

    def known(self, state):
        last = self.findings[-1]
        return KnownAlert("1", last.subject, last.baseline, state, 3600)


def test_its_alert_stays_open_while_a_large_fire_burns_elsewhere():
    yard = Yard()
    assert yard.show(10, FLAME) == ["opened 1"]
    assert yard.show(60, FLAME, plumes=[smoke((0.7, 0, 1, 0.3))]) == ["opened 2"]


def test_its_alert_leaves_crops_for_another():
    yard = Yard()
    assert yard.show(10, FLAME) == ["opened 1"]
    assert yard.show(20, FLAME, Speck(0.8, 0.2)) == ["opened 2"]


def test_its_alert_stays_open_among_rivals_and_over_a_restart_and_ends_with_it():
    yard, restarted = Yard(), Yard()
    assert yard.show(10, FLAME) == ["opened 1"]
    restarted.judge.review(yard.known(AlertState.OPEN))
    assert "ended 1" not in yard.show(60, FLAME, *FAINT)
    assert restarted.show(60, FLAME, *LAMPS) == []
    assert restarted.show(45, *LAMPS) == ["ended 1"]


@pytest.mark.parametrize(
    ("state", "change"), [(AlertState.OPEN, "escalated 1"), (AlertState.RESOLVED, "opened 2")]
)
def test_a_speck_of_flame_inside_known_smoke_is_found(state, change):
    yard, plumes = Yard(), [smoke((0.1, 0.55, 0.35, 0.85))]
    assert yard.show(10, plumes=plumes) == ["opened 1"]
    yard.judge.review(yard.known(state))
    assert yard.show(30, FLAME, plumes=plumes) == [change]


def test_a_dismissed_speck_stays_quiet_and_another_still_alerts():
    yard = Yard()
    assert yard.show(10, FLAME) == ["opened 1"]
    yard.judge.review(yard.known(AlertState.RESOLVED))
    assert yard.show(900, FLAME) == []
    assert yard.show(30, FLAME, Speck(0.8, 0.2)) == ["opened 2"]


def test_lamps_that_a_crop_shows_to_be_nothing_do_not_have_the_camera_watched():
    yard = Yard()
    assert yard.show(300, *LAMPS) == []
    assert yard.watched_s == 0
