"""The delivery channels: adding, changing and deleting them, and storing their progress."""

import json
import time
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from pydantic import TypeAdapter, ValidationError
from sqlalchemy import select

from plumewatch.delivery.dispatcher import Dispatcher
from plumewatch.delivery.events import TEST, Event
from plumewatch.delivery.filters import Filters
from plumewatch.delivery.results import Parked, RefusedEvent, Result
from plumewatch.delivery.senders.base import Context, Site
from plumewatch.delivery.settings import ChannelSettings
from plumewatch.delivery.status import Status
from plumewatch.errors import (
    ConflictError,
    InputError,
    NotFoundError,
    UnavailableError,
    describe_invalid,
)
from plumewatch.hub.faults.registry import Faults
from plumewatch.hub.schemas.channels import Channel, MadeChannel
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
# The key, among a row's settings, that marks a relay which is kept only until it is off.
_RETIRED = "retired"
_SETTINGS: TypeAdapter[ChannelSettings] = TypeAdapter(ChannelSettings)


@dataclass
class _Entry:
    """One channel in memory: its row as last stored, its settings, and its dispatcher."""

    row: ChannelRow
    settings: ChannelSettings
    dispatcher: Dispatcher

    @property
    def is_retired(self) -> bool:
        return _RETIRED in self.row.settings

    def current_row(self) -> ChannelRow:
        """A copy of its row, with what its dispatcher has done since."""
        row, status = self.row.copy(), self.dispatcher.status
        row.cursor = status.cursor
        row.parked = [parked.model_dump(mode="json") for parked in status.parked]
        if result := status.last_result:
            row.last_result = result.model_dump(mode="json")
        return row

    def store_progress(self, tx: Transaction) -> None:
        """Store what its dispatcher has done. A failure that only repeats itself is no news."""
        old, new = self.row, self.current_row()
        has_settled = old.cursor < min(self.dispatcher.status.settled_seq, new.cursor)
        if has_settled or _gist(new) != _gist(old) or new.cursor - old.cursor >= _CURSOR_STEP:
            tx.put(new)
            tx.on_commit.append(partial(setattr, self, "row", new))

    def describe(self) -> Channel:
        settings, status = self.settings, self.dispatcher.status
        failure, result = status.failure, status.last_result or self.row.last_result
        shown = set(RefusedEvent.model_fields)
        return Channel(
            **settings.model_dump(include={*Filters.model_fields, "kind"}),
            id=self.row.id,
            target=", ".join(settings.origins()),
            options=settings.model_dump(include=set(settings.shown)),
            pending=status.pending,
            failing=failure is not None,
            cause=failure.message if failure else None,
            last_result=Result.model_validate(result) if result else None,
            parked=[RefusedEvent(**p.model_dump(include=shown)) for p in status.parked],
            retired=self.is_retired,
            created_at=self.row.created_at,
        )


