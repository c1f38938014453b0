from hypothesis import given
from hypothesis import strategies as st

from plumewatch.cameras.faults import Fault, Reason
from plumewatch.fleet.quarantine import Quarantine
from plumewatch.hub.faults.debouncer import Debouncer

GONE, NO_PATH = Fault(Reason.UNREACHABLE, "gone"), Fault(Reason.WRONG_PATH, "no path")


def play(script):
    """What was true and what was told, second by second."""
    debouncer, story = Debouncer(), []
    for fault, duration_s in script:
        debouncer.report(fault, len(story))
        for _ in range(duration_s):
            debouncer.settle(len(story))
            story.append((fault, debouncer.told))
    return story


def told(script):
    story = [fault for _, fault in play(script)]
    return [fault for before, fault in zip([None, *story], story, strict=False) if fault != before]


def test_a_flapping_link_is_one_fault():
    assert told([(GONE, 2), (NO_PATH, 5), (None, 10)] * 30 + [(None, 120)]) == [GONE, None]


def test_a_slower_flap_soon_becomes_one_fault_too():
    assert told([(GONE, 5), (None, 25)] * 30) == [GONE, None, GONE]


def test_a_reason_that_lasts_takes_over():
    assert told([(GONE, 2), (NO_PATH, 30)]) == [GONE, NO_PATH]


@given(st.lists(st.tuples(st.sampled_from([None, GONE, NO_PATH]), st.integers(1, 40))))
def test_a_blind_second_is_never_told_as_sound_and_health_is_told_in_the_end(script):
    story = play([*script, (None, 121)])
    assert all(said for true, said in story if true)
    assert story[-1] == (None, None)


def test_isolation_needs_three_crashes_and_then_one_for_a_term_twice_as_long():
    quarantine = Quarantine()
    assert [bool(quarantine.strike("a", at)) for at in (0, 4000, 4010, 4020)] == [False] * 3 + [
        True
    ]
    assert (quarantine.due(4600), quarantine.due(4620), quarantine.holds("a")) == ([], ["a"], False)
    assert "20 minutes" in quarantine.strike("a", 4630).message
