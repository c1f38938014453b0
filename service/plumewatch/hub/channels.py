"""Delivery channels: their settings, their couriers, and how far each has come."""

import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from typing import Any

from pydantic import TypeAdapter, ValidationError
from sqlalchemy import select

from plumewatch.delivery.courier import Courier, Result
from plumewatch.delivery.events import Site
from plumewatch.delivery.people import load_service
from plumewatch.delivery.settings import (
    AppriseSettings,
    ChannelSettings,
    Filters,
    MqttSettings,
    origins,
)
from plumewatch.errors import (
    ConflictError,
    InputError,
    NotFoundError,
    UnavailableError,
    describe_invalid,
)
from plumewatch.hub.faults import Faults
from plumewatch.hub.feed import Feed
from plumewatch.store.journal import Journal, Transaction
from plumewatch.store.tables import ChannelRow

MAX_CHANNELS = 100
# A receiver that restarts is back within this, and is no fault.
_FAULT_AFTER_S = 10.0
_TEST_TIMEOUT_S = 30.0
_STOP_TIMEOUT_S = 1.0
# Passing over events is worth storing only now and then.
_CURSOR_STEP = 100
_KEPT_PARKED = 20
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
    """Its last attempt failed. A test does not count."""
    last_result: Result | None
    parked: list[Result]
    """The latest events that the receiver refused for good."""
    created_at: datetime


class MadeChannel(Channel):
    secret: str | None
    """A webhook's signing secret, if it was made here. It is shown this once."""


