"""The chaos benchmark's checks fail when a promise is broken, and excuse no more than they must."""

import pytest

from benchmarks.chaos.checks import Checks
from benchmarks.chaos.ledger import Fault, Ledger
from benchmarks.chaos.receivers import Receiver, identity
from benchmarks.chaos.witness import Alarm

OPENED = {"type": "alert.opened", "time": "t", "data": {"id": "a"}}
CRASH = {"deaths": [101], "away": [(101, 110)]}


def outage(start, end):
    return {"faults": [Fault("hangs up", "guard", start, end)]}


@pytest.mark.parametrize(
    ("happened", "is_stored", "receipts", "holds"),
    [
        ({}, True, [104.9], True),
        ({}, True, [105.1], False),
        ({}, True, [99], False),
        ({"disk_troubles": [(90, 120)]}, True, [106], False),
        ({"away": [(101, 111)]}, True, [114], True),
        ({"away": [(101, 111)]}, True, [116], False),
        (outage(100.1, 120), True, [140], True),
        (outage(100.1, 120), True, [150], False),
        (outage(90, 99), True, [106], False),
        (outage(106, 120), True, [121], False),
        (CRASH, True, [112], True),
        (CRASH, True, [], False),
        (CRASH, False, [], True),
        ({"deaths": [108], "away": [(108, 110)]}, True, [111], False),
        ({"deaths": [108], "away": [(108, 110)]}, False, [], False),
        ({"deaths": [108], "away": [(108, 110)], "disk_troubles": [(90, 108)]}, False, [], False),
    ],
)
def test_an_alarm_that_is_confirmed_at_100_s(happened, is_stored, receipts, holds):
    ledger, receiver, log = Ledger(**happened), Receiver("guard"), {1: OPENED} if is_stored else {}
    receiver.receipts = lambda *_: receipts
    Checks(ledger, log).check_alarm(Alarm("alert.opened", "a", 100), receiver, 200)
    assert (not ledger.broken) == holds


@pytest.mark.parametrize(
    ("shown", "away", "holds"),
    [([], [], False), ([(19, 40)], [], True), ([(12, 15)], [], False), ([], [(5, 16)], True)],
)
def test_a_camera_that_is_blind_for_30_s(shown, away, holds):
    Checks(ledger := Ledger(away=away), {}).check_sight("yard", [0, 30], shown)
    assert (not ledger.broken) == holds


def test_only_a_destroyed_page_excuses_a_stored_event_that_is_gone():
    for destroyed, holds in (({1}, True), ({2}, False)):
        Checks(ledger := Ledger(destroyed=destroyed), {1: OPENED}).check_events({}, {}, [])
        assert (not ledger.broken) == holds


def test_only_a_crash_before_the_disk_was_back_excuses_an_event_that_was_never_stored():
    for death, holds in ((122, True), (126, False)):
        ledger = Ledger(deaths=[death], disk_troubles=[(90, 120)])
        Checks(ledger, {}).check_events({}, {identity(OPENED): 100}, [])
        assert (not ledger.broken) == holds
