"""A queue for work on a disk that may be slow, or may never answer."""

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

_T = TypeVar("_T")


class DiskQueue:
    """Runs tasks in order, on a thread that exists only while there are some.

    Unlike an executor's thread, one that hangs does not keep the process from ending.
    """

    def __init__(self, name: str) -> None:
        self._name, self._lock = name, threading.Lock()
        self._tasks: deque[tuple[Callable[[], Any], Future[Any]]] = deque()
        self._busy_since: float | None = None

    def __len__(self) -> int:
        """The tasks that wait or run."""
        return len(self._tasks)

    @property
    def busy_s(self) -> float:
        """How long the present task has been running."""
        since = self._busy_since
        return 0.0 if since is None else time.monotonic() - since

    def submit(self, task: Callable[[], _T]) -> Future[_T]:
        future: Future[_T] = Future()
        with self._lock:
            self._tasks.append((task, future))
            if len(self._tasks) == 1:
                threading.Thread(target=self._run, name=self._name, daemon=True).start()
        return future

    def flush(self, timeout_s: float) -> bool:
        """Wait for the tasks so far. False if the time ran out first."""
        with self._lock:
            last = [self._tasks[-1][1]] if self._tasks else []
        return not wait(last, timeout_s).not_done

    def _run(self) -> None:
        while True:
            task, future = self._tasks[0]
            self._busy_since = time.monotonic()
            try:
                future.set_result(task())
            except Exception as error:
                future.set_exception(error)
            with self._lock:
                self._busy_since = None
                self._tasks.popleft()
                if not self._tasks:
                    return


def attempt(task: Callable[[], object], timeout_s: float) -> None:
    """Run a task that may fail or hang on the disk, and wait for it this long at most."""
    wait([DiskQueue("attempt").submit(task)], timeout_s)
