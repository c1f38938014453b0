"""One channel's thread: it reads the log, and sends until the receiver has it."""

import contextlib
import json
import logging
import queue
import threading
from concurrent.futures import Future, wait
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from plumewatch.clock import Clock
from plumewatch.delivery.events import TEST, Event, Peers, Refused, Sender, Site, Undelivered
from plumewatch.delivery.pending import FIRST_RETRY_S, LONGEST_RETRY_S, PendingEvents
from plumewatch.delivery.reading import Log, Reader
from plumewatch.delivery.results import Parked, Result
from plumewatch.delivery.senders.apprise import AppriseSender
from plumewatch.delivery.senders.mqtt import MqttSender
from plumewatch.delivery.senders.webhook import RelaySender, WebhookSender
from plumewatch.delivery.settings import (
    AppriseSettings,
    ChannelSettings,
    MqttSettings,
    RelaySettings,
)
from plumewatch.net.deadlines import Deadline, in_background

log = logging.getLogger(__name__)

# For an alarm or a siren, so that a receiver that comes back has it within 5 s.
_LONGEST_URGENT_RETRY_S = 3.0
_SYNC_INTERVAL_S, _BUSY_INTERVAL_S = 1.0, 0.2
_ALARMS_AT_ONCE = 8
# What an attempt may take once it is in the way of a new alarm.
_GRACE_S = 2.0
# An attempt that outlives its cut hangs in something else, such as a name's look-up.
_ABANDON_AFTER_S = 1.0
_STOP_GRACE_S = 0.5
_KEPT_PARKED = 20


class Trouble(NamedTuple):
    since: float
    """On the monotonic clock."""
    message: str


@dataclass
class _Backoff:
    longest_s: float
    wait_s: float = 0.0
    due_at: float = 0.0

    def lengthen(self, now: float) -> None:
        """Attempts that fail together count as one."""
        if now >= self.due_at:
            self.wait_s = min(max(2 * self.wait_s, FIRST_RETRY_S), self.longest_s)
            self.due_at = now + self.wait_s

    def reset(self) -> None:
        self.wait_s = self.due_at = 0.0


@dataclass(eq=False)
class _Attempt:
    event: Event | None
    """None to bring the receiver's state up to date."""
    is_urgent: bool
    asked: Future[Result] | None
    began_at: float
    cut_at: float
    deadline: Deadline
    outcome: Future[None]

    @property
    def is_alarm(self) -> bool:
        return bool(self.event and self.event.is_alarm)