class Channels:
    """Progress is stored about once a second, so after a crash an event may be sent again."""

    def __init__(
        self,
        journal: Journal,
        feed: Feed,
        faults: Faults,
        site: Site,
        camera_exists: Callable[[str], bool],
    ) -> None:
        self._journal, self._feed, self._faults, self._site = journal, feed, faults, site
        self._camera_exists = camera_exists
        with journal.read() as session:
            rows = session.scalars(select(ChannelRow).order_by(ChannelRow.number))
            self._rows = {row.id: row for row in rows}
        self._couriers: dict[str, Courier] = {}

    def __len__(self) -> int:
        return len(self._rows)

    def all_failing(self) -> bool:
        couriers = self._couriers.copy().values()
        return bool(couriers) and all(courier.failing_since for courier in couriers)

    def start(self) -> None:
        with self._journal.write():
            for row in list(self._rows.values()):
                self._start(row)

    def stop(self) -> None:
        """What is still owed is sent after the next start."""
        couriers, deadline = list(self._couriers.values()), time.monotonic() + _STOP_TIMEOUT_S
        for courier in couriers:
            courier.stop()
        for courier in couriers:
            courier.join(max(0.0, deadline - time.monotonic()))
        with self._journal.write(urgent=True) as tx:
            self.tend(tx)

    def all(self) -> list[Channel]:
        return [self._show(row) for row in self._rows.copy().values()]

    def get(self, channel_id: str) -> Channel:
        return self._show(self._require(channel_id))

    def add(self, settings: ChannelSettings, by: str) -> MadeChannel:
        """It starts at the present."""
        self._check(settings, (), None)
        with self._journal.write() as tx:
            if len(self._rows) >= MAX_CHANNELS:
                raise ConflictError(f"a service takes {MAX_CHANNELS} channels at most")
            row = ChannelRow(id=uuid.uuid4().hex, cursor=self._journal.last_seq, parked=[])
            row.settings, row.created_at = settings.model_dump(mode="json"), tx.now
            tx.put(row)
            tx.audit(by, "channel.added", row.id, settings.name)
            tx.afterwards.append(partial(self._start, row))
        made = None if "secret" in settings.model_fields_set else row.settings.get("secret")
        return MadeChannel(**dict(self._show(row)), secret=made)

    def change(self, channel_id: str, changes: Mapping[str, Any], by: str) -> Channel:
        """What it owes goes to the new place."""
        with self._journal.write() as tx:
            row = self._progressed(self._require(channel_id))
            old = _SETTINGS.validate_python(row.settings)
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
            tx.afterwards.append(partial(self._start, row, moved=moved))
        return self._show(row)

    def delete(self, channel_id: str, by: str) -> None:
        with self._journal.write() as tx:
            row = self._require(channel_id)
            tx.remove(row)
            tx.audit(by, "channel.deleted", row.id, row.settings["name"])
            self._faults.set_service(tx, "channel", None, row.id)
            tx.afterwards += [
                partial(self._rows.pop, row.id),
                lambda: self._couriers.pop(row.id).stop(forget=True),
            ]

    def test(self, channel_id: str) -> Result:
        try:
            return self._couriers[self._require(channel_id).id].test().result(_TEST_TIMEOUT_S)
        except (TimeoutError, KeyError):
            raise UnavailableError("the channel is still busy with an earlier attempt") from None

    def tend(self, tx: Transaction) -> None:
        """Store each courier's progress, and report those that keep failing on the others."""
        for channel_id, courier in self._couriers.items():
            old, since, result = self._rows[channel_id], courier.failing_since, courier.last_result
            row = self._progressed(old)
            # A failure that only repeats itself is not worth a write each time.
            news = _gist(row) != _gist(old) or old.cursor < courier.settled_seq <= row.cursor
            if news or row.cursor - old.cursor >= _CURSOR_STEP:
                tx.put(row)
                tx.afterwards.append(partial(self._rows.update, {row.id: row}))
            if result and result.ok and not since:
                self._faults.set_service(tx, "channel", None, channel_id)
            elif result and since and time.monotonic() - since >= _FAULT_AFTER_S:
                message = f"the channel {row.settings['name']} does not deliver: {result.message}"
                self._faults.set_service(tx, "channel", message, channel_id)

    def _check(
        self, settings: ChannelSettings, known_cameras: Iterable[str], own_id: str | None
    ) -> None:
        if isinstance(settings, MqttSettings) and any(
            (row.settings.get("url"), row.settings.get("topic")) == (settings.url, settings.topic)
            for row in self._rows.copy().values()
            if row.id != own_id
        ):
            raise ConflictError("another channel has this broker and topic: choose another topic")
        if isinstance(settings, AppriseSettings):
            load_service(settings.url)
        # A mistyped id would leave that camera's alarms undelivered, in silence.
        if not all(map(self._camera_exists, set(settings.cameras or ()) - set(known_cameras))):
            raise InputError("cameras: there is no camera with one of these ids")

    def _start(self, row: ChannelRow, *, moved: bool = False) -> None:
        if earlier := self._couriers.get(row.id):
            earlier.stop(forget=moved)
        settings = _SETTINGS.validate_python(row.settings)
        self._couriers[row.id] = Courier(
            row.id, settings, row.cursor, self._site, self._reading, earlier
        )
        self._rows[row.id] = row

    @contextmanager
    def _reading(
        self, cursor: int, wake: Callable[[], object]
    ) -> Iterator[Callable[[], Iterable[str]]]:
        with self._feed.waking(wake):
            yield partial(self._feed.read, self._feed.place_at(cursor))

    def _progressed(self, stored: ChannelRow) -> ChannelRow:
        """A copy, with what its courier has done since."""
        row = stored.copy()
        if courier := self._couriers.get(row.id):
            row.cursor = courier.cursor
            row.last_result = (
                courier.last_result.model_dump(mode="json")
                if courier.last_result
                else row.last_result
            )
            parked = (result.model_dump(mode="json") for result in courier.parked)
            row.parked = [*row.parked, *(p for p in parked if p not in row.parked)][-_KEPT_PARKED:]
        return row

    def _require(self, channel_id: str) -> ChannelRow:
        if row := self._rows.get(channel_id):
            return row
        raise NotFoundError("there is no such channel")

    def _show(self, stored: ChannelRow) -> Channel:
        row, courier = self._progressed(stored), self._couriers.get(stored.id)
        return Channel.model_validate(
            {name: row.settings[name] for name in (*Filters.model_fields, "kind")}
            | {
                "id": row.id,
                "target": ", ".join(origins(_SETTINGS.validate_python(row.settings))),
                "options": {name: value for name, value in row.settings.items() if name in _SHOWN},
                "pending": courier.pending if courier else 0,
                "failing": bool(courier and courier.failing_since),
                "last_result": row.last_result,
                "parked": row.parked,
                "created_at": row.created_at,
            }
        )


def _gist(row: ChannelRow) -> tuple[object, ...]:
    return (row.last_result or {}).get("ok"), (row.last_result or {}).get("message"), row.parked
