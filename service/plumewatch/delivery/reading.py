"""One channel's place in the log."""

import logging
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Protocol

from plumewatch.delivery.events import Event
from plumewatch.net.deadlines import in_background

log = logging.getLogger(__name__)

_READ_WAIT_S = 1.0
_PAGES_AT_ONCE = 1000

Read = Callable[[], list[str]]
"""Gives the next events as JSON, and nothing once it has caught up."""


class Log(Protocol):
    @property
    def waking(self) -> Callable[[Callable[[], object]], AbstractContextManager[None]]: ...
    def after(self, seq: int) -> Read: ...
    def recent(self, seq: int) -> Read:
        """As `after`, but passing over whatever is not in memory."""


class Reader:
    """While the stored log fails or hangs, it gives the new events from memory, without a seq.

    So the cursor stays, and what lies between is still delivered if the log recovers.
    """

    def __init__(self, source: Log, cursor: int) -> None:
        self._source, self._read = source, source.after(cursor)
        self._recent: Read | None = None
        self._hanging: Future[list[str]] | None = None
        self.trouble: str | None = None
        """Why the log cannot be read, until it can again."""
        self.unreadable = 0
        """How many of its entries were no events."""

    def news(self, read_seq: int) -> Iterator[Event]:
        """The events since the last call. `read_seq` is the last that came with a seq."""
        try:
            for _ in range(_PAGES_AT_ONCE):
                if not (texts := self._next_page()):
                    break
                for event in self._parse(texts):
                    read_seq = event.seq or read_seq
                    yield event
            self.trouble = self._recent = None
        except Exception as error:
            self.trouble = f"the log cannot be read: {type(error).__name__}"
            self._recent = self._recent or self._source.recent(read_seq)
            try:
                texts = self._recent()
            except Exception:
                texts, self._recent = [], None
            yield from (replace(event, seq=None) for event in self._parse(texts))

    def _next_page(self) -> list[str]:
        wait_s = 0.0 if self._hanging else _READ_WAIT_S
        page = self._hanging = self._hanging or in_background(self._read)
        page.exception(wait_s)
        self._hanging = None
        return page.result()

    def _parse(self, texts: Iterable[str]) -> Iterator[Event]:
        for text in texts:
            try:
                yield Event.parse(text)
            except (ValueError, LookupError, TypeError):
                self.unreadable += 1
                log.error("An entry of the log is no event, and is passed over")
