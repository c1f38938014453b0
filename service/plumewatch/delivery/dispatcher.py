"""One channel's thread: it reads the log, and sends each event until the receiver has it."""

import contextlib
import logging
import threading
from collections import deque
from concurrent.futures import Future, wait

from plumewatch.delivery.attempts import TOO_SLOW, Attempt, Backoff
from plumewatch.delivery.events import TEST, Event
from plumewatch.delivery.log_reader import LogReader
from plumewatch.delivery.pending import LONGEST_RETRY_S, PendingEvents, Priority
from plumewatch.delivery.results import Result
from plumewatch.delivery.senders.base import Context, Refused, Sender, SenderSettings, Undelivered
from plumewatch.delivery.status import Status
from plumewatch.net.deadlines import Deadline
from plumewatch.store.event_log import EventLog

log = logging.getLogger(__name__)

# For an alarm or a siren, so that a receiver that comes back has it within 5 s.
_LONGEST_URGENT_RETRY_S = 3.0
_IDLE_INTERVAL_S = 1.0
_BUSY_INTERVAL_S = 0.2
_SYNC_INTERVAL_S = 0.5
_ALARMS_AT_ONCE = 8
# What an attempt may take once it is in the way of a new alarm.
_GRACE_S = 2.0
# An attempt that outlives its cut hangs in something else, such as a name's look-up.
_ABANDON_AFTER_S = 1.0
_STOP_GRACE_S = 0.5


