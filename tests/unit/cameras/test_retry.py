"""Refused passwords, on a simulated clock."""

from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plumewatch.cameras.address import Address
from plumewatch.cameras.faults import StreamError, refused_password
from plumewatch.cameras.retry import PasswordGate, backoff_s
from plumewatch.clock import SimulatedClock


class Recorder:
    """Its cameras behave as their readers do. `accepts(channel, now)` answers each password."""

    def __init__(self, count, accepts, *, vouched=(), asks=True):
        self.clock, self.refused_at, self.online_at = SimulatedClock(), [], {}
        self._began_s = self.clock.monotonic()
        self.accepts, self.asks, self.gate = accepts, asks, PasswordGate(self.clock)
        self.cameras = [Address(f"rtsp://recorder/{n}", "me", "hush") for n in range(count)]
        for channel in vouched:
            self.gate.vouch(self.cameras[channel])

    @property
    def now(self):
        return self.clock.monotonic() - self._began_s

    def connect_all(self):
        self.online_at.clear()
        for channel in range(len(self.cameras)):
            self.connect(channel)
        return self

    def connect(self, channel):
        camera = self.cameras[channel]
        try:
            self.gate.check(camera)
            if not self.asks and not self.accepts(channel, self.now):
                raise refused_password(camera)
            with self.gate.turn(camera):
                if not self.accepts(channel, self.now):
                    self.refused_at.append(self.now)
                    raise refused_password(camera)
        except StreamError:
            self.gate.refused(camera)
        else:
            self.gate.accepted(camera)
            self.online_at[channel] = self.now

    def run(self, until_s):
        while self.now < until_s:
            self.clock.advance(1)
            for channel, camera in enumerate(self.cameras):
                if channel not in self.online_at and self.gate.claim_retry(camera):
                    self.connect(channel)
        return self


def test_backoff_grows_to_a_limit():
    assert backoff_s(1) < backoff_s(2) < backoff_s(3) < backoff_s(10_000) <= 5


def test_a_password_that_never_worked_is_tried_by_few_and_seldom():
    recorder = Recorder(16, lambda *_: False).connect_all().run(1790)
    assert recorder.refused_at == [0, 0, 60, 960]


@settings(max_examples=20)
@given(st.integers(1, 8), st.integers(1, 220), st.booleans())
def test_a_recorder_that_refuses_while_it_boots_is_back_in_two_minutes(count, boot_s, asks):
    recorder = Recorder(count, lambda _, now: not 100 <= now < 100 + boot_s, asks=asks)
    recorder.connect_all().run(100).connect_all().run(100 + boot_s + 120)
    assert len(recorder.online_at) == count


@pytest.mark.parametrize("count", [1, 4])
@pytest.mark.parametrize(("boot_s", "blind_s"), [(200, 120), (240, 190), (310, 120), (400, 120)])
def test_one_that_boots_with_the_service_is_soon_back_too(count, boot_s, blind_s):
    recorder = Recorder(count, lambda _, now: now >= boot_s, vouched=range(count))
    assert len(recorder.connect_all().run(boot_s + blind_s).online_at) == count


@pytest.mark.parametrize("count", [1, 4])
def test_a_password_that_was_changed_is_never_refused_five_times_in_half_an_hour(count):
    recorder = Recorder(count, lambda _, now: now < 100)
    times = recorder.connect_all().run(100).connect_all().run(6000).refused_at
    assert len(times) > 8
    assert all(fifth - first >= 1800 for first, fifth in zip(times, times[4:], strict=False))


@pytest.mark.parametrize("forbidden", [0, 2])
def test_a_forbidden_channel_keeps_no_other_out(forbidden):
    recorder = Recorder(4, lambda channel, _: channel != forbidden, vouched=[1, 3]).connect_all()
    assert len(recorder.online_at) == 3
    assert len(recorder.run(2000).connect_all().online_at) == 3
    assert min(later - at for at, later in pairwise(recorder.refused_at[1:-1])) >= 900


def test_nor_do_forbidden_channels_that_are_added_later():
    recorder = Recorder(3, lambda channel, _: channel == 0)
    recorder.connect(0)
    recorder.clock.advance(100 - recorder.now)
    for channel in (1, 2, 0):
        recorder.connect(channel)
    assert recorder.online_at == {0: 100}


def test_cameras_with_one_url_try_a_wrong_password_once():
    recorder = Recorder(8, lambda *_: False)
    recorder.cameras = recorder.cameras[:1] * 8
    assert recorder.connect_all().refused_at == [0]


def test_a_password_that_is_given_again_is_tried_at_once():
    recorder = Recorder(4, lambda _, now: now > 0).connect_all().run(5)
    recorder.gate.forgive(recorder.cameras[0])
    recorder.connect(0)
    assert len(recorder.run(6).online_at) == 4
