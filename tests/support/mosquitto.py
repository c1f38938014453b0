"""A real MQTT broker on loopback."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from paho.mqtt import client as mqtt
from paho.mqtt.enums import CallbackAPIVersion

from tests.support.network import eventually, is_listening


@contextmanager
def mosquitto(
    folder: Path, port: int, more: str = ""
) -> Iterator[tuple[mqtt.Client, dict[str, str]]]:
    """It yields all that a subscriber has heard, the newest of each topic."""
    (folder / "broker.conf").write_text(f"listener {port} 127.0.0.1\nallow_anonymous true\n{more}")
    broker = subprocess.Popen(
        ["mosquitto", "-c", folder / "broker.conf"], stderr=subprocess.DEVNULL
    )
    client = mqtt.Client(CallbackAPIVersion.VERSION2)
    heard: dict[str, str] = {}
    try:
        eventually(lambda: is_listening(port))
        client.on_message = lambda _, __, message: heard.update(
            {message.topic: message.payload.decode()}
        )
        client.connect("127.0.0.1", port)
        client.subscribe("#")
        client.loop_start()
        yield client, heard
    finally:
        client.disconnect()
        broker.kill()
        broker.wait()
