"""How a hub uses Ray, and when camera passwords may be handed to it."""

import ipaddress
import os
import re
import socket
from dataclasses import dataclass

from plumewatch.errors import InputError
from plumewatch.fleet.backend import WorkerSlot
from plumewatch.hub.settings import DEFAULTS
from plumewatch.vision.devices import Device

NO_TOKEN = (
    "Ray is not on loopback, and camera passwords would cross it: "
    "use RAY_AUTH_MODE=token, with one RAY_AUTH_TOKEN on every node and hub"
)


@dataclass(frozen=True)
class ClusterSettings:
    address: str
    """The host and port of Ray's head."""
    worker_cores: int = DEFAULTS.worker_cores
    """The cores that one worker keeps busy. A node with more gets several workers."""
    worker_cameras: int | None = None
    """The most cameras of a worker. Its load and its node's memory limit them too."""


def device_in(slot: WorkerSlot, wanted: Device) -> Device:
    """The device to ask for. Ray hides no GPU from an actor without one: `auto` would take it."""
    return Device.CPU if wanted is Device.AUTO and not slot.gpus else wanted


def check_address(address: str) -> None:
    """Refuse a malformed or unsafe address. Each node is checked again, by its own address."""
    if not (parts := re.fullmatch(r"([\w.-]+|\[[\w:]+\]):\d{1,5}", address)):
        raise InputError("--ray is the head's host and port, as in 10.0.0.2:6379")
    if not (has_token() or is_loopback(parts[1])):
        raise InputError(NO_TOKEN)


def has_token() -> bool:
    """Whether Ray, in this process, demands its token, as it does unless told otherwise."""
    return os.environ.get("RAY_AUTH_MODE", "").lower() != "disabled"


def is_loopback(host: str) -> bool:
    try:
        found = socket.getaddrinfo(host.strip("[]"), None)
    except (OSError, ValueError):
        return False
    return all(ipaddress.ip_address(entry[4][0]).is_loopback for entry in found)
