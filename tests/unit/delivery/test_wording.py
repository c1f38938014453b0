"""The words of the messages that people get."""

import json

import pytest

from plumewatch.delivery.events import Event
from plumewatch.delivery.senders.wording import compose
from tests.unit.delivery.site import ALERT


def composed(kind, **data):
    fields = {"type": kind, "time": "2026-03-01T11:30:00Z", "data": data}
    return compose(Event.parse(json.dumps(fields)), "link", is_late=False)


@pytest.mark.parametrize("resolution", ["camera_changed", "camera_deleted"])
def test_an_end_that_nobody_saw_does_not_read_as_if_the_fire_went_out(resolution):
    title, body = composed("alert.resolved", **ALERT | {"resolution": resolution})
    assert title == "The fire alert at Yard was closed, but the fire may still burn"
    assert "is over" not in body


def test_a_fire_that_began_while_muted_gives_its_beginning():
    _, body = composed("alert.opened", **ALERT)
    assert ("It began at 2026-03-01 10:00:00 UTC." in body, "11:30" in body) == (True, False)


@pytest.mark.parametrize(
    ("kind", "data", "title"),
    [
        ("drill.opened", ALERT | {"drill": True}, "DRILL: FIRE at Yard"),
        ("drill.resolved", ALERT | {"drill": True}, "DRILL: The fire alert at Yard is over"),
        ("camera.muted", {"reason": "snooze"}, "Camera Yard is muted"),
        ("camera.muted", {"reason": "pause"}, "Camera Yard is paused"),
        ("camera.muted", {"reason": "deleted"}, "Camera Yard was deleted"),
        ("camera.unmuted", {"reason": "snooze"}, "Camera Yard is no longer snoozed"),
        ("camera.unmuted", {"reason": "schedule"}, "Camera Yard no longer has a schedule"),
        ("camera.muted", {"reason": "labels"}, "Camera Yard looks for less than before"),
        ("camera.unmuted", {"reason": "pause"}, "Camera Yard is no longer paused"),
        (
            "camera.recovered",
            {"message": "the camera was deleted"},
            "Camera Yard was deleted while it had a fault",
        ),
        ("service.fault", {"reason": "downtime"}, "Plumewatch was not watching for a while"),
    ],
)
def test_titles(kind, data, title):
    assert composed(kind, **{"camera_name": "Yard"} | data)[0] == title


def test_a_muting_says_who_did_it():
    _, body = composed("camera.muted", camera_name="Yard", message="it is snoozed", by="@night")
    assert body.splitlines()[1:3] == ["It is snoozed.", "By @\u200bnight."]
