"""A stream that is not being analysed has a fault in time, and the fault names its cause."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plumewatch.cameras.faults import Fault, Reason
from plumewatch.cameras.sampler import Pace
from plumewatch.worker.stream_health import StreamHealth

GAP_S = Pace().frame_gap_s
PROMISED_S = 20
LOST, BEHIND = Fault(Reason.UNREACHABLE, "lost"), Fault(Reason.BEHIND, "behind")
STAGES = ("unreachable", "connected", "packets", "keyframes", "decoded", "analysed")
spells = st.lists(st.tuples(st.sampled_from(STAGES), st.integers(1, 40)), max_size=8)


class Played:
    """A stream that is checked once a second, and whose video gets as far as a given stage."""

    def __init__(self, keyframe_gap_s=2.0):
        self.health, self.keyframe_gap_s = StreamHealth(GAP_S, 0), keyframe_gap_s
        self.now_s = self.analysed_at = 0
        self.is_connected, self.packet_at, self.drop_for = False, None, None

    def second(self, stage):
        health, reached = self.health, STAGES[1 : STAGES.index(stage) + 1]
        if reached and not self.is_connected:
            health.on_connect(self.now_s)
            self.packet_at = None
        elif self.is_connected and not reached:
            health.on_lost(LOST)
        self.is_connected = bool(reached)
        self.now_s += 1
        if "packets" in reached:
            health.on_packet()
        if "keyframes" in reached:
            self.packet_at = self.now_s
        if "decoded" in reached:
            health.on_decoded(self.now_s)
        if "analysed" in reached:
            health.on_analysed(self.now_s, None)
            self.analysed_at = self.now_s
        self.drop_for = health.check(self.now_s, self.packet_at, self.keyframe_gap_s)

    def play(self, stage, duration_s):
        for _ in range(duration_s):
            self.second(stage)
        return self.health.fault


@given(spells)
def test_a_fault_comes_in_the_promised_time_and_only_an_analysed_frame_ends_it(spells):
    played = Played()
    for stage in (stage for stage, duration_s in spells for _ in range(duration_s)):
        before = played.health.fault
        played.second(stage)
        fault = played.health.fault
        if stage == "analysed":
            assert (played.health.is_known, fault) == (True, None)
        elif before or played.now_s - played.analysed_at >= PROMISED_S:
            assert fault
        assert played.drop_for in (None, fault)


@given(st.lists(st.tuples(st.sampled_from(STAGES[1:]), st.integers(0, int(GAP_S)))))
def test_pauses_up_to_the_read_deadline_are_no_fault(pauses):
    played = Played()
    for stage, duration_s in pauses:
        played.second("analysed")
        assert played.play(stage, duration_s) is None


@pytest.mark.parametrize(
    ("before_s", "stage", "reason", "words"),
    [
        (0, "unreachable", "unreachable", "s of connecting"),
        (0, "packets", "stalled", "no keyframe"),
        (5, "connected", "stalled", "has stopped"),
        (5, "keyframes", "undecodable", "no intact picture"),
        (5, "decoded", "not_analysed", "not analysed in time"),
    ],
)
def test_the_fault_names_the_stage_that_the_video_does_not_pass(before_s, stage, reason, words):
    played = Played()
    played.play("analysed", before_s)
    fault = played.play(stage, PROMISED_S)
    assert (fault.reason, words in fault.message) == (reason, True)


def test_a_silent_stream_is_a_fault_after_one_deadline():
    played = Played()
    assert (played.play("connected", int(GAP_S)), played.health.is_known) == (None, False)
    assert "sends no video" in played.play("connected", 1).message


@pytest.mark.parametrize(
    ("stage", "keyframe_gap_s", "dropped_after_s"),
    [("keyframes", 2, 12), ("keyframes", 30, 91), ("packets", 0, 91), ("decoded", 2, None)],
)
def test_a_connection_is_given_up_only_where_a_new_one_may_help(
    stage, keyframe_gap_s, dropped_after_s
):
    played = Played(keyframe_gap_s)
    while not played.drop_for and played.now_s < 300:
        played.second(stage)
    assert (played.drop_for and played.now_s) == dropped_after_s


def test_a_stream_that_is_behind_keeps_that_fault_while_it_is_analysed():
    played = Played()
    played.second("connected")
    played.health.on_analysed(1, BEHIND)
    assert played.play("keyframes", 2) == BEHIND
