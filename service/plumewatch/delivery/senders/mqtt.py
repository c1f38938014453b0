"""MQTT: each event as it comes, and each camera's state as Home Assistant discovers it."""

import hashlib
import json
import socket
import threading
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import urlsplit

from paho.mqtt import client as mqtt
from paho.mqtt.enums import CallbackAPIVersion

from plumewatch import __version__, net
from plumewatch.delivery.events import (
    Event,
    Sender,
    Site,
    Undelivered,
    concerns,
    labels_of,
    trips,
)
from plumewatch.delivery.settings import DEFAULT_TOPIC, MqttSettings
from plumewatch.net import deadlines

# A broker tells Home Assistant that the service is gone after one and a half of these.
_KEEPALIVE_S = 10
_LABELS = ("smoke", "fire")
# So that one attempt ends within its deadline, however large the site and far the broker.
_CAMERAS_AT_ONCE = 100
_POLL_S = 0.05


class MqttSender(Sender):
    """Topics hold ids, never names. It is the dispatcher that retries, and so reconnects."""

    holds_state = True

    def __init__(self, channel_id: str, settings: MqttSettings, site: Site) -> None:
        self._id, self._settings, self._site = channel_id, settings, site
        self._denial: str | None = None
        self._status_topic = f"{settings.topic}/status"
        self._client: mqtt.Client | None = None
        self._published: dict[str, tuple[Mapping[str, Any], set[str]]] | None = None
        """Each camera and what burns there, as the broker retains it; None if that is not known."""
        self._known_cameras: set[str] = set()
        """Those that it retains anything of, from earlier runs too."""
        self._stale = threading.Event()
        self._inherited: set[str] = set()
        """The sensors whose id does not name the topic, but which the broker says are its own."""

    def send(self, event: Event) -> None:
        self.sync()
        # An automation on the alarms' topic may be a siren too.
        branch = "events" if event.data.get("sirens", True) else "drills"
        self._publish({f"{self._settings.topic}/{branch}/{event.kind}": event.text}, retain=False)

    def sync(self) -> None:
        if not self._watch_connection():
            self._connect()
        if self._stale.is_set():
            self._stale.clear()
            self._published = None
        burning: dict[str, set[str]] = {}
        for alert in filter(trips, self._site.standing_alerts()):
            burning.setdefault(alert["camera_id"], set()).update(labels_of(alert))
        shown = {
            camera["id"]: (camera, burning.get(camera["id"], set()))
            for camera in self._site.camera_summaries()
            if concerns(self._settings, {"camera_id": camera["id"]})
        }
        changes = {self._status_topic: "online"} if self._published is None else {}
        published = self._published or {}
        due = [camera_id for camera_id, state in shown.items() if published.get(camera_id) != state]
        due = sorted(due, key=lambda camera_id: camera_id not in burning)[:_CAMERAS_AT_ONCE]
        for camera_id in due:
            before, topics = published.get(camera_id), self._topics(*shown[camera_id])
            retained = self._topics(*before).items() if before else {}.items()
            changes |= {t: text for t, text in topics.items() if (t, text) not in retained}
        gone = set(sorted(self._known_cameras.copy() - set(shown))[:_CAMERAS_AT_ONCE])
        self._publish(changes | self._blanks(gone), retain=True)
        self._published = {key: state for key, state in published.items() if key in shown}
        self._published |= {camera_id: shown[camera_id] for camera_id in due}
        self._known_cameras -= gone
        self._known_cameras |= set(due)

    def close(self, *, forget: bool) -> None:
        try:
            if self._watch_connection():
                blanks = self._blanks(self._known_cameras.copy()) if forget else {}
                self._publish(
                    blanks | {self._status_topic: "" if forget else "offline"}, retain=True
                )
        finally:
            self._disconnect()

    def _topics(self, camera: Mapping[str, Any], burning: set[str]) -> dict[str, str]:
        camera_id, base = camera["id"], f"{self._settings.topic}/cameras/{camera['id']}"
        # A camera that is blind or muted must not show as clear, nor hide an alarm that stands.
        available = burning or (camera["state"] == "online" and not camera["muted"])
        topics = {f"{base}/{label}": "ON" if label in burning else "OFF" for label in _LABELS}
        topics[f"{base}/availability"] = "online" if available else "offline"
        topics[f"{base}/owner"] = self._id
        if not (prefix := self._settings.discovery_topic):
            return topics
        device = {"identifiers": [f"plumewatch_{camera_id}"], "name": camera["name"]}
        device |= {"manufacturer": "Plumewatch", "sw_version": __version__}
        for label in _LABELS:
            config = {
                "name": label.capitalize(),
                "unique_id": self._sensor_id(camera_id, label),
                "device_class": "smoke",
                "device": device,
                "state_topic": f"{base}/{label}",
                "availability": [{"topic": self._status_topic}, {"topic": f"{base}/availability"}],
                "availability_mode": "all",
            }
            text = json.dumps(config) if label in self._settings.labels else ""
            topics[f"{prefix}/binary_sensor/{config['unique_id']}/config"] = text
        return topics

    def _sensor_id(self, camera_id: str, label: str) -> str:
        """Channels on one broker differ in their topic, and each has sensors of its own."""
        plain, topic = f"plumewatch_{camera_id}_{label}", self._settings.topic
        if topic == DEFAULT_TOPIC or plain in self._inherited:
            return plain
        return f"{plain}_{hashlib.sha256(topic.encode()).hexdigest()[:8]}"

    def _watch_connection(self) -> bool:
        """Put it under this attempt's deadline. False if there is none."""
        if not (self._client and self._client.is_connected()):
            return False
        if isinstance(connection := self._client.socket(), socket.socket):
            deadlines.watch(connection)
        return True

    def _blanks(self, camera_ids: set[str]) -> dict[str, str]:
        """An empty message deletes a retained one, and with it Home Assistant's sensor."""
        ghosts = ({"id": camera_id, "name": "", "state": ""} for camera_id in camera_ids)
        return {topic: "" for ghost in ghosts for topic in self._topics(ghost, set())}

    def _connect(self) -> None:
        self._disconnect()
        settings, url, answered = self._settings, urlsplit(self._settings.url), threading.Event()
        # The same id each time, so that a dead session's will cannot fire after the new one began.
        client = mqtt.Client(
            CallbackAPIVersion.VERSION2,
            f"plumewatch-{self._id[:12]}",
            protocol=mqtt.MQTTv5,
            reconnect_on_failure=False,
        )
        client.username, client.password = settings.username, settings.password
        if secure := url.scheme == "mqtts":
            client.tls_set_context(net.tls_context(settings.ca_certificate))
        client.will_set(self._status_topic, "offline", 1, retain=True)
        answers: list[str] = []

        def on_connect(*arguments: Any) -> None:
            answers.append(str(arguments[3]))
            answered.set()

        def on_publish(*arguments: Any) -> None:
            self._denial = str(arguments[3]) if arguments[3].is_failure else self._denial

        client.on_connect, client.on_publish = on_connect, on_publish
        client.on_message, self._denial = self._on_message, None
        try:
            client.connect(url.hostname or "", url.port or (8883 if secure else 1883), _KEEPALIVE_S)
        except (OSError, ValueError) as error:
            raise Undelivered(f"cannot reach the broker: {net.explain(error)}") from None
        self._client, self._published = client, None
        client.loop_start()
        if not (self._await(answered.is_set, answered.wait) and client.is_connected()):
            raise Undelivered(
                f"the broker did not let us in: {answers[0] if answers else 'no answer'}"
            )
        topics = [self._status_topic, f"{settings.topic}/cameras/+/owner"]
        if prefix := settings.discovery_topic:
            topics.append(f"{prefix}/status")
            topics += [f"{prefix}/binary_sensor/+/config"] * (settings.topic != DEFAULT_TOPIC)
        client.subscribe([(topic, 0) for topic in topics])
        # The broker sends what it retains before it confirms this.
        self._publish({self._status_topic: "online"}, retain=True)

    def _on_message(self, _: mqtt.Client, __: object, message: mqtt.MQTTMessage) -> None:
        if message.topic.endswith("/owner"):
            if message.retain and message.payload == self._id.encode():
                self._known_cameras.add(message.topic.split("/")[-2])
        elif message.topic.endswith("/config"):
            sensor_id = message.topic.split("/")[-2]
            if json.dumps(self._status_topic).encode() in message.payload:
                self._inherited.add(sensor_id)
            elif sensor_id in self._inherited:
                self._inherited.discard(sensor_id)
                self._stale.set()
        elif message.topic != self._status_topic or message.payload != b"online":
            self._stale.set()

    def _await(self, is_done: Callable[[], bool], wait: Callable[[float], object]) -> bool:
        """False once the connection is lost or the deadline has passed."""
        while (
            not is_done() and not deadlines.has_passed() and self._client and self._client.socket()
        ):
            wait(_POLL_S)
        return is_done()

    def _publish(self, messages: Mapping[str, str], *, retain: bool) -> None:
        assert self._client is not None
        try:
            for sent in [self._client.publish(t, text, 1, retain) for t, text in messages.items()]:
                if not self._await(sent.is_published, sent.wait_for_publish):
                    raise TimeoutError
        except (RuntimeError, ValueError, TimeoutError):
            self._disconnect()
            raise Undelivered("the broker did not confirm a message") from None
        if self._denial:
            self._disconnect()
            raise Undelivered(f"the broker refuses the topics: {self._denial}")

    def _disconnect(self) -> None:
        if client := self._client:
            self._client = None
            client.disconnect()
            client.loop_stop()
