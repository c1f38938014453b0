"""What each kind of channel provides, and what it is given."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

from pydantic import Field

from plumewatch.clock import Clock
from plumewatch.delivery.events import TIMEOUT_S, Event
from plumewatch.delivery.fields import Text
from plumewatch.delivery.filters import Filters
from plumewatch.records import Certificate


class Undelivered(Exception):
    """An attempt failed, and may work later. The message holds no secret."""


class Refused(Undelivered):
    """The receiver is there, and objects to this event."""


class Site(Protocol):
    """What a sender may ask of the service."""

    def camera_summaries(self) -> Sequence[Mapping[str, Any]]: ...
    def standing_alerts(self) -> Sequence[Mapping[str, Any]]: ...
    def snapshot_jpeg(self, alert_id: str) -> bytes | None: ...
    def link(self, alert_id: str) -> str: ...


@dataclass(frozen=True)
class Context:
    """What one channel's sender is given beside its settings."""

    channel_id: str
    site: Site
    clock: Clock
    peers: Callable[[], Sequence["SenderSettings"]]
    """Returns the settings of all channels that are in use."""

    def unresolved_ids(self) -> set[str]:
        """The ids of the alerts that are open or acknowledged."""
        return {alert["id"] for alert in self.site.standing_alerts()}


class Sender:
    """Talks to one channel's receiver. Its calls run under a deadline, and raise `Undelivered`."""

    holds_state = False
    """Whether the receiver mirrors the site's state. It then gets `sync`, one call at a time."""
    limit_s = TIMEOUT_S
    """The time limit of one attempt as a whole."""
    gap_s = 0.0
    """The pause that its service asks for between messages. An alarm does not wait for it."""
    may_sound = False
    """Whether the receiver may be a siren that is on."""

    def send(self, event: Event) -> None:
        """Deliver one event."""
        raise NotImplementedError

    def sync(self) -> None:
        """Bring a receiver that holds a state up to date."""

    def close(self, *, forget: bool) -> None:
        """Release the connection. With `forget`, also remove all that it left at the receiver."""


class SenderSettings(Filters):
    """The base of each kind's settings, which add a literal `kind` and their own fields."""

    shown: ClassVar[tuple[str, ...]] = ()
    """The kind's own fields that are no secret, and are given back as `options`."""
    is_switch: ClassVar[bool] = False
    """Whether it switches something on, and so must outlive its channel until that is off."""

    @abstractmethod
    def make_sender(self, context: Context) -> Sender:
        """A new sender for these settings."""

    @abstractmethod
    def origins(self) -> list[str]:
        """The schemes and hosts that it sends to, without anything secret."""

    def destination(self) -> object:
        """What tells its receiver from others. If a change alters it, the old one is cleared up."""
        return self.origins()

    def check(self, others: Sequence["SenderSettings"]) -> None:
        """Raise an error for the user if it cannot be used, or not beside the other channels."""


class LoginSettings(SenderSettings):
    """The base of the kinds whose receiver may want a login, or have a private certificate."""

    shown: ClassVar[tuple[str, ...]] = ("username",)

    username: Text | None = None
    password: Text | None = Field(default=None, repr=False)
    ca_certificate: Certificate | None = None
    """PEM text to trust in place of the machine's authorities."""