class Dispatcher:
    """Other threads read its public attributes, and call its public methods.

    Each attempt has a thread of its own, so that a new alarm need not wait for one that hangs.
    """

    def __init__(
        self,
        channel_id: str,
        settings: ChannelSettings,
        cursor: int,
        site: Site,
        source: Log,
        peers: Peers,
        clock: Clock,
        *,
        parked: tuple[Parked, ...] = (),
        may_sound: bool = False,
        after: "Dispatcher | None" = None,
    ) -> None:
        """It begins once the one that it comes `after` has ended, and takes on `may_sound`."""
        self._id, self._site, self._peers, self.settings = channel_id, site, peers, settings
        self._clock = clock
        self._backlog, self._reader = (
            PendingEvents(channel_id, settings, cursor),
            Reader(source, cursor),
        )
        self._wake, self._stop, self._forget = threading.Event(), threading.Event(), False
        self._asked: queue.SimpleQueue[tuple[Event, Future[Result]]] = queue.SimpleQueue()
        self._sender: Sender | None = None
        self._attempts: list[_Attempt] = []
        self._urgent, self._usual = _Backoff(_LONGEST_URGENT_RETRY_S), _Backoff(LONGEST_RETRY_S)
        self._sync_at = self._rested_at = 0.0
        self._troubles: dict[str, Trouble] = {}
        self._may_sound = may_sound or bool(after and (after._thread.ident or after.may_sound))
        self.cursor, self.pending, self.parked = cursor, 0, parked
        self.settled_seq = 0
        """The highest that was delivered or parked."""
        self.last_result: Result | None = None
        self.has_worked = False
        """Something has succeeded, so a lack of `trouble` is more than a lack of news."""
        self._thread = threading.Thread(
            target=self._run, args=(source, after), name=f"dispatcher-{channel_id}", daemon=True
        )

    def start(self) -> None:
        self._thread.start()

    def step(self) -> None:
        """Do all that is due, and wait for its outcome. For a dispatcher that is not started."""
        self._step()
        while self._attempts:
            wait([attempt.outcome for attempt in self._attempts])
            self._step()

    @property
    def trouble(self) -> Trouble | None:
        """The oldest of the reasons why it does not deliver."""
        return min(self._troubles.copy().values(), default=None)

    @property
    def may_sound(self) -> bool:
        """Its receiver may be a siren that is on."""
        sender = self._sender
        return sender.may_sound if sender else self._may_sound

    def test(self) -> Future[Result]:
        data = {"message": f"This is a test of the channel {self.settings.name}."}
        now = self._clock.now().isoformat().replace("+00:00", "Z")
        return self.send(Event.parse(json.dumps({"type": TEST, "time": now, "data": data})))

    def send(self, event: Event) -> Future[Result]:
        """Try an event once, ahead of the backlog."""
        future: Future[Result] = Future()
        self._asked.put((event, future))
        self._wake.set()
        return future

    def stop(self, *, forget: bool = False) -> None:
        """Returns at once."""
        self._forget = forget
        self._stop.set()
        self._wake.set()
        if not self._thread.ident:
            self._close()

    def join(self, timeout_s: float | None = None) -> None:
        if self._thread.ident:
            self._thread.join(timeout_s)

    def _run(self, source: Log, after: "Dispatcher | None") -> None:
        if after:
            after.join()
            self._may_sound = after.may_sound
        with source.waking(self._wake.set):
            while not self._stop.is_set():
                self._wake.clear()
                try:
                    self._step()
                    self._set_trouble("dispatcher", None)
                except Exception as error:
                    self._set_trouble("dispatcher", self._describe(error))
                is_busy = self._attempts or self.pending or self._troubles
                self._wake.wait(_BUSY_INTERVAL_S if is_busy else _SYNC_INTERVAL_S)
        self._close()

    def _step(self) -> None:
        alarms = self._read()
        if not self._sender:
            sender = _make_sender(self._id, self.settings, self._site, self._peers, self._clock)
            sender.may_sound, self._sender = self._may_sound, sender
        self._follow_attempts()
        for alarm in alarms:
            self._make_way(alarm)
        if self._backlog.refused_alarms:
            self._backlog.give_up_ended(self._standing())
        while self._sender and len(self._attempts) < self._lanes and self._start_next(self._sender):
            pass
        self._report()

    @property
    def _lanes(self) -> int:
        return 1 if self._sender and self._sender.holds_state else _ALARMS_AT_ONCE

    def _read(self) -> list[Event]:
        """Read the log to its end. Gives the alarms that this made owed."""
        unreadable = self._reader.unreadable
        alarms = list(filter(self._backlog.add, self._reader.news(self._backlog.read_seq)))
        self.has_worked |= "log" in self._troubles and not self._reader.trouble
        self._set_trouble("log", self._reader.trouble)
        if self._reader.unreadable > unreadable:
            self._set_trouble("receiver", "an entry of the log cannot be read")
        return alarms

    def _make_way(self, alarm: Event) -> None:
        """Hurry the attempt that a new alarm would have to wait for.

        An alarm of its own alert is left alone: it would only be sent again, and still come first.
        """
        in_the_way = [a for a in self._attempts if a.event and a.event.thread == alarm.thread]
        if in_the_way:
            in_the_way = [attempt for attempt in in_the_way if not attempt.is_alarm]
        elif len(self._attempts) >= self._lanes:
            in_the_way = [min(self._attempts, key=lambda attempt: attempt.is_alarm)]
        for attempt in in_the_way:
            attempt.cut_at = min(
                attempt.cut_at, max(attempt.began_at + _GRACE_S, self._clock.monotonic())
            )

    def _start_next(self, sender: Sender) -> bool:
        """False if nothing is due."""
        now, attempts = self._clock.monotonic(), self._attempts
        busy = {attempt.event.thread for attempt in attempts if attempt.event}
        # A receiver that fails is probed with one alarm at a time. A new one waits for nothing.
        is_probing = self._urgent.wait_s > 0 and any(attempt.is_urgent for attempt in attempts)
        must_wait = is_probing or now < self._urgent.due_at
        if alarm := self._backlog.next(now, burning=True, busy=busy, untried=must_wait):
            return self._start(sender, alarm, is_urgent=True)
        if not self._asked.empty():
            return self._start(sender, *self._asked.get())
        if attempts:
            return False
        backoff = self._urgent if sender.holds_state else self._usual
        if now < max(backoff.due_at, self._rested_at):
            return False
        if event := self._backlog.next(now, burning=False):
            return self._start(sender, event, is_urgent=sender.holds_state)
        if sender.holds_state and now >= self._sync_at:
            self._sync_at = now + _SYNC_INTERVAL_S / 2
            return self._start(sender, None, is_urgent=True)
        return False

    def _start(
        self,
        sender: Sender,
        event: Event | None,
        asked: Future[Result] | None = None,
        *,
        is_urgent: bool = False,
    ) -> bool:
        now, deadline = self._clock.monotonic(), Deadline(sender.limit_s)
        outcome = in_background(partial(_attempt, sender, event, deadline))
        outcome.add_done_callback(lambda _: self._wake.set())
        self._attempts.append(
            _Attempt(event, is_urgent, asked, now, now + sender.limit_s, deadline, outcome)
        )
        return True

    def _follow_attempts(self) -> None:
        now = self._clock.monotonic()
        for attempt in list(self._attempts):
            if attempt.outcome.done():
                self._finish(attempt, attempt.outcome.exception())
            elif now >= attempt.cut_at + _ABANDON_AFTER_S:
                attempt.deadline.cut()
                self._finish(attempt, Undelivered("the receiver did not answer in time"))
                # The abandoned thread may yet change its state.
                if self._lanes == 1:
                    self._may_sound, self._sender = self.may_sound, None
            elif now >= attempt.cut_at:
                attempt.deadline.cut()

    def _finish(self, attempt: _Attempt, error: BaseException | None) -> None:
        self._attempts.remove(attempt)
        event, now = attempt.event, self._clock.monotonic()
        self._rested_at = now + (self._sender.gap_s if self._sender else 0.0)
        if error is None:
            result = Result.of(
                self._clock.now(), event, "delivered" if event else "reachable", ok=True
            )
            self._succeed(event)
        else:
            result = Result.of(self._clock.now(), event, self._describe(error))
            # What somebody asked for starts no fault.
            if not attempt.asked:
                self._set_trouble("receiver", result.message, attempt.began_at)
                self._put_off(attempt, result, is_refused=isinstance(error, Refused))
        # That a receiver is still reachable is no news.
        if event or error or not (self.last_result and self.last_result.ok):
            self.last_result = result
        if attempt.asked:
            self._report()
            attempt.asked.set_result(result)

    def _succeed(self, event: Event | None) -> None:
        self._urgent.reset()
        self._usual.reset()
        self.has_worked = True
        # A test ends a fault only if nothing is owed.
        if not (event and event.type == TEST and self.pending):
            self._set_trouble("receiver", None)
        if event:
            self._backlog.settle(event)
            self.settled_seq = max(self.settled_seq, event.seq or 0)
            self.parked = tuple(p.followed_by(event) for p in self.parked if p.id != event.id)

    def _put_off(self, attempt: _Attempt, result: Result, *, is_refused: bool) -> None:
        event, now = attempt.event, self._clock.monotonic()
        if event and is_refused:
            self._backlog.refused(event, now, self._standing())
            self.settled_seq = max(self.settled_seq, event.seq or 0)
            if all(entry.id != event.id for entry in self.parked):
                self.parked = (*self.parked, Parked.after(result, event))[-_KEPT_PARKED:]
            if event in self._backlog.refused_alarms:
                self._set_trouble("refusal", f"an alarm is refused: {result.message}")
            return
        (self._urgent if attempt.is_urgent else self._usual).lengthen(now)
        if event:
            self._backlog.failed(event)

    def _report(self) -> None:
        """Bring the public attributes up to date."""
        self.cursor, self.pending = self._backlog.cursor, len(self._backlog)
        if not self._backlog.refused_alarms:
            self._set_trouble("refusal", None)
        owed = self._backlog.refused_ids if self.parked else set()
        self.parked = tuple(p.model_copy(update={"retrying": p.id in owed}) for p in self.parked)

    def _set_trouble(self, cause: str, message: str | None, since: float | None = None) -> None:
        if message is None:
            self._troubles.pop(cause, None)
        else:
            old = self._troubles.get(cause)
            self._troubles[cause] = Trouble(
                old.since if old else since or self._clock.monotonic(), message
            )

    def _standing(self) -> set[str]:
        return {alert["id"] for alert in self._site.standing_alerts()}

    def _describe(self, error: BaseException) -> str:
        if isinstance(error, Undelivered):
            return str(error)
        # Its text could hold a secret.
        message = f"it failed unexpectedly, with a {type(error).__name__}"
        if all(trouble.message != message for trouble in self._troubles.values()):
            log.error("Channel %r: %s", self.settings.name, message)
        return message

    def _close(self) -> None:
        """What is under way gets a moment to end, so that it need not be sent a second time."""
        under_way = [attempt.outcome for attempt in self._attempts]
        wait(under_way, _STOP_GRACE_S)
        for attempt in self._attempts:
            attempt.deadline.cut()
        wait(under_way, _ABANDON_AFTER_S)
        self._follow_attempts()
        self._report()
        if self._sender:
            with contextlib.suppress(Undelivered), Deadline(_GRACE_S):
                self._sender.close(forget=self._forget)


def _attempt(sender: Sender, event: Event | None, deadline: Deadline) -> None:
    with deadline:
        try:
            if event:
                sender.send(event)
            else:
                sender.sync()
        except Exception:
            if deadline.passed:
                raise Undelivered("the receiver did not answer in time") from None
            raise


def _make_sender(
    channel_id: str, settings: ChannelSettings, site: Site, peers: Peers, clock: Clock
) -> Sender:
    match settings:
        case RelaySettings():
            return RelaySender(settings, site, peers, clock)
        case MqttSettings():
            return MqttSender(channel_id, settings, site)
        case AppriseSettings():
            return AppriseSender(settings, site)
    return WebhookSender(settings)
