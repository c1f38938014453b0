"""The hub's end of one child process: a worker, or the driver of a cluster's workers."""

import contextlib
import itertools
import multiprocessing
import threading
from collections.abc import Callable
from concurrent.futures import Future
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from plumewatch.errors import UnavailableError
from plumewatch.fleet.backend import refused
from plumewatch.worker.crashes import find_culprit
from plumewatch.worker.wire import Call, Outbox, Reply, received

T = TypeVar("T")
ChildMain = Callable[[Connection, Connection], None]
"""A child's main function. It gets the pipe for calls, and the one for its crash log."""

_EXIT_TIMEOUT_S = 2.0
_CRASH_LOG_TIMEOUT_S = 1.0
_ENDED = "the worker has ended"


def in_background(work: Callable[[], T]) -> Future[T]:
    """Run `work` on a thread for which, unlike an executor's, the process's exit does not wait."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


class ChildLink:
    """A child process and the calls to it, which never block, and fail once it has ended."""

    def __init__(self, main: ChildMain, on_message: Callable[[Any], None]) -> None:
        self._main, self._on_message = main, on_message
        self._numbers, self._lock = itertools.count(), threading.Lock()
        self._unanswered: dict[int, Future[Any]] = {}
        self.has_ended = False

    def start(self) -> None:
        # Not a fork: the child must inherit neither threads nor the data folder's lock.
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        crash_log, far_crash_log = context.Pipe(duplex=False)
        with far_end, far_crash_log:
            self._process = context.Process(
                target=self._main, args=(far_end, far_crash_log), daemon=True
            )
            self._process.start()
        self._outbox = Outbox(self._pipe)
        self._outbox.start()
        self._culprit = in_background(lambda: _read_crash_log(crash_log))
        self._reader = threading.Thread(target=self._read, name="link", daemon=True)
        self._reader.start()

    def call(self, method: str, *arguments: object) -> Future[Any]:
        """Send a call. Calls arrive in order."""
        with self._lock:
            if self.has_ended:
                return refused(_ENDED)
            call = Call(next(self._numbers), method, arguments)
            future = self._unanswered[call.number] = Future()
            future.set_running_or_notify_cancel()
            self._outbox.put(call)
            return future

    def close(self) -> int | None:
        """Kill the process, which stores nothing, take its last reports, and give its exit code."""
        self._process.kill()
        self._process.join(_EXIT_TIMEOUT_S)
        if self._process.exitcode is None:
            # It is stuck inside a driver. Its threads here end whenever it does.
            return None
        self._reader.join()
        self._outbox.close()
        self._pipe.close()
        return self._process.exitcode

    def culprit(self) -> str | None:
        """The camera whose thread crashed, if one did. Call it after `close`."""
        with contextlib.suppress(TimeoutError):
            return self._culprit.result(_CRASH_LOG_TIMEOUT_S)
        return None

    def _read(self) -> None:
        try:
            for message in received(self._pipe):
                if not isinstance(message, Reply):
                    self._on_message(message)
                elif message.error:
                    self._unanswered.pop(message.number).set_exception(message.error)
                else:
                    self._unanswered.pop(message.number).set_result(message.value)
        finally:
            with self._lock:
                self.has_ended = True
            for future in self._unanswered.values():
                future.set_exception(UnavailableError(_ENDED))


def _read_crash_log(pipe: Connection) -> str | None:
    with pipe, open(pipe.fileno(), errors="replace", closefd=False) as lines:
        return find_culprit(lines)
