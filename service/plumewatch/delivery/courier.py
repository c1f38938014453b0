"""One channel's thread: it reads the log, and sends until the receiver has it."""

import contextlib
import json
import logging
import queue
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import AbstractContextManager
from datetime import datetime

from plumewatch.delivery.backlog import Backlog
from plumewatch.delivery.events import TEST, Event, Refused, Sender, Site, Undelivered
from plumewatch.delivery.mqtt import MqttSender
from plumewatch.delivery.people import AppriseSender
from plumewatch.delivery.settings import (
    AppriseSettings,
    ChannelSettings,
    MqttSettings,
    RelaySettings,
)
from plumewatch.delivery.web import RelaySender, WebhookSender
from plumewatch.records import Record
from plumewatch.store.tables import utc_now

log = logging.getLogger(__name__)

_FIRST_RETRY_S, _LONGEST_RETRY_S = 1.0, 15.0
_SYNC_INTERVAL_S = 1.0
_CLOSING_WAITS_S = (0, 1, 2, 4)

Reading = Callable[[int, Callable[[], object]], AbstractContextManager[Callable[[], Iterable[str]]]]
"""From a seq and a way to be woken, a function that gives what is new in the log."""


class Result(Record):
    """Of one attempt."""

    time: datetime
    ok: bool
    message: str
    event: str | None = None
    """The event's type, unless it was about keeping the receiver's state up to date."""
    seq: int | None = None


class Courier:
    """Other threads read its public attributes, and call `test` and `stop`."""

    def __init__(
        self,
        channel_id: str,
        settings: ChannelSettings,
        cursor: int,
        site: Site,
        reading: Reading,
        after: "Courier | None" = None,
    ) -> None:
        """It begins once the courier that it comes `after` has ended."""
        self._id, self._settings, self._site = channel_id, settings, site
        self._backlog = Backlog(channel_id, settings, cursor)
        self._wake, self._stop, self._forget = threading.Event(), threading.Event(), False
        self._tests: queue.SimpleQueue[Future[Result]] = queue.SimpleQueue()
        self._sender: Sender | None = None
        self.cursor, self.pending = cursor, 0
        self.settled_seq = 0
        """The highest that was delivered or parked."""
        self.last_result: Result | None = None
        self.parked: list[Result] = []
        self.failing_since: float | None = None
        """On the monotonic clock."""
        self._thread = threading.Thread(
            target=self._run, args=(reading, after), name=f"courier-{channel_id}", daemon=True
        )
        self._thread.start()

    def test(self) -> Future[Result]:
        """Send a test ahead of the backlog."""
        future: Future[Result] = Future()
        self._tests.put(future)
        self._wake.set()
        return future

    def stop(self, *, forget: bool = False) -> None:
        """Returns at once."""
        self._forget = forget
        self._stop.set()
        self._wake.set()

    def join(self, timeout_s: float | None = None) -> None:
        self._thread.join(timeout_s)

    def _run(self, reading: Reading, after: "Courier | None") -> None:
        if after:
            after.join()
        with reading(self.cursor, self._wake.set) as read:
            retry_at, wait_s = 0.0, 0.0
            while not self._stop.is_set():
                self._wake.clear()
                # A new alarm waits for no retry timer.
                if self._take(read) or not self._tests.empty() or time.monotonic() >= retry_at:
                    worked = self._work()
                    wait_s = (
                        0.0 if worked else min(max(2 * wait_s, _FIRST_RETRY_S), _LONGEST_RETRY_S)
                    )
                    retry_at = time.monotonic() + wait_s
                self.cursor, self.pending = self._backlog.cursor, len(self._backlog)
                if wait_s or not self.pending:
                    self._wake.wait(_SYNC_INTERVAL_S / 4 if wait_s else _SYNC_INTERVAL_S)
        self._close()

    def _close(self) -> None:
        """A siren that is given up must be off, so that is tried more than once."""
        for wait_s in _CLOSING_WAITS_S if self._forget else _CLOSING_WAITS_S[:1]:
            time.sleep(wait_s)
            with contextlib.suppress(Undelivered):
                return self._sender.close(forget=self._forget) if self._sender else None
        if self._forget:
            log.error("The receiver of channel %r could not be switched off", self._settings.name)
        return None

    def _take(self, read: Callable[[], Iterable[str]]) -> bool:
        """Read the log to its end. True if that brought an alarm."""
        alarm = False
        try:
            while texts := read():
                for text in texts:
                    alarm |= self._backlog.add(Event.parse(text))
        except Exception as error:
            self._note(False, f"the log cannot be read: {type(error).__name__}", None)
        return alarm

    def _work(self) -> bool:
        if not self._tests.empty():
            data = {"message": f"This is a test of the channel {self._settings.name}."}
            text = json.dumps(
                {"type": TEST, "time": utc_now().isoformat().replace("+00:00", "Z"), "data": data}
            )
            worked = self._attempt(Event.parse(text))
            assert self.last_result is not None
            self._tests.get().set_result(self.last_result)
            return worked
        return self._attempt(self._backlog.next())

    def _attempt(self, event: Event | None) -> bool:
        """Send the event, or with none just sync. False if it should be tried again later."""
        owed = event if event and event.type != TEST else None
        try:
            self._sender = sender = self._sender or _make_sender(
                self._id, self._settings, self._site
            )
            if event:
                sender.send(event)
            if event or (sender.sync() and not (self.last_result and self.last_result.ok)):
                self._note(True, "delivered" if event else "reachable", event)
        except Refused as error:
            refusal = self._note(False, str(error), event)
            self.parked = [*self.parked, refusal][-20:] if owed else self.parked
        except Exception as error:
            if not isinstance(error, Undelivered):
                # Its text could hold a secret.
                log.error("Channel %r failed with a %s", self._settings.name, type(error).__name__)
            self._note(
                False,
                str(error) if isinstance(error, Undelivered) else "it failed unexpectedly",
                event,
            )
            if owed:
                self._backlog.failed(owed)
            return False
        if owed:
            self._backlog.settle(owed)
            self.settled_seq = max(self.settled_seq, owed.seq or 0)
        return True

    def _note(self, ok: bool, message: str, event: Event | None) -> Result:
        about = {"event": event.type, "seq": event.seq} if event else {}
        self.last_result = Result.model_validate(
            {"time": utc_now(), "ok": ok, "message": message, **about}
        )
        is_test = event is not None and event.type == TEST
        # A test starts no fault, and ends one only if nothing is owed.
        if not is_test or (ok and not self.pending):
            self.failing_since = None if ok else self.failing_since or time.monotonic()
        return self.last_result


def _make_sender(channel_id: str, settings: ChannelSettings, site: Site) -> Sender:
    match settings:
        case RelaySettings():
            return RelaySender(settings, site)
        case MqttSettings():
            return MqttSender(channel_id, settings, site)
        case AppriseSettings():
            return AppriseSender(settings, site)
    return WebhookSender(settings)
