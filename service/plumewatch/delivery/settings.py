"""What a user says about a channel. No error here quotes a URL, since it may be a secret."""

import base64
import re
import secrets
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

import httpx
from pydantic import AfterValidator, Field, StringConstraints, model_validator

from plumewatch.net import is_forbidden
from plumewatch.records import ONE_LINE, Certificate, Name, Record

EventType = Literal[
    "alert.opened",
    "alert.updated",
    "alert.escalated",
    "alert.reminder",
    "alert.resolved",
    "camera.fault",
    "camera.recovered",
    "camera.muted",
    "camera.unmuted",
    "service.fault",
    "service.recovered",
    "scene.scanned",
    "scene.failed",
]
DEFAULT_EVENTS: tuple[EventType, ...] = (
    "alert.opened",
    "alert.escalated",
    "alert.reminder",
    "alert.resolved",
    "camera.fault",
    "camera.recovered",
    "service.fault",
    "service.recovered",
)
DEFAULT_TOPIC = "plumewatch"
_LEAST_SECRET_BYTES = 16


def _url_of(*schemes: str) -> AfterValidator:
    def check(text: str) -> str:
        try:
            url, port = httpx.URL(text), urlsplit(text).port
        except (httpx.InvalidURL, ValueError):
            raise ValueError("it is not a valid URL") from None
        if url.scheme not in schemes or not url.host or port == 0:
            raise ValueError(
                f"it must start with {' or '.join(f'{s}://' for s in schemes)} and a host"
            )
        if url.userinfo or "#" in text:
            raise ValueError("give 'username' and 'password' apart, and write any '#' as %23")
        if is_forbidden(url.host):
            raise ValueError("link-local addresses are refused")
        return text

    return AfterValidator(check)


def _signing_secret(text: str) -> str:
    key = text.removeprefix("whsec_")
    if (
        not re.fullmatch(r"[A-Za-z0-9+/]+={0,2}", key)
        or len(key) < _LEAST_SECRET_BYTES * 4 / 3
        or len(key.rstrip("=")) % 4 == 1
    ):
        raise ValueError(f"it must be whsec_ and {_LEAST_SECRET_BYTES} or more bytes in base64")
    return text


def new_secret() -> str:
    return f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"


_Text = Annotated[str, StringConstraints(max_length=2000, pattern=ONE_LINE)]
_Url = Annotated[_Text, StringConstraints(strip_whitespace=True)]
HttpUrl = Annotated[_Url, _url_of("http", "https")]
_Topic = Annotated[
    str, StringConstraints(max_length=100, pattern=r"^[A-Za-z0-9_-]+(/[A-Za-z0-9_-]+)*$")
]


class Filters(Record):
    name: Name
    cameras: Annotated[tuple[Name, ...], Field(min_length=1, max_length=1000)] | None = None
    """Camera ids; `null` is every camera. The service's own faults belong to none, and pass."""
    labels: Annotated[tuple[Literal["smoke", "fire"], ...], Field(min_length=1, max_length=2)] = (
        "smoke",
        "fire",
    )
    events: Annotated[tuple[EventType, ...], Field(min_length=1, max_length=13)] = DEFAULT_EVENTS
    """With `alert.reminder` alone it is a second contact, who hears what nobody acknowledged.

    Each `alert.*` brings its `drill.*`, and `camera.fault` brings `camera.muted` and `.unmuted`.
    """


class _Login(Filters):
    username: _Text | None = None
    password: _Text | None = Field(default=None, repr=False)
    ca_certificate: Certificate | None = None
    """PEM text to trust in place of the machine's authorities."""


class WebhookSettings(_Login):
    """Each event as JSON in a POST, signed as Standard Webhooks."""

    kind: Literal["webhook"]
    url: HttpUrl = Field(repr=False)
    secret: Annotated[_Text, AfterValidator(_signing_secret)] = Field(
        default_factory=new_secret, repr=False
    )
    """If it is left out, one is made, and shown once."""


class RelaySettings(_Login):
    """A siren that is on while an alert is open and unacknowledged."""

    kind: Literal["relay"]
    on_url: HttpUrl = Field(repr=False)
    off_url: HttpUrl = Field(repr=False)
    method: Literal["GET", "POST", "PUT"] = "GET"

    @model_validator(mode="after")
    def _can_sound(self) -> Self:
        if not {"alert.opened", "alert.reminder"} & set(self.events):
            raise ValueError(
                "a relay sounds for alert.opened or alert.reminder; events has neither"
            )
        return self


class MqttSettings(_Login):
    """Events, and each camera's state with Home Assistant discovery."""

    kind: Literal["mqtt"]
    url: Annotated[_Url, _url_of("mqtt", "mqtts")]
    topic: _Topic = DEFAULT_TOPIC
    discovery_topic: _Topic | None = "homeassistant"


class AppriseSettings(Filters):
    """A message for people, by mail, Telegram, Slack, ntfy or any other service of Apprise's."""

    kind: Literal["apprise"]
    url: _Url = Field(repr=False)


ChannelSettings = Annotated[
    WebhookSettings | RelaySettings | MqttSettings | AppriseSettings, Field(discriminator="kind")
]


def origins(settings: ChannelSettings) -> list[str]:
    """Where it sends to, without anything secret. Some of Apprise's hosts are tokens."""
    if isinstance(settings, AppriseSettings):
        return [f"{settings.url.partition('://')[0].lower()}://"]
    urls = (
        [settings.on_url, settings.off_url]
        if isinstance(settings, RelaySettings)
        else [settings.url]
    )
    return sorted({f"{parts.scheme}://{parts.netloc}".lower() for parts in map(urlsplit, urls)})
