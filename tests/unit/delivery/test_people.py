"""What people are told, and that an alarm keeps its picture."""

import json

import pytest

from plumewatch.delivery.events import Event
from plumewatch.delivery.senders.wording import compose
from tests.support.mail import mailbox
from tests.support.network import eventually
from tests.support.web import Web
from tests.unit.delivery.site import ALERT, JPEG


def pictures(mail):
    return [part.get_content() for part in mail.iter_attachments()]


def mail_alarm(site, refusal):
    """The pictures of each mail that one alarm brings."""
    with mailbox(refusal=refusal) as (port, mails):
        channel = site.add("apprise", url=f"mailto://127.0.0.1:{port}?from=a@b.org&to=c@b.org")
        site.alert("a")
        eventually(lambda: mails and not site.channels.get(channel).pending)
    assert mails[0]["X-Priority"] == "1"
    return list(map(pictures, mails))


@pytest.mark.parametrize(("failures", "mails"), [(1, [[JPEG]]), (2, [[], [JPEG]]), (3, [[JPEG]])])
def test_passing_failures_of_a_mail_server_do_not_cost_the_picture(site, failures, mails):
    replies = iter(["451 Try again"] * failures)
    assert mail_alarm(site, lambda _: next(replies, None)) == mails


def test_a_server_that_takes_no_picture_still_brings_the_alarm(site):
    assert mail_alarm(site, lambda mail: "552 Too large" if pictures(mail) else None) == [[]]


def test_a_picture_that_a_chat_has_refused_twice_is_given_up(site):
    with Web(lambda _, body: 413 if json.loads(body)["attachments"] else 200) as chat:
        channel = site.add("apprise", url=chat.url.replace("http", "json"))
        site.alert("a")
        eventually(lambda: chat.events() and not site.channels.get(channel).pending)
    assert [call.status for call in chat.calls] == [413, 413, 200]


def test_a_push_message_has_the_picture_and_the_highest_priority(site):
    with Web() as phone:
        site.add("apprise", url=f"ntfy://127.0.0.1:{phone.port}/fires")
        site.alert("a")
        call = eventually(lambda: phone.calls, 5)[0]
    assert (call.body, call.headers["x-priority"]) == (JPEG, "max")


def told(kind, **data):
    fields = {"type": kind, "time": "2026-03-01T11:30:00Z", "data": data}
    return compose(Event.parse(json.dumps(fields)), "link", is_late=False)


@pytest.mark.parametrize("resolution", ["camera_changed", "camera_deleted"])
def test_an_end_that_nobody_saw_does_not_read_as_if_the_fire_went_out(resolution):
    title, body = told("alert.resolved", **ALERT | {"resolution": resolution})
    assert title == "The fire alert at Yard was closed, but the fire may still burn"
    assert "is over" not in body


def test_a_fire_that_began_while_muted_gives_its_beginning():
    _, body = told("alert.opened", **ALERT)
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
    assert told(kind, **{"camera_name": "Yard"} | data)[0] == title


def test_a_muting_says_who_did_it():
    _, body = told("camera.muted", camera_name="Yard", message="it is snoozed", by="@night")
    assert body.splitlines()[1:3] == ["It is snoozed.", "By @\u200bnight."]
