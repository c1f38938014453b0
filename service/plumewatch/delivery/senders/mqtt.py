"""MQTT: each event as it comes, and each camera's state as Home Assistant discovers it."""

import hashlib
import json
import socket
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from paho.mqtt import client as mqtt
from paho.mqtt.enums import CallbackAPIVersion
from pydantic import StringConstraints

from plumewatch import __version__, net
from plumewatch.delivery.events import Event, labels_of, trips_sirens
from plumewatch.delivery.fields import Url, origin, url_with_scheme
from plumewatch.delivery.filters import LABELS
from plumewatch.delivery.senders.base import (
    Context,
    LoginSettings,
    Sender,
    SenderSettings,
    Undelivered,
)
from plumewatch.errors import ConflictError
from plumewatch.net import deadlines

# A broker tells Home Assistant that the service is gone after one and a half of these.
_KEEPALIVE_S = 10
# So that one attempt ends within its deadline, however large the site and far the broker.
_CAMERAS_AT_ONCE = 100
_POLL_S = 0.05
_DEFAULT_TOPIC = "plumewatch"
_TOPIC_PATTERN = r"^[A-Za-z0-9_-]+(/[A-Za-z0-9_-]+)*$"
_Topic = Annotated[str, StringConstraints(max_length=100, pattern=_TOPIC_PATTERN)]


class MqttSettings(LoginSettings):
    """A channel that publishes events, and each camera's state with Home Assistant discovery."""

    shown = ("username", "topic", "discovery_topic")

    kind: Literal["mqtt"]
    url: Annotated[Url, url_with_scheme("mqtt", "mqtts")]
    topic: _Topic = _DEFAULT_TOPIC
    discovery_topic: _Topic | None = "homeassistant"

    def make_sender(self, context: Context) -> "MqttSender":
        return MqttSender(self, context)

    def origins(self) -> list[str]:
        return [origin(self.url)]

    def destination(self) -> object:
        return self.origins(), self.topic, self.discovery_topic

    def check(self, others: Sequence[SenderSettings]) -> None:
        taken = [(other.url, other.topic) for other in others if isinstance(other, MqttSettings)]
        if (self.url, self.topic) in taken:
            raise ConflictError("another channel has this broker and topic: choose another topic")


class MqttSender(Sender):
    """Publishes events, and keeps the broker's retained state equal to the site's.

    Topics hold ids, never names. It is the dispatcher that retries, and so reconnects.
    """

    holds_state = True

    def __init__(self, settings: MqttSettings, context: Context) -> None:
        self._id, self._settings, self._site = context.channel_id, settings, context.site
        self._denial: str | None = None
        """The broker's reason for rejecting a message on this connection."""
        self._status_topic = f"{settings.topic}/status"
        self._client: mqtt.Client | None = None
        self._published: dict[str, tuple[Mapping[str, Any], set[str]]] | None = None
        """Each camera and what burns there, as the broker retains it; None if that is not known."""
        self._known_cameras: set[str] = set()
        """The cameras of which the broker retains anything, from earlier runs too."""
        self._stale = threading.Event()
        """Set when all must be published anew, as after a restart of Home Assistant."""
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
        for alert in filter(trips_sirens, self._site.standing_alerts()):
            burning.setdefault(alert["camera_id"], set()).update(labels_of(alert))
        shown = {
            camera["id"]: (camera, burning.get(camera["id"], set()))
            for camera in self._site.camera_summaries()
            if self._settings.covers({"camera_id": camera["id"]})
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
                status = {self._status_topic: "" if forget else "offline"}
                self._publish(blanks | status, retain=True)
        finally:
            self._disconnect()

    def _topics(self, camera: Mapping[str, Any], burning: set[str]) -> dict[str, str]:
        """The retained messages for one camera, by topic."""
        camera_id, base = camera["id"], f"{self._settings.topic}/cameras/{camera['id']}"
        # A camera that is blind or muted must not show as clear, nor hide an unresolved alert.
        available = burning or (camera["state"] == "online" and not camera["muted"])
        topics = {f"{base}/{label}": "ON" if label in burning else "OFF" for label in LABELS}
        topics[f"{base}/availability"] = "online" if available else "offline"
        topics[f"{base}/owner"] = self._id
        if not (prefix := self._settings.discovery_topic):
            return topics
        device = {"identifiers": [f"plumewatch_{camera_id}"], "name": camera["name"]}
        device |= {"manufacturer": "Plumewatch", "sw_version": __version__}
        for label in LABELS:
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
        """A sensor's unique id. It names the topic, in which channels on one broker differ."""
        plain, topic = f"plumewatch_{camera_id}_{label}", self._settings.topic
        if topic == _DEFAULT_TOPIC or plain in self._inherited:
            return plain
        return f"{plain}_{hashlib.sha256(topic.encode()).hexdigest()[:8]}"

    def _watch_connection(self) -> bool:
        """Put the connection under this attempt's deadline. Returns whether there is one."""
        if not (self._client and self._client.is_connected()):
            return False
        if isinstance(connection := self._client.socket(), socket.socket):
            deadlines.watch(connection)
        return True

    def _blanks(self, camera_ids: set[str]) -> dict[str, str]:
        """Empty messages, which delete these cameras' retained ones and so their sensors."""
        cameras = ({"id": camera_id, "name": "", "state": ""} for camera_id in camera_ids)
        return {topic: "" for camera in cameras for topic in self._topics(camera, set())}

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
            answer = answers[0] if answers else "no answer"
            raise Undelivered(f"the broker did not let us in: {answer}")
        topics = [self._status_topic, f"{settings.topic}/cameras/+/owner"]
        if prefix := settings.discovery_topic:
            topics.append(f"{prefix}/status")
            topics += [f"{prefix}/binary_sensor/+/config"] * (settings.topic != _DEFAULT_TOPIC)
        client.subscribe([(topic, 0) for topic in topics])
        # The broker sends what it retains before it confirms this.
        self._publish({self._status_topic: "online"}, retain=True)

    def _on_message(self, _: mqtt.Client, __: object, message: mqtt.MQTTMessage) -> None:
        """Learn what the broker retains of this channel, and when that must be sent anew."""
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
        """Wait for the broker. Returns False once the connection is lost or time is up."""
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
