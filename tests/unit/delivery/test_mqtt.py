"""Channels on a real Mosquitto."""

import json

import pytest

from tests.support.mosquitto import mosquitto
from tests.support.network import eventually, free_port

pytestmark = pytest.mark.needs("mosquitto")
PLAIN = "homeassistant/binary_sensor/plumewatch_yard_fire/config"


@pytest.fixture
def broker(tmp_path):
    port = free_port()
    with mosquitto(tmp_path, port) as (client, heard):
        yield f"mqtt://127.0.0.1:{port}", client, heard


def sensors(heard):
    """The state topic of each sensor that Home Assistant would have."""
    configs = (text for topic, text in heard.copy().items() if topic.endswith("/config") and text)
    return sorted(json.loads(text)["state_topic"] for text in configs)


def of(*topics):
    return sorted(
        f"{topic}/cameras/yard/{label}" for topic in topics for label in ("fire", "smoke")
    )


@pytest.mark.parametrize(("gone", "kept"), [("plumewatch", "north"), ("north", "plumewatch")])
def test_deleting_one_of_two_channels_leaves_the_others_sensors(site, broker, gone, kept):
    url, _, heard = broker
    ids = {topic: site.add("mqtt", url=url, topic=topic) for topic in (gone, kept)}
    eventually(lambda: sensors(heard) == of(gone, kept), 10)
    site.channels.delete(ids[gone], "test")
    eventually(lambda: heard[f"{gone}/status"] == "")
    assert sensors(heard) == of(kept)


def test_a_sensor_keeps_the_id_of_an_earlier_release_until_another_channel_takes_it(site, broker):
    url, client, heard = broker
    old = {"state_topic": "north/cameras/yard/fire", "availability": [{"topic": "north/status"}]}
    client.publish(PLAIN, json.dumps(old), 1, retain=True).wait_for_publish()
    site.add("mqtt", url=url, topic="north")
    eventually(lambda: "unique_id" in heard.get(PLAIN, "") and sensors(heard) == of("north"), 10)
    site.add("mqtt", url=url)
    eventually(lambda: sensors(heard) == of("north", "plumewatch"), 10)


def test_sensors_follow_an_undone_verdict_but_no_quiet_drill_at_a_large_site(site, broker):
    url, _, heard = broker
    site.cameras[:0] = [site.cameras[0] | {"id": f"c{number}"} for number in range(120)]
    site.add("mqtt", url=url)
    site.alert("d", "drill.opened", drill=True, sirens=False, camera_id="c0")
    for change, state in ((site.alert, "ON"), (site.resolve, "OFF"), (site.alert, "ON")):
        change("a")
        eventually(lambda state=state: heard.get("plumewatch/cameras/yard/fire") == state, 5)
    eventually(lambda: len(sensors(heard)) == 2 * 121)
    assert heard["plumewatch/cameras/c0/fire"] == "OFF"
    assert json.loads(heard["plumewatch/drills/alert.opened"])["type"] == "drill.opened"