@dataclass
class Channels:
    """All channels, each with its dispatcher.

    Their progress is stored about once a second, so after a crash an event may be sent again.
    """

    journal: Journal
    event_log: EventLog
    faults: Faults
    site: Site
    camera_exists: Callable[[str], bool]

    def __post_init__(self) -> None:
        self._entries: dict[str, _Entry] = {}
        self._is_started = False
        with self.journal.read() as session:
            for row in session.scalars(select(ChannelRow).order_by(ChannelRow.number)):
                # The last run may have left a siren on.
                self._install(row, may_sound=True)

    def __len__(self) -> int:
        return len(self._in_use())

    def all_failing(self) -> bool:
        """Whether there are channels, and none of them delivers."""
        failures = [entry.dispatcher.status.failure for entry in self._in_use()]
        return bool(failures) and all(failures)

    def start(self) -> None:
        """Give each channel a thread, now and whenever one is added."""
        with self.journal.write(urgent=True):
            self._is_started = True
            for dispatcher in self._dispatchers():
                dispatcher.start()

    def step(self) -> None:
        """Send all that is due, and wait for the outcome. After `start`, the threads do that."""
        if not self._is_started:
            for dispatcher in self._dispatchers():
                dispatcher.step()

    def stop(self) -> None:
        """End the dispatchers. A last `tick` stores their progress, for the next start."""
        dispatchers, deadline = self._dispatchers(), time.monotonic() + _STOP_TIMEOUT_S
        for dispatcher in dispatchers:
            dispatcher.stop()
        for dispatcher in dispatchers:
            dispatcher.join(max(0.0, deadline - time.monotonic()))

    def all(self) -> list[Channel]:
        """The channels in use, and the retired relays that have failed to go off."""
        return [
            e.describe()
            for e in self._entries.copy().values()
            if not e.is_retired or (e.dispatcher.may_sound and e.dispatcher.status.failure)
        ]

    def get(self, channel_id: str) -> Channel:
        return self._require(channel_id, retired_too=True).describe()

    def add(self, settings: ChannelSettings, by: str) -> MadeChannel:
        """Add a channel, which gets the events from now on."""
        self._check(settings, None)
        with self.journal.write() as tx:
            if len(self) >= MAX_CHANNELS:
                raise ConflictError(f"a service takes {MAX_CHANNELS} channels at most")
            row = self._insert(tx, settings.model_dump(mode="json"))
            tx.audit(by, "channel.added", row.id, settings.name)
        made = None if "secret" in settings.model_fields_set else row.settings.get("secret")
        return MadeChannel(**dict(self.get(row.id)), secret=made)

    def change(self, channel_id: str, changes: Mapping[str, Any], by: str) -> Channel:
        """Change some of a channel's settings. What is pending goes to the new receiver."""
        with self.journal.write() as tx:
            old = self._require(channel_id)
            row, settings = old.current_row(), _changed(old.settings, changes)
            self._check(settings, old)
            row.settings = settings.model_dump(mode="json")
            tx.put(row)
            tx.audit(by, "channel.changed", row.id, ", ".join(sorted(changes)))
            has_moved = settings.destination() != old.settings.destination()
            tx.on_commit.append(partial(old.dispatcher.stop, forget=has_moved))
            tx.on_commit.append(partial(self._install, row, previous=old.dispatcher))
            if has_moved:
                self._retire(tx, old)
        return self.get(channel_id)

    def delete(self, channel_id: str, by: str) -> None:
        """Delete a channel. A relay is retired until it is off, or is deleted once more."""
        with self.journal.write() as tx:
            entry = self._require(channel_id, retired_too=True)
            action = "channel.given_up" if entry.is_retired else "channel.deleted"
            tx.audit(by, action, channel_id, entry.settings.name)
            self._remove(tx, entry)
            self._retire(tx, entry)

    def test(self, channel_id: str) -> Result:
        """Send a test event, and return the outcome."""
        entry = self._require(channel_id)
        data = {"message": f"This is a test of the channel {entry.settings.name}."}
        now = self.journal.clock.now().isoformat().replace("+00:00", "Z")
        return self._send(entry, json.dumps({"type": TEST, "time": now, "data": data}))

    def send_again(self, channel_id: str, event_id: str, by: str) -> Result:
        """Try a parked event once more, unless it would leave the receiver with a wrong state."""
        with self.journal.write(urgent=True) as tx:
            entry = self._require(channel_id)
            parked = next((p for p in entry.dispatcher.status.parked if p.id == event_id), None)
            if not (parked and parked.text):
                raise NotFoundError("this channel has no such parked event")
            parked.check_still_true({alert["id"] for alert in self.site.standing_alerts()})
            tx.audit(by, "channel.sent_again", channel_id, event_id)
        return self._send(entry, parked.text)

    def tick(self, tx: Transaction) -> None:
        """Store each channel's progress, and raise a fault for each that keeps failing."""
        for channel_id, entry in self._entries.items():
            name, status = entry.settings.name, entry.dispatcher.status
            if not entry.is_retired:
                entry.store_progress(tx)
                what = f"the channel {name} does not deliver"
            elif entry.dispatcher.may_sound and not self._is_taken_over(entry):
                what = f"the former siren of {name} cannot be switched off, and may sound"
            else:
                self._remove(tx, entry)
                continue
            failure = status.failure
            if failure and tx.monotonic_s - failure.since_s >= _FAULT_AFTER_S:
                self.faults.set_service(tx, "channel", f"{what}: {failure.message}", channel_id)
            elif not failure and status.has_worked:
                self.faults.set_service(tx, "channel", None, channel_id)

    def _send(self, entry: _Entry, text: str) -> Result:
        reply = entry.dispatcher.send(Event.parse(text))
        self.step()
        try:
            return reply.result(_TEST_TIMEOUT_S)
        except TimeoutError:
            raise UnavailableError("the channel is still busy with an earlier attempt") from None

    def _check(self, settings: ChannelSettings, old: _Entry | None) -> None:
        settings.check([entry.settings for entry in self._in_use() if entry is not old])
        # A mistyped id would leave that camera's alarms undelivered, in silence.
        known = old.settings.cameras if old else None
        if not all(map(self.camera_exists, set(settings.cameras or ()) - set(known or ()))):
            raise InputError("cameras: there is no camera with one of these ids")

    def _insert(
        self, tx: Transaction, settings: dict[str, Any], previous: Dispatcher | None = None
    ) -> ChannelRow:
        row = ChannelRow(id=uuid.uuid4().hex, settings=settings, created_at=tx.now)
        row.cursor, row.parked = self.journal.last_seq, []
        tx.put(row)
        tx.on_commit.append(partial(self._install, row, previous=previous))
        return row

    def _retire(self, tx: Transaction, entry: _Entry) -> None:
        """Keep a relay that goes out of use in a row of its own, until it is known to be off."""
        if entry.settings.is_switch and not entry.is_retired:
            self._insert(tx, entry.row.settings | {_RETIRED: True}, entry.dispatcher)

    def _is_taken_over(self, retired: _Entry) -> bool:
        """Whether a channel in use now switches the same relay."""
        return retired.settings.destination() in (peer.destination() for peer in self._peers())

    def _remove(self, tx: Transaction, entry: _Entry) -> None:
        tx.remove(entry.row)
        self.faults.set_service(tx, "channel", None, entry.row.id)
        tx.on_commit.append(partial(self._entries.pop, entry.row.id))
        tx.on_commit.append(partial(entry.dispatcher.stop, forget=True))

    def _install(
        self, row: ChannelRow, *, may_sound: bool = False, previous: Dispatcher | None = None
    ) -> None:
        """Put a stored row in force, with a new dispatcher."""
        fields = {name: value for name, value in row.settings.items() if name != _RETIRED}
        settings = _SETTINGS.validate_python(fields)
        context = Context(row.id, self.site, self.journal.clock, self._peers)
        status = Status(row.cursor, tuple(map(Parked.model_validate, row.parked)))
        dispatcher = Dispatcher(
            settings, context, self.event_log, status, may_sound=may_sound, previous=previous
        )
        self._entries[row.id] = _Entry(row, settings, dispatcher)
        if self._is_started:
            dispatcher.start()

    def _in_use(self) -> list[_Entry]:
        return [entry for entry in self._entries.copy().values() if not entry.is_retired]

    def _peers(self) -> list[ChannelSettings]:
        return [entry.settings for entry in self._in_use()]

    def _dispatchers(self) -> list[Dispatcher]:
        return [entry.dispatcher for entry in self._entries.copy().values()]

    def _require(self, channel_id: str, *, retired_too: bool = False) -> _Entry:
        entry = self._entries.get(channel_id)
        if entry and (retired_too or not entry.is_retired):
            return entry
        raise NotFoundError("there is no such channel")


def _changed(old: ChannelSettings, changes: Mapping[str, Any]) -> ChannelSettings:
    """A channel's settings with a user's changes, or else `InputError`."""
    if changes.get("kind", old.kind) != old.kind:
        raise InputError("a channel keeps its kind: add another")
    fields = old.model_dump(mode="json")
    try:
        new = _SETTINGS.validate_python({**fields, **changes})
    except ValidationError as error:
        raise InputError(describe_invalid(error.errors())) from None
    if fields.get("password") and "password" not in changes and new.origins() != old.origins():
        raise InputError("a stored password is not sent to a new host: give 'password' again")
    return new


def _gist(row: ChannelRow) -> tuple[object, ...]:
    """What a row says of its attempts, without their times."""
    return (row.last_result or {}).get("ok"), (row.last_result or {}).get("message"), row.parked
