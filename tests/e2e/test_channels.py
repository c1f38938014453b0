"""Alarms reach a real HTTP receiver, a real Mosquitto and a real mail server."""

import json
import time

import pytest
from standardwebhooks import Webhook

from tests.support.mail import mailbox
from tests.support.mosquitto import mosquitto
from tests.support.network import eventually, free_port
from tests.support.service import Service
from tests.support.web import Web

NAME = '<b>Yard</b> @everyone "+#/ é'
ALERTS = ["alert.opened", "alert.resolved"]


def types(events):
    return [event["type"] for event in events]


def test_a_webhook_is_signed_and_gets_all_across_an_outage_and_a_kill(tmp_path, media):
    service, receiver = Service(tmp_path, "--media-dir", media), Web()
    with service, service.events() as events:
        assert "There is no channel" in service.log()
        made = service.channel("webhook", url=f"{receiver.url}/?key=hush", events=ALERTS)
        service.add("file://burning.mp4")
        opened = events.next("alert.opened")
        service.patch(f"alerts/{opened['data']['id']}", verdict="harmless")
        shown = eventually(
            lambda: (c := service.get(f"channels/{made['id']}"))["pending"] == 2 and c
        )
        assert not shown["last_result"]["ok"]
        assert not any(word in str([shown, service.log()]) for word in ("hush", made["secret"]))
        service.process.kill()
    with service, receiver:
        eventually(lambda: len(receiver.calls) == 2)
        eventually(lambda: service.get(f"channels/{made['id']}")["last_result"]["ok"])
    got = [Webhook(made["secret"]).verify(call.body, call.headers) for call in receiver.calls]
    assert (got[0], got[1]["type"]) == (opened, "alert.resolved")
    with service, receiver:
        assert service.http.post(f"/api/v1/channels/{made['id']}/test").json()["ok"]
    assert types(receiver.events("/?key=hush"))[2:] == ["channel.test"]


def test_a_dead_channel_delays_no_other_and_is_reported_on_it(tmp_path, media):
    def picky(_, body):
        return 422 if b"alert.opened" in body else 200

    hangs = Web(lambda *_: time.sleep(20))
    options = ("--media-dir", media, "--remind-after-s", 3)
    with Service(tmp_path, *options) as service, Web() as good, hangs, Web(picky) as refusing:
        dead = service.channel("webhook", url=hangs.url)["id"]
        parks = service.channel("webhook", url=refusing.url)["id"]
        service.channel("webhook", url=good.url)
        service.channel("webhook", url=f"{good.url}/second", events=["alert.reminder"])
        with service.events() as events:
            service.add("file://burning.mp4")
            events.next("alert.opened")
        eventually(good.events, 5)
        fault = eventually(
            lambda: next((e for e in good.events() if e["type"] == "service.fault"), None)
        )
        assert (fault["data"]["reason"], fault["data"]["channel_id"]) == ("channel", dead)
        assert service.http.get("/readyz").status_code == 200
        assert set(types(good.events("/second"))) == {"alert.reminder"}
        (parked,) = service.get(f"channels/{parks}")["parked"]
        assert (parked["event"], parked["retrying"]) == ("alert.opened", True)
        assert "alert.reminder" in types(refusing.events())
        again = f"/api/v1/channels/{parks}/parked/{parked['id']}/send"
        assert "422" in service.http.post(again).json()["message"]
        assert service.http.post(again.replace("evt_", "evt_0")).status_code == 404

        service.patch(f"channels/{dead}", url=f"{good.url}/mended")
        eventually(lambda: "alert.opened" in types(good.events("/mended")))
        eventually(lambda: "service.recovered" in types(good.events()))


def test_a_siren_sounds_until_it_is_acknowledged_and_never_for_a_muted_camera(service):
    def switched():
        return [call.path for call in relay.calls]

    with Web() as relay, service.events() as events:
        made = service.channel("relay", on_url=f"{relay.url}/on", off_url=f"{relay.url}/off")
        camera = service.add("file://burning.mp4", snooze_s=600)
        alert = events.next("alert.muted", camera_id=camera)["data"]["id"]
        events.listen(2)
        assert set(switched()) == {"/off"}
        service.patch(f"cameras/{camera}", snooze_s=0)
        eventually(lambda: switched()[-1] == "/on")
        service.patch(f"alerts/{alert}", state="acknowledged")
        eventually(lambda: switched()[-1] == "/off")
        service.patch(f"alerts/{alert}", state="open")
        eventually(lambda: switched()[-1] == "/on")
        service.http.delete(f"/api/v1/channels/{made['id']}")
        eventually(lambda: switched()[-1] == "/off")


