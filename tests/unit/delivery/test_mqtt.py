"""Channels on a real Mosquitto."""

import getpass
import json

import pytest

from plumewatch.errors import ConflictError
from tests.support.mosquitto import mosquitto
from tests.support.network import free_port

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
    site.run_until(lambda: sensors(heard) == of(gone, kept))
    site.channels.delete(ids[gone], "test")
    site.run_until(lambda: heard[f"{gone}/status"] == "")
    assert sensors(heard) == of(kept)


def test_a_sensor_keeps_the_id_of_an_earlier_release_until_another_channel_takes_it(site, broker):
    url, client, heard = broker
    old = {"state_topic": "north/cameras/yard/fire", "availability": [{"topic": "north/status"}]}
    client.publish(PLAIN, json.dumps(old), 1, retain=True).wait_for_publish()
    site.add("mqtt", url=url, topic="north")
    site.run_until(lambda: "unique_id" in heard.get(PLAIN, "") and sensors(heard) == of("north"))
    site.add("mqtt", url=url)
    site.run_until(lambda: sensors(heard) == of("north", "plumewatch"))


def test_sensors_follow_an_undone_verdict_but_no_quiet_drill_at_a_large_site(site, broker):
    url, _, heard = broker
    site.cameras[:0] = [site.cameras[0] | {"id": f"c{number}"} for number in range(120)]
    site.add("mqtt", url=url)
    site.alert("d", "drill.opened", drill=True, sirens=False, camera_id="c0")
    for change, state in ((site.alert, "ON"), (site.resolve, "OFF"), (site.alert, "ON")):
        change("a")
        site.run_until(lambda state=state: heard.get("plumewatch/cameras/yard/fire") == state)
    site.run_until(lambda: len(sensors(heard)) == 2 * 121)
    assert heard["plumewatch/cameras/c0/fire"] == "OFF"
    assert json.loads(heard["plumewatch/drills/alert.opened"])["type"] == "drill.opened"


def test_a_broker_that_forbids_the_topics_fails_the_test_call(site, tmp_path):
    port = free_port()
    (tmp_path / "acl").write_text("topic read #\n")
    with mosquitto(tmp_path, port, f"user {getpass.getuser()}\nacl_file {tmp_path / 'acl'}\n"):
        result = site.channels.test(site.add("mqtt", url=f"mqtt://127.0.0.1:{port}"))
    assert (result.ok, "Not authorized" in result.message) == (False, True)


def test_two_channels_cannot_share_a_topic_and_a_move_clears_the_old_one(site, broker):
    url, _, heard = broker
    channel = site.add("mqtt", url=url)
    with pytest.raises(ConflictError, match="another topic"):
        site.add("mqtt", url=url)
    site.run_until(lambda: sensors(heard) == of("plumewatch"))
    site.channels.change(channel, {"topic": "north"}, "test")
    site.run_until(lambda: sensors(heard) == of("north"))
