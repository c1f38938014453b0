"""Work that is repeated on a thread of its own."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger(__name__)

# Long enough for a quick task to finish, and short enough not to hold up a stop.
_LAST_WAIT_S = 0.3


@contextmanager
def repeating(
    name: str, interval_s: float, task: Callable[[], object], *, at_once: bool = False
) -> Iterator[None]:
    """Run the task at this interval, until the block ends. A failure is logged."""
    stop, began_at = threading.Event(), time.monotonic()

    def attempt() -> None:
        try:
            task()
        except Exception:
            log.exception("The %s failed", name)

    def run() -> None:
        if at_once:
            attempt()
        while not stop.wait(interval_s - (time.monotonic() - began_at) % interval_s):
            attempt()

    thread = threading.Thread(target=run, name=name, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(_LAST_WAIT_S)
