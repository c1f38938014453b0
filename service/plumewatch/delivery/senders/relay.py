"""Relays: a siren that is switched on and off over HTTP."""

import time
from collections.abc import Mapping
from typing import Any, Literal, Self

import httpx
from pydantic import Field, model_validator

from plumewatch.delivery.events import ALARMS, TEST, Event, trips_sirens
from plumewatch.delivery.fields import HttpUrl, origin
from plumewatch.delivery.senders.base import Context, LoginSettings, Undelivered
from plumewatch.delivery.senders.http import HttpSender

_TEST_BLAST_S = 1.0
# A relay forgets its state when it loses power, and only a call shows that it is still there.
_REPEAT_OFF_S = 30.0
_REPEAT_ON_S = 10.0


class RelaySettings(LoginSettings):
    """A channel that keeps a siren on while an alert is open and unacknowledged."""

    shown = ("username", "method")
    is_switch = True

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

    def make_sender(self, context: Context) -> "RelaySender":
        return RelaySender(self, context)

    def origins(self) -> list[str]:
        return sorted({origin(self.on_url), origin(self.off_url)})

    def destination(self) -> object:
        return self.on_url, self.off_url

    def sounds_for(self, alert: Mapping[str, Any]) -> bool:
        """Whether this channel wants its siren on for an alert."""
        is_due = "alert.opened" in self.events or alert["reminders"] > 0
        return alert["state"] == "open" and is_due and trips_sirens(alert) and self.covers(alert)


class RelaySender(HttpSender):
    """Switches by the present alerts, so an old event never sounds for a fire that is over."""

    holds_state = True

    def __init__(self, settings: RelaySettings, context: Context) -> None:
        # A siren is on the site's own network, which a proxy cannot reach. It mostly has no TLS
        # and asks for Digest, so a Basic login that it has not asked for would bare the password.
        super().__init__(settings, use_proxy=False, login_at_once=False)
        self._settings, self._context = settings, context
        self._is_on: bool | None = None
        """The state that the relay last confirmed, or None if that is not known."""
        self._repeat_at = 0.0

    def send(self, event: Event) -> None:
        if event.type == TEST:
            if self._wanted() is None:
                raise Undelivered("it shares its off URL with a siren that sounds: test it later")
            self._switch(True)
            time.sleep(_TEST_BLAST_S)
        elif event.type in ALARMS and trips_sirens(event.data):
            # Again even if it is on: it may have a timer, or have lost its power meanwhile.
            self._is_on = None
        self.sync()

    def sync(self) -> None:
        wanted = self._wanted()
        if wanted is None:
            self._is_on = None
        elif wanted != self._is_on or self._context.clock.monotonic() >= self._repeat_at:
            self._switch(wanted)

    def _wanted(self) -> bool | None:
        """Whether the siren should be on. None if not, but its off URL would silence another.

        It asks all channels in use that share its off URL. A deleted one is not among them.
        """
        alerts, own = self._context.site.standing_alerts(), self._settings
        relays = [peer for peer in self._context.peers() if isinstance(peer, RelaySettings)]
        sharing = [relay for relay in relays if relay.off_url == own.off_url]
        sounding = {relay.on_url for relay in sharing if any(map(relay.sounds_for, alerts))}
        if own.on_url in sounding:
            return True
        return None if sounding else False

    def _switch(self, on: bool) -> None:
        settings, self._is_on = self._settings, None
        self.may_sound |= on
        status = self._request(settings.method, settings.on_url if on else settings.off_url)
        # A redirect may as well lead to a login page.
        if not httpx.codes.is_success(status):
            raise Undelivered(f"the relay answered with status {status}")
        self._is_on = self.may_sound = on
        self._repeat_at = self._context.clock.monotonic() + (_REPEAT_ON_S if on else _REPEAT_OFF_S)
