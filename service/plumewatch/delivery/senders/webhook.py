"""Channels on HTTP: signed webhooks, and a siren's relay."""

import time
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

import httpx
from standardwebhooks import Webhook

from plumewatch import net
from plumewatch.clock import Clock
from plumewatch.delivery.events import (
    ALARMS,
    TEST,
    TIMEOUT_S,
    Event,
    Peers,
    Refused,
    Sender,
    Site,
    Undelivered,
    concerns,
    trips,
)
from plumewatch.delivery.settings import RelaySettings, WebhookSettings

# These are about the event. Any other status is about the receiver or its settings, and may pass.
_REFUSALS = (400, 410, 413, 415, 422)
_TEST_BLAST_S = 1.0
# A relay forgets its state when it loses power, and only a call shows that it is still there.
REPEAT_OFF_S, REPEAT_ON_S = 30.0, 10.0


class _Caller(Sender):
    def __init__(self, settings: WebhookSettings | RelaySettings) -> None:
        tls = net.tls_context(settings.ca_certificate)
        # A siren is on the site's own network, which a proxy cannot reach. It mostly has no TLS
        # and asks for Digest, so a Basic login that it has not asked for would bare the password.
        outside = isinstance(settings, WebhookSettings)
        self._client = net.http_client(
            TIMEOUT_S,
            settings.username,
            settings.password,
            tls,
            use_proxy=outside,
            login_at_once=outside,
        )

    def _call(self, method: str, url: str, **options: Any) -> int:
        """The status. The reply's body is never read, so it cannot be endless."""
        try:
            with self._client.stream(method, url, **options) as response:
                return response.status_code
        except (httpx.HTTPError, UnicodeError) as error:
            raise Undelivered(f"cannot reach the receiver: {net.explain(error)}") from None

    def close(self, *, forget: bool) -> None:
        self._client.close()


class WebhookSender(_Caller):
    def __init__(self, settings: WebhookSettings) -> None:
        super().__init__(settings)
        self._url, self._signer = settings.url, Webhook(settings.secret)

    def send(self, event: Event) -> None:
        now = datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "webhook-id": event.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(event.id, now, event.text),
        }
        status = self._call("POST", self._url, content=event.text, headers=headers)
        if not httpx.codes.is_success(status):
            failure = Refused if status in _REFUSALS else Undelivered
            raise failure(f"the receiver answered with status {status}")


class RelaySender(_Caller):
    """It follows how things stand, so a backlog never sounds for a fire that is long over."""

    holds_state = True

    def __init__(self, settings: RelaySettings, site: Site, peers: Peers, clock: Clock) -> None:
        super().__init__(settings)
        self._clock = clock
        self._settings, self._site, self._peers = settings, site, peers
        self._is_on: bool | None = None
        """None until it has been told."""
        self._repeat_at = 0.0

    def send(self, event: Event) -> None:
        if event.type == TEST:
            if self._wanted() is None:
                raise Undelivered("it shares its off URL with a siren that sounds: test it later")
            self._switch(True)
            time.sleep(_TEST_BLAST_S)
        elif event.type in ALARMS and trips(event.data):
            # Again even if it is on: it may have a timer, or have lost its power meanwhile.
            self._is_on = None
        self.sync()

    def sync(self) -> None:
        wanted = self._wanted()
        if wanted is None:
            self._is_on = None
        elif wanted != self._is_on or self._clock.monotonic() >= self._repeat_at:
            self._switch(wanted)

    def _wanted(self) -> bool | None:
        """None if it need not sound, but its off URL would silence another siren that must."""
        sharing, alerts = sharing_relay(self._settings, self._peers), self._site.standing_alerts()
        sounding = {peer.on_url for peer in sharing if any(_sounds(peer, a) for a in alerts)}
        if self._settings.on_url in sounding:
            return True
        return None if sounding else False

    def _switch(self, on: bool) -> None:
        settings, self._is_on = self._settings, None
        self.may_sound |= on
        status = self._call(settings.method, settings.on_url if on else settings.off_url)
        # A redirect may as well lead to a login page.
        if not httpx.codes.is_success(status):
            raise Undelivered(f"the relay answered with status {status}")
        self._is_on = self.may_sound = on
        self._repeat_at = self._clock.monotonic() + (REPEAT_ON_S if on else REPEAT_OFF_S)


def sharing_relay(relay: RelaySettings, peers: Peers) -> list[RelaySettings]:
    """The channels in use that switch this relay off. One that was deleted is not among them."""
    return [p for p in peers() if isinstance(p, RelaySettings) and p.off_url == relay.off_url]


def _sounds(settings: RelaySettings, alert: Mapping[str, Any]) -> bool:
    is_due = "alert.opened" in settings.events or alert["reminders"] > 0
    return alert["state"] == "open" and is_due and trips(alert) and concerns(settings, alert)
