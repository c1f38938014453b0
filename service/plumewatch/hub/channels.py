"""Delivery channels: their settings, their dispatchers, and how far each has come."""

import time
import uuid
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any

from pydantic import TypeAdapter, ValidationError
from sqlalchemy import select

from plumewatch.delivery.dispatcher import Dispatcher
from plumewatch.delivery.events import Event, Site
from plumewatch.delivery.results import Parked, Refusal, Result
from plumewatch.delivery.senders.apprise import load_service
from plumewatch.delivery.senders.webhook import sharing_relay
from plumewatch.delivery.settings import (
    AppriseSettings,
    ChannelSettings,
    Filters,
    MqttSettings,
    RelaySettings,
    origins,
)
from plumewatch.errors import (
    ConflictError,
    InputError,
    NotFoundError,
    UnavailableError,
    describe_invalid,
)
from plumewatch.hub.channel_log import ChannelLog
from plumewatch.hub.faults.registry import Faults
from plumewatch.store.event_log import EventLog
from plumewatch.store.journal import Journal, Transaction
from plumewatch.store.tables import ChannelRow

MAX_CHANNELS = 100
# A receiver that restarts is back within this, and is no fault.
_FAULT_AFTER_S = 10.0
_TEST_TIMEOUT_S = 30.0
_STOP_TIMEOUT_S = 1.0
# Passing over events is worth storing only now and then.
_CURSOR_STEP = 100
# In the settings of a relay that is no longer in use, and is kept only until it is off.
_RETIRED = "retired"
_SETTINGS: TypeAdapter[ChannelSettings] = TypeAdapter(ChannelSettings)
_SHOWN = {"username", "method", "topic", "discovery_topic"}


class Channel(Filters):
    """Its URLs, password and secret are never given back."""

    id: str
    kind: str
    target: str
    """The scheme and host that it sends to."""
    options: dict[str, str | None]
    pending: int
    """Events that it still owes."""
    failing: bool
    """Its last attempt failed, an alarm is being refused, or the log cannot be read."""
    cause: str | None
    """Why it is failing. A test does not count."""
    last_result: Result | None
    parked: list[Refusal]
    """The latest events that the receiver has refused, and not taken since."""
    retired: bool
    """A relay that was deleted or given another address, but cannot be switched off."""
    created_at: datetime


class MadeChannel(Channel):
    secret: str | None
    """A webhook's signing secret, if it was made here. It is shown this once."""


