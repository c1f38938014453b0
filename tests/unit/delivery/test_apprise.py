"""Mail, chat and push messages: an alarm keeps its picture and its place at the front."""

import json

import pytest

from plumewatch.delivery.senders.apprise import load_service
from plumewatch.errors import InputError
from tests.support.mail import mailbox
from tests.support.web import Web
from tests.unit.delivery.site import JPEG, camera_faults


def mailto(port):
    return f"mailto://127.0.0.1:{port}?from=a@b.org&to=c@b.org"


def pictures(mail):
    return [part.get_content() for part in mail.iter_attachments()]


def mail_alarm(site, refusal):
    """The pictures of each mail that one alarm brings."""
    with mailbox(refusal=refusal) as (port, mails):
        site.add("apprise", url=mailto(port))
        site.alert("a")
        site.run(10)
    assert mails[0]["X-Priority"] == "1"
    return list(map(pictures, mails))


@pytest.mark.parametrize(("failures", "mails"), [(1, [[JPEG]]), (2, [[], [JPEG]]), (3, [[JPEG]])])
def test_passing_failures_of_a_mail_server_do_not_cost_the_picture(site, failures, mails):
    replies = iter(["451 Try again"] * failures)
    assert mail_alarm(site, lambda _: next(replies, None)) == mails


def test_a_server_that_takes_no_picture_still_brings_the_alarm(site):
    assert mail_alarm(site, lambda mail: "552 Too large" if pictures(mail) else None) == [[]]


def test_after_an_outage_alarms_whose_fires_are_over_wait_for_no_fault(site):
    is_down = True
    with mailbox(refusal=lambda _: "451 Try again" if is_down else None) as (port, mails):
        site.add("apprise", url=mailto(port))
        site.record("camera.fault", *camera_faults(20))
        for name in "abcdef":
            site.alert(name)
            site.resolve(name)
        site.run(8)
        is_down = False
        site.run(3)
    assert [mail["Subject"] for mail in mails].count("FIRE at Yard") == 6


def test_a_late_alarm_that_is_never_taken_holds_up_no_fault(site):
    with mailbox(refusal=lambda m: "550 No" if "FIRE" in m["Subject"] else None) as (port, mails):
        site.add("apprise", url=mailto(port))
        site.alert("a")
        site.resolve("a")
        site.record("camera.fault", *camera_faults(2))
        site.run(6)
    assert [mail["Subject"] for mail in mails] == ["Camera A has a fault"] * 2


def test_a_picture_that_a_chat_has_refused_twice_is_given_up(site):
    with Web(lambda _, body: 413 if json.loads(body)["attachments"] else 200) as chat:
        site.add("apprise", url=chat.url.replace("http", "json"))
        site.alert("a")
        site.run(10)
    assert [call.status for call in chat.calls] == [413, 413, 200]


def test_a_push_message_has_the_picture_and_the_highest_priority(site):
    with Web() as phone:
        site.add("apprise", url=f"ntfy://127.0.0.1:{phone.port}/fires")
        site.alert("a")
        site.run()
    (call,) = phone.calls
    assert (call.body, call.headers["x-priority"]) == (JPEG, "max")


@pytest.mark.parametrize(
    "url", ["mailto://127.0.0.1?from=a@b.org&to=c@b.org,d@b.org", "json://a/, json://b/"]
)
def test_one_recipients_failure_cannot_flood_another(url):
    with pytest.raises(InputError, match="a channel for each"):
        load_service(url)


def test_a_push_service_is_urgent_for_alarms_alone():
    url = "ntfy://127.0.0.1/fire"
    assert [load_service(url, urgent=urgent).priority for urgent in (False, True)] == [
        "default",
        "max",
    ]
