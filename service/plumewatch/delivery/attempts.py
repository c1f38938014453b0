"""One attempt to reach a receiver, and the wait between attempts that fail."""

import threading
from concurrent.futures import Future
from dataclasses import dataclass

from plumewatch.delivery.events import Event
from plumewatch.delivery.pending import FIRST_RETRY_S
from plumewatch.delivery.results import Result
from plumewatch.delivery.senders.base import Sender, Undelivered
from plumewatch.net.deadlines import Deadline

TOO_SLOW = "the receiver did not answer in time"


@dataclass
class Backoff:
    """A wait that doubles with each failure, up to `longest_s`."""

    longest_s: float
    wait_s: float = 0.0
    due_at: float = 0.0

    def lengthen(self, now: float) -> None:
        """Note a failure. Attempts that fail together count as one."""
        if now >= self.due_at:
            self.wait_s = min(max(2 * self.wait_s, FIRST_RETRY_S), self.longest_s)
            self.due_at = now + self.wait_s

    def reset(self) -> None:
        self.wait_s = self.due_at = 0.0


@dataclass(eq=False)
class Attempt:
    """One call of a sender, in a thread of its own, so that a new alarm need not wait for it."""

    event: Event | None
    """What it sends, or None to bring the receiver's state up to date."""
    backoff: Backoff | None = None
    """The wait that its failure lengthens. None if a person asked for the attempt."""
    reply: Future[Result] | None = None
    """Where that person waits for its result."""

    @property
    def is_alarm(self) -> bool:
        return bool(self.event and self.event.is_alarm)

    def start(self, sender: Sender, now: float) -> None:
        self.began_at, self.cut_at = now, now + sender.limit_s
        self.deadline = Deadline(sender.limit_s)
        self.outcome: Future[None] = Future()
        # Unlike an executor's thread, one that hangs does not hold up the exit.
        threading.Thread(target=self._run, args=(sender,), daemon=True).start()

    def _run(self, sender: Sender) -> None:
        try:
            with self.deadline:
                if self.event:
                    sender.send(self.event)
                else:
                    sender.sync()
        except Exception as error:
            self.outcome.set_exception(Undelivered(TOO_SLOW) if self.deadline.passed else error)
        else:
            self.outcome.set_result(None)