class Channels:
    """Progress is stored about once a second, so after a crash an event may be sent again."""

    def __init__(
        self,
        journal: Journal,
        event_log: EventLog,
        faults: Faults,
        site: Site,
        camera_exists: Callable[[str], bool],
    ) -> None:
        self._journal, self._faults, self._site = journal, faults, site
        self._log, self._camera_exists = ChannelLog(journal, event_log), camera_exists
        with journal.read() as session:
            rows = session.scalars(select(ChannelRow).order_by(ChannelRow.number))
            self._rows = {row.id: row for row in rows}
        self._dispatchers: dict[str, Dispatcher] = {}
        self._peers: dict[str, ChannelSettings] = {}
        self._is_started = False
        for row in list(self._rows.values()):
            self._start(row, may_sound=True)

    def __len__(self) -> int:
        return len(self._in_use())

    def all_failing(self) -> bool:
        dispatchers = [self._dispatchers.get(row.id) for row in self._in_use()]
        return bool(dispatchers) and all(
            dispatcher and dispatcher.trouble for dispatcher in dispatchers
        )

    def start(self) -> None:
        with self._journal.write(urgent=True):
            self._is_started = True
            for dispatcher in self._dispatchers.values():
                dispatcher.start()

    def step(self) -> None:
        """Send all that is due, and wait for its outcome. Once started, threads do this."""
        if not self._is_started:
            for dispatcher in list(self._dispatchers.values()):
                dispatcher.step()

    def stop(self) -> None:
        """What is still owed is sent after the next start."""
        dispatchers, deadline = list(self._dispatchers.values()), time.monotonic() + _STOP_TIMEOUT_S
        for dispatcher in dispatchers:
            dispatcher.stop()
        for dispatcher in dispatchers:
            dispatcher.join(max(0.0, deadline - time.monotonic()))
        with suppress(UnavailableError), self._journal.write(urgent=True) as tx:
            self.tick(tx)

    def all(self) -> list[Channel]:
        return [self._show(row) for row in self._rows.copy().values() if self._is_shown(row)]

    def get(self, channel_id: str) -> Channel:
        return self._show(self._require(channel_id, retired_too=True))

    def add(self, settings: ChannelSettings, by: str) -> MadeChannel:
        """It starts at the present."""
        self._check(settings, (), None)
        with self._journal.write() as tx:
            if len(self) >= MAX_CHANNELS:
                raise ConflictError(f"a service takes {MAX_CHANNELS} channels at most")
            row = ChannelRow(id=uuid.uuid4().hex, cursor=self._journal.last_seq, parked=[])
            row.settings, row.created_at = settings.model_dump(mode="json"), tx.now
            tx.put(row)
            tx.audit(by, "channel.added", row.id, settings.name)
            tx.on_commit.append(partial(self._start, row))
        made = None if "secret" in settings.model_fields_set else row.settings.get("secret")
        return MadeChannel(**dict(self._show(row)), secret=made)

    def change(self, channel_id: str, changes: Mapping[str, Any], by: str) -> Channel:
        """What it owes goes to the new place."""
        with self._journal.write() as tx:
            row = self._progressed(self._require(channel_id))
            old = _settings(row)
            if changes.get("kind", old.kind) != old.kind:
                raise InputError("a channel keeps its kind: add another")
            try:
                new = _SETTINGS.validate_python({**row.settings, **changes})
            except ValidationError as error:
                raise InputError(describe_invalid(error.errors())) from None
            if (
                row.settings.get("password")
                and "password" not in changes
                and origins(new) != origins(old)
            ):
                raise InputError(
                    "a stored password is not sent to a new host: give 'password' again"
                )
            self._check(new, old.cameras or (), channel_id)
            row.settings = new.model_dump(mode="json")
            tx.put(row)
            tx.audit(by, "channel.changed", row.id, ", ".join(sorted(changes)))
            topics = ("on_url", "off_url", "topic", "discovery_topic")
            moved = origins(new) != origins(old) or any(
                getattr(old, k, None) != getattr(new, k, None) for k in topics
            )
            tx.on_commit.append(partial(self._start, row, moved=moved))
            if moved and isinstance(old, RelaySettings):
                self._retire(tx, old, self._dispatchers[row.id])
        return self._show(row)

    def delete(self, channel_id: str, by: str) -> None:
        """A relay is kept until it is off. Deleting it once more gives that up."""
        with self._journal.write() as tx:
            row = self._require(channel_id, retired_too=True)
            settings, dispatcher = _settings(row), self._dispatchers[row.id]
            action = "channel.given_up" if _RETIRED in row.settings else "channel.deleted"
            tx.audit(by, action, row.id, settings.name)
            self._remove(tx, row)
            if isinstance(settings, RelaySettings) and _RETIRED not in row.settings:
                self._retire(tx, settings, dispatcher)

    def test(self, channel_id: str) -> Result:
        return self._outcome(self._dispatchers[self._require(channel_id).id].test())

    def send_again(self, channel_id: str, event_id: str, by: str) -> Result:
        """Try a parked event once more, unless it would leave the receiver with a wrong state."""
        with self._journal.write(urgent=True) as tx:
            dispatcher = self._dispatchers[self._require(channel_id).id]
            parked = next((entry for entry in dispatcher.parked if entry.id == event_id), None)
            if not (parked and parked.text):
                raise NotFoundError("this channel has no such parked event")
            event = Event.parse(parked.text)
            if parked.outdated:
                raise ConflictError("the receiver has had later news of this, so it is not sent")
            if event.is_alert:
                stands = any(alert["id"] == event.thread for alert in self._site.standing_alerts())
                if stands == (event.kind == "alert.resolved"):
                    now = "open again" if stands else "over"
                    raise ConflictError(f"its alert is {now}, so this would mislead the receiver")
            tx.audit(by, "channel.sent_again", channel_id, event_id)
        return self._outcome(dispatcher.send(event))

    def tick(self, tx: Transaction) -> None:
        """Store each dispatcher's progress, and report those that keep failing on the others."""
        for channel_id, dispatcher in self._dispatchers.items():
            old, settings = self._rows[channel_id], dispatcher.settings
            what = f"the channel {settings.name} does not deliver"
            if _RETIRED not in old.settings:
                self._store_progress(tx, old, dispatcher)
            elif dispatcher.may_sound and not self._is_taken_over(settings):
                what = f"the former siren of {settings.name} cannot be switched off, and may sound"
            else:
                self._remove(tx, old)
                continue
            trouble = dispatcher.trouble
            if trouble and tx.monotonic_s - trouble.since >= _FAULT_AFTER_S:
                self._faults.set_service(tx, "channel", f"{what}: {trouble.message}", channel_id)
            elif not trouble and dispatcher.has_worked:
                self._faults.set_service(tx, "channel", None, channel_id)

    def _outcome(self, attempt: Future[Result]) -> Result:
        self.step()
        try:
            return attempt.result(_TEST_TIMEOUT_S)
        except TimeoutError:
            raise UnavailableError("the channel is still busy with an earlier attempt") from None

    def _store_progress(self, tx: Transaction, old: ChannelRow, dispatcher: Dispatcher) -> None:
        row = self._progressed(old)
        # A failure that only repeats itself is not worth a write each time.
        news = _gist(row) != _gist(old) or old.cursor < min(dispatcher.settled_seq, row.cursor)
        if news or row.cursor - old.cursor >= _CURSOR_STEP:
            tx.put(row)
            tx.on_commit.append(partial(self._rows.update, {row.id: row}))

    def _retire(self, tx: Transaction, relay: RelaySettings, after: Dispatcher) -> None:
        """Keep a relay's settings in a new row, until it is known to be off."""
        row = ChannelRow(id=uuid.uuid4().hex, cursor=self._journal.last_seq, created_at=tx.now)
        row.settings, row.parked = relay.model_dump(mode="json") | {_RETIRED: True}, []
        tx.put(row)
        tx.on_commit.append(partial(self._start, row, after=after))

    def _is_taken_over(self, settings: ChannelSettings) -> bool:
        return isinstance(settings, RelaySettings) and any(
            peer.on_url == settings.on_url for peer in sharing_relay(settings, self._all_settings)
        )

    def _remove(self, tx: Transaction, row: ChannelRow) -> None:
        tx.remove(row)
        self._faults.set_service(tx, "channel", None, row.id)
        tx.on_commit += [
            partial(self._rows.pop, row.id),
            partial(self._peers.pop, row.id, None),
            lambda: self._dispatchers.pop(row.id).stop(forget=True),
        ]

    def _check(
        self, settings: ChannelSettings, known_cameras: Iterable[str], own_id: str | None
    ) -> None:
        if isinstance(settings, MqttSettings) and any(
            (row.settings.get("url"), row.settings.get("topic")) == (settings.url, settings.topic)
            for row in self._in_use()
            if row.id != own_id
        ):
            raise ConflictError("another channel has this broker and topic: choose another topic")
        if isinstance(settings, AppriseSettings):
            load_service(settings.url)
        # A mistyped id would leave that camera's alarms undelivered, in silence.
        if not all(map(self._camera_exists, set(settings.cameras or ()) - set(known_cameras))):
            raise InputError("cameras: there is no camera with one of these ids")

    def _start(
        self,
        row: ChannelRow,
        *,
        moved: bool = False,
        may_sound: bool = False,
        after: Dispatcher | None = None,
    ) -> None:
        if earlier := self._dispatchers.get(row.id):
            earlier.stop(forget=moved)
        settings = _settings(row)
        if _RETIRED not in row.settings:
            self._peers[row.id] = settings
        self._dispatchers[row.id] = Dispatcher(
            row.id,
            settings,
            row.cursor,
            self._site,
            self._log,
            self._all_settings,
            self._journal.clock,
            parked=tuple(map(Parked.model_validate, row.parked)),
            may_sound=may_sound,
            after=earlier or after,
        )
        self._rows[row.id] = row
        if self._is_started:
            self._dispatchers[row.id].start()

    def _in_use(self) -> list[ChannelRow]:
        return [row for row in self._rows.copy().values() if _RETIRED not in row.settings]

    def _all_settings(self) -> list[ChannelSettings]:
        return list(self._peers.copy().values())

    def _progressed(self, stored: ChannelRow) -> ChannelRow:
        """A copy, with what its dispatcher has done since."""
        row = stored.copy()
        if dispatcher := self._dispatchers.get(row.id):
            row.cursor = dispatcher.cursor
            row.parked = [entry.model_dump(mode="json") for entry in dispatcher.parked]
            if result := dispatcher.last_result:
                row.last_result = result.model_dump(mode="json")
        return row

    def _is_shown(self, row: ChannelRow) -> bool:
        """A retired relay is, once it has failed to go off."""
        dispatcher = self._dispatchers.get(row.id)
        return _RETIRED not in row.settings or bool(
            dispatcher and dispatcher.may_sound and dispatcher.trouble
        )

    def _require(self, channel_id: str, *, retired_too: bool = False) -> ChannelRow:
        row = self._rows.get(channel_id)
        if row and (retired_too or _RETIRED not in row.settings):
            return row
        raise NotFoundError("there is no such channel")

    def _show(self, stored: ChannelRow) -> Channel:
        row, dispatcher = self._progressed(stored), self._dispatchers.get(stored.id)
        trouble = dispatcher.trouble if dispatcher else None
        return Channel.model_validate(
            {name: row.settings[name] for name in (*Filters.model_fields, "kind")}
            | {
                "id": row.id,
                "target": ", ".join(origins(_settings(row))),
                "options": {name: value for name, value in row.settings.items() if name in _SHOWN},
                "pending": dispatcher.pending if dispatcher else 0,
                "failing": trouble is not None,
                "cause": trouble.message if trouble else None,
                "last_result": row.last_result,
                "parked": [_without(entry, "text", "outdated") for entry in row.parked],
                "retired": _RETIRED in row.settings,
                "created_at": row.created_at,
            }
        )


def _settings(row: ChannelRow) -> ChannelSettings:
    return _SETTINGS.validate_python(_without(row.settings, _RETIRED))


def _without(fields: Mapping[str, Any], *names: str) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if key not in names}


def _gist(row: ChannelRow) -> tuple[object, ...]:
    return (row.last_result or {}).get("ok"), (row.last_result or {}).get("message"), row.parked