def test_mail_has_the_snapshot_a_link_urgency_for_alarms_alone_and_the_name_as_text(service):
    port = free_port()
    url = f"mailto://127.0.0.1:{port}?from=plumewatch@example.org&to=guard@example.org"
    channel = service.channel("apprise", url=url)["id"]
    assert not service.http.post(f"/api/v1/channels/{channel}/test").json()["ok"]
    with mailbox(port) as (_, mails):
        camera = service.add("file://burning.mp4", NAME)
        eventually(lambda: mails)
        alert = service.get("alerts", camera_id=camera)["items"][0]["id"]
        service.patch(f"alerts/{alert}", verdict="harmless")
        eventually(lambda: "is over" in mails[-1]["Subject"])
    alarm, over = mails[0], mails[-1]
    assert alarm["Subject"].replace("\u200b", "") in (f"FIRE at {NAME}", f"SMOKE at {NAME}")
    assert (alarm["X-Priority"], over["X-Priority"]) == ("1", None)
    assert [part.get_content_type() for part in alarm.iter_attachments()] == ["image/jpeg"]
    text = alarm.get_body().get_content()
    assert alarm.get_body().get_content_type() == "text/plain"
    assert (f"{service.url}/#/alerts/{alert}" in text, "@everyone" in text) == (True, False)


@pytest.mark.needs("mosquitto")
def test_home_assistant_never_shows_a_blind_camera_as_clear(tmp_path, media):
    port = free_port()
    with Service(tmp_path, "--media-dir", media) as service:
        with mosquitto(tmp_path, port) as (client, heard):
            service.channel("mqtt", url=f"mqtt://127.0.0.1:{port}")
            burning, blind = (
                service.add("file://burning.mp4", NAME),
                service.add(f"rtsp://127.0.0.1:{free_port()}/a"),
            )
            topic = f"homeassistant/binary_sensor/plumewatch_{burning}_fire/config"
            config = json.loads(eventually(lambda: heard.get(topic)))
            assert (
                config["device_class"],
                config["availability_mode"],
                config["device"]["name"],
            ) == ("smoke", "all", NAME)
            eventually(lambda: heard[config["state_topic"]] == "ON")
            eventually(
                lambda: (
                    [heard[entry["topic"]] for entry in config["availability"]] == ["online"] * 2
                )
            )
            assert heard[f"plumewatch/cameras/{blind}/availability"] == "offline"
            assert json.loads(eventually(lambda: heard.get("plumewatch/events/alert.opened")))[
                "seq"
            ]

            del heard[topic]
            client.publish("homeassistant/status", "online")
            eventually(lambda: heard.get(topic))
            service.http.delete(f"/api/v1/cameras/{blind}")
            eventually(lambda: heard[topic.replace(burning, blind)] == "")

        with mosquitto(tmp_path, port) as (_, heard):
            eventually(lambda: heard.get(config["state_topic"]) == "ON")
            service.process.kill()
            eventually(lambda: heard["plumewatch/status"] == "offline")


@pytest.mark.needs("mosquitto")
def test_a_drill_trips_sirens_and_sensors_only_when_asked(service, tmp_path):
    def drill(sirens):
        camera = service.add("file://gate-road.mp4", f"Gate {sirens}")
        service.await_state(camera, "online")
        service.http.post(f"/api/v1/cameras/{camera}/drill", json={"sirens": sirens})
        kind = "alert.opened" if sirens else "drill.opened"
        alert = events.next(kind, camera_id=camera, drill=True, sirens=sirens)["data"]
        eventually(lambda: f"plumewatch/{'events' if sirens else 'drills'}/alert.opened" in heard)
        eventually(lambda: alert in [event["data"] for event in web.events()])
        return f"plumewatch/cameras/{camera}/fire"

    def switched():
        return {call.path for call in web.calls} - {"/"}

    port = free_port()
    with mosquitto(tmp_path, port) as (_, heard), Web() as web, service.events() as events:
        service.channel("mqtt", url=f"mqtt://127.0.0.1:{port}")
        service.channel("relay", on_url=f"{web.url}/on", off_url=f"{web.url}/off")
        service.channel("webhook", url=web.url)
        sensor = drill(sirens=False)
        events.listen(2)
        assert (heard[sensor], switched()) == ("OFF", {"/off"})
        assert "plumewatch/events/alert.opened" not in heard
        sensor = drill(sirens=True)
        eventually(lambda: heard[sensor] == "ON" and "/on" in switched())


def test_a_bad_change_is_refused_without_quoting_it(service):
    with Web() as receiver:
        made = service.channel("webhook", url=receiver.url, username="me", password="hush")
        for fields, words in (
            ({"url": "http://127.0.0.2/hush"}, "give 'password' again"),
            ({"url": "ftp://127.0.0.1/hush"}, "must start with"),
            ({"url": "http://me:hush@127.0.0.1/"}, "apart"),
            ({"cameras": ["mistyped"]}, "no camera"),
            ({"secret": "hush"}, "whsec_"),
            ({"kind": "mqtt"}, "keeps its kind"),
        ):
            reply = service.http.patch(f"/api/v1/channels/{made['id']}", json=fields)
            assert (reply.status_code, words in reply.text) == (422, True), fields
            assert "hush" not in reply.text
        assert "hush" not in str(service.patch(f"channels/{made['id']}", url=f"{receiver.url}/b"))