class Dispatcher:
    """Decides what one channel sends next, and follows each attempt to its end.

    Other threads read its `status` and call its public methods.
    """

    def __init__(
        self,
        settings: SenderSettings,
        context: Context,
        event_log: EventLog,
        status: Status,
        *,
        may_sound: bool = False,
        previous: "Dispatcher | None" = None,
    ) -> None:
        """Prepare to send from `status.cursor` on, once the `previous` dispatcher has ended."""
        self.status, self._settings, self._context = status, settings, context
        self._event_log, self._now = event_log, context.clock.monotonic
        self._may_sound, self._previous = may_sound or previous is not None, previous
        self._reader = LogReader(event_log, status.cursor)
        self._pending = PendingEvents(context.channel_id, settings, status.cursor)
        self._sender: Sender | None = None
        self._requested: deque[Attempt] = deque()
        self._attempts: list[Attempt] = []
        self._urgent, self._usual = Backoff(_LONGEST_URGENT_RETRY_S), Backoff(LONGEST_RETRY_S)
        self._sync_at = self._gap_ends_at = 0.0
        self._is_stopping = self._forget = False
        self._wake = threading.Event()
        name = f"dispatcher-{context.channel_id}"
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)

    @property
    def may_sound(self) -> bool:
        """Whether its receiver may be a siren that is on."""
        sender = self._sender
        return sender.may_sound if sender else self._may_sound

    def start(self) -> None:
        self._thread.start()

    def step(self) -> None:
        """Send all that is due, and wait for the outcome. This takes the place of `start`."""
        self._take_over()
        self._poll()
        while self._attempts:
            wait([attempt.outcome for attempt in self._attempts])
            self._poll()

    def send(self, event: Event) -> Future[Result]:
        """Try an event once, ahead of all pending ones but alarms."""
        reply: Future[Result] = Future()
        self._requested.append(Attempt(event, reply=reply))
        self._wake.set()
        return reply

    def stop(self, *, forget: bool = False) -> None:
        """Ask it to end, without waiting for its thread. `forget` is for `Sender.close`."""
        self._forget, self._is_stopping = forget, True
        self._wake.set()
        if not self._thread.ident:
            self._close()

    def join(self, timeout_s: float | None = None) -> None:
        if self._thread.ident:
            self._thread.join(timeout_s)

    def _run(self) -> None:
        self._take_over()
        with self._event_log.waking(self._wake.set):
            while not self._is_stopping:
                self._poll()
                is_busy = self._attempts or self.status.pending or self.status.failures
                self._wake.wait(_BUSY_INTERVAL_S if is_busy else _IDLE_INTERVAL_S)
                self._wake.clear()
        self._close()

    def _take_over(self) -> None:
        """Wait for the previous dispatcher, so that two never call one receiver."""
        if previous := self._previous:
            previous.join()
            self._may_sound, self._previous = previous.may_sound, None

    def _poll(self) -> None:
        """Read the log, collect the attempts that have ended, and start those that are due."""
        try:
            alarms = self._read()
            self._collect()
            sender = self._sender = self._sender or self._make_sender()
            most_attempts = 1 if sender.holds_state else _ALARMS_AT_ONCE
            for alarm in alarms:
                self._make_way(alarm, most_attempts)
            if self._pending.refused_alarms:
                self._pending.give_up_ended(self._context.unresolved_ids())
            while len(self._attempts) < most_attempts and (attempt := self._next(sender)):
                attempt.start(sender, self._now())
                attempt.outcome.add_done_callback(lambda _: self._wake.set())
                self._attempts.append(attempt)
            self._update_status()
            self.status.recover("dispatcher")
        except Exception as error:
            self.status.fail("dispatcher", self._describe(error), self._now())

    def _make_sender(self) -> Sender:
        sender = self._settings.make_sender(self._context)
        sender.may_sound = self._may_sound
        return sender

    def _read(self) -> list[Event]:
        """Take the log's new events. Returns the alarms among them that are newly pending."""
        reader, status, unreadable = self._reader, self.status, self._reader.unreadable
        alarms = list(filter(self._pending.add, reader.read()))
        if reader.failure:
            status.fail("log", reader.failure, self._now())
        elif "log" in status.failures:
            status.has_worked = True
            status.recover("log")
        if reader.unreadable > unreadable:
            status.fail("receiver", "an entry of the log cannot be read", self._now())
        return alarms

    def _make_way(self, alarm: Event, most_attempts: int) -> None:
        """Shorten the attempt that a new alarm would have to wait for.

        An alarm of its own alert is left alone: it would only be sent again, and still come first.
        """
        in_the_way = [a for a in self._attempts if a.event and a.event.subject == alarm.subject]
        if in_the_way:
            in_the_way = [attempt for attempt in in_the_way if not attempt.is_alarm]
        elif len(self._attempts) >= most_attempts:
            in_the_way = [min(self._attempts, key=lambda attempt: attempt.is_alarm)]
        for attempt in in_the_way:
            attempt.cut_at = min(attempt.cut_at, max(attempt.began_at + _GRACE_S, self._now()))

    def _next(self, sender: Sender) -> Attempt | None:
        """The attempt that is due: an alarm, else a person's request, another event or a sync."""
        now, attempts, urgent = self._now(), self._attempts, self._urgent
        busy = {attempt.event.subject for attempt in attempts if attempt.event}
        # A receiver that fails is probed with one alarm at a time. A new one waits for nothing.
        is_probing = urgent.wait_s > 0 and any(attempt.backoff is urgent for attempt in attempts)
        must_wait = is_probing or now < urgent.due_at
        if alarm := self._pending.next(now, Priority.ALARM, busy=busy, untried=must_wait):
            return Attempt(alarm, urgent)
        if self._requested:
            return self._requested.popleft()
        if attempts:
            return None
        return self._next_update(now) if sender.holds_state else self._next_message(now)

    def _next_message(self, now: float) -> Attempt | None:
        """The due attempt at a late alarm, or else at a lesser event. These go one at a time."""
        if now >= self._urgent.due_at and (event := self._pending.next(now, Priority.LATE_ALARM)):
            return Attempt(event, self._urgent)
        is_due = now >= max(self._usual.due_at, self._gap_ends_at)
        if is_due and (event := self._pending.next(now, Priority.OTHER)):
            return Attempt(event, self._usual)
        return None

    def _next_update(self, now: float) -> Attempt | None:
        """The due attempt at a receiver that holds a state. Each may set a siren, so is urgent."""
        if now < self._urgent.due_at:
            return None
        if event := self._pending.next(now, Priority.LATE_ALARM, Priority.OTHER):
            return Attempt(event, self._urgent)
        if now < self._sync_at:
            return None
        self._sync_at = now + _SYNC_INTERVAL_S
        return Attempt(None, self._urgent)

    def _collect(self) -> None:
        """Finish the attempts that have ended, and cut off those whose time is up."""
        now = self._now()
        for attempt in list(self._attempts):
            if attempt.outcome.done():
                self._finish(attempt, attempt.outcome.exception())
            elif now >= attempt.cut_at:
                attempt.deadline.cut()
                if now >= attempt.cut_at + _ABANDON_AFTER_S:
                    self._abandon(attempt)

    def _abandon(self, attempt: Attempt) -> None:
        self._finish(attempt, Undelivered(TOO_SLOW))
        # The attempt's thread may yet change the sender's state, so the next gets a new one.
        if self._sender and self._sender.holds_state:
            self._may_sound, self._sender = self.may_sound, None

    def _finish(self, attempt: Attempt, error: BaseException | None) -> None:
        self._attempts.remove(attempt)
        event, status = attempt.event, self.status
        result = Result(
            time=self._context.clock.now(),
            ok=error is None,
            message=self._describe(error) if error else "delivered" if event else "reachable",
            event=event.type if event else None,
            seq=event.seq if event else None,
        )
        if result.ok:
            self._succeed(event)
        # What a person asked for is not retried, and starts no fault.
        elif attempt.backoff:
            status.fail("receiver", result.message, attempt.began_at)
            if event and isinstance(error, Refused):
                self._park(event, result)
            else:
                attempt.backoff.lengthen(self._now())
                if event:
                    self._pending.failed(event)
        # That a receiver is still reachable is no news.
        if event or error or not (status.last_result and status.last_result.ok):
            status.last_result = result
        if attempt.reply:
            self._update_status()
            attempt.reply.set_result(result)

    def _succeed(self, event: Event | None) -> None:
        self._urgent.reset()
        self._usual.reset()
        self._gap_ends_at = self._now() + (self._sender.gap_s if self._sender else 0.0)
        self.status.has_worked = True
        # A test ends a fault only if nothing is pending.
        if not (event and event.type == TEST and self.status.pending):
            self.status.recover("receiver")
        if event:
            self._pending.delivered(event)
            self.status.delivered(event)

    def _park(self, event: Event, refusal: Result) -> None:
        self._pending.refused(event, self._now(), self._context.unresolved_ids())
        self.status.refused(event, refusal)
        if event in self._pending.refused_alarms:
            self.status.fail("refusal", f"an alarm is refused: {refusal.message}", self._now())

    def _update_status(self) -> None:
        status, pending = self.status, self._pending
        status.cursor, status.pending = pending.cursor, len(pending)
        if not pending.refused_alarms:
            status.recover("refusal")
        ids = pending.refused_ids if status.parked else set()
        status.parked = tuple(p.model_copy(update={"retrying": p.id in ids}) for p in status.parked)

    def _describe(self, error: BaseException) -> str:
        """The message for an error. An unexpected one is logged, unless it only repeats itself."""
        if isinstance(error, Undelivered):
            return str(error)
        # Its own text could hold a secret.
        message = f"it failed unexpectedly, with a {type(error).__name__}"
        if all(failure.message != message for failure in self.status.failures.values()):
            log.error("Channel %r: %s", self._settings.name, message)
        return message

    def _close(self) -> None:
        """Give what is under way a moment to end, so that it need not be sent a second time."""
        under_way = [attempt.outcome for attempt in self._attempts]
        wait(under_way, _STOP_GRACE_S)
        for attempt in self._attempts:
            attempt.deadline.cut()
        wait(under_way, _ABANDON_AFTER_S)
        self._collect()
        self._update_status()
        if self._sender:
            with contextlib.suppress(Undelivered), Deadline(_GRACE_S):
                self._sender.close(forget=self._forget)
