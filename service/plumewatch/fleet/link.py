"""The hub's end of one child process: a worker, or the driver of a cluster's workers."""

import contextlib
import itertools
import multiprocessing
import threading
from collections.abc import Callable
from concurrent.futures import Future
from multiprocessing.connection import Connection
from typing import Any

from plumewatch.errors import UnavailableError
from plumewatch.worker import server as process
from plumewatch.worker.crashes import CrashLog
from plumewatch.worker.wire import Call, Outbox, Reply

_EXIT_TIMEOUT_S = 2.0


def refused(message: str) -> Future[Any]:
    """A call that has failed already, for want of a worker."""
    future: Future[Any] = Future()
    future.set_exception(UnavailableError(message))
    return future


class WorkerLink:
    """Calls never block. Those that are unanswered when the process ends fail."""

    def __init__(
        self,
        on_report: Callable[[Any], None],
        main: Callable[[Connection, Connection], None] = process.main,
    ) -> None:
        # Not a fork: the child must inherit neither threads nor the data folder's lock.
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        hearing, last_words = context.Pipe(duplex=False)
        self._process = context.Process(target=main, args=(far_end, last_words), daemon=True)
        self._process.start()
        far_end.close()
        last_words.close()
        self.crash_log = CrashLog(hearing)
        self._outbox = Outbox(self._pipe)
        self._numbers = itertools.count()
        self._lock = threading.Lock()
        self._unanswered: dict[int, Future[Any]] = {}
        self.has_ended = False
        self._reader = threading.Thread(target=self._read, args=(on_report,), daemon=True)
        self._reader.start()

    def call(self, method: str, *arguments: Any) -> Future[Any]:
        """Call a method of the `Worker`. Calls arrive in order."""
        future: Future[Any] = Future()
        future.set_running_or_notify_cancel()
        with self._lock:
            if self.has_ended:
                future.set_exception(UnavailableError("the worker has ended"))
            else:
                call = Call(next(self._numbers), method, arguments)
                self._unanswered[call.number] = future
                self._outbox.put(call)
        return future

    def kill(self) -> None:
        """End the process. A worker stores nothing, so it needs no warning."""
        self._process.kill()

    def close(self) -> int | None:
        """End the process, take its last reports, and give its exit code."""
        self.kill()
        self._process.join(_EXIT_TIMEOUT_S)
        if self._process.exitcode is None:
            # It is stuck inside a driver. Its threads here end whenever it does.
            return None
        self._reader.join()
        self._outbox.close()
        self._pipe.close()
        return self._process.exitcode

    def _read(self, on_report: Callable[[Any], None]) -> None:
        try:
            self._take_messages(on_report)
        finally:
            with self._lock:
                self.has_ended = True
            for future in self._unanswered.values():
                future.set_exception(UnavailableError("the worker has ended"))

    def _take_messages(self, on_report: Callable[[Any], None]) -> None:
        with contextlib.suppress(EOFError, OSError):
            while True:
                message = self._pipe.recv()
                if not isinstance(message, Reply):
                    on_report(message)
                    continue
                with self._lock:
                    future = self._unanswered.pop(message.number)
                if message.error:
                    future.set_exception(message.error)
                else:
                    future.set_result(message.value)
