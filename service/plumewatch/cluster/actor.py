"""The worker, as a Ray actor. Its calls come on several threads."""

import contextlib
import logging
import os
import queue
import tempfile
import threading
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ray

from plumewatch import __version__
from plumewatch.cluster.settings import NO_TOKEN, has_token, is_loopback
from plumewatch.errors import PlumewatchError, UnavailableError
from plumewatch.logs import configure_logging
from plumewatch.net import guard_connections
from plumewatch.worker.crashes import CrashReporter, find_culprit
from plumewatch.worker.memory import keep_returning_memory, share_heaps
from plumewatch.worker.messages import ClipReport, Engine, Report, WorkerConfig
from plumewatch.worker.wire import Call, Reply

if TYPE_CHECKING:
    from plumewatch.worker.worker import Worker

log = logging.getLogger(__name__)

_POLL_S = 1.0
# Its cameras are watched elsewhere by now, and many allow only a few connections.
_ABANDONED_AFTER_S = 15.0


class WorkerActor:
    _worker: "Worker"

    def __init__(self, name: str) -> None:
        self._beginning = threading.Lock()
        self._reports = {are_clips: queue.SimpleQueue[Report]() for are_clips in (False, True)}
        self._heard_at = time.monotonic()
        # A crash takes the whole process, so it is the next one in this seat that reads of it.
        folder = Path(ray.get_runtime_context().get_temp_dir() or tempfile.gettempdir())
        self._last_words = folder / f"{name}.last-words"
        configure_logging()
        guard_connections()

    def begin(
        self, version: str, config: WorkerConfig
    ) -> tuple[Engine, str | None] | PlumewatchError:
        """Load the model. Gives the engine, and the camera that the last process died of."""
        with self._beginning:
            if hasattr(self, "_worker"):
                # The hub has given this one up. Ray starts another, which knows no old camera.
                os._exit(1)
            if version != __version__:
                return UnavailableError(f"it has Plumewatch {__version__}, and the hub {version}")
            if not (has_token() or is_loopback(ray.util.get_node_ip_address())):
                return UnavailableError(NO_TOKEN)
            try:
                return self._load(config)
            except PlumewatchError as error:
                return error

    def perform(self, calls: list[Call]) -> list[Reply]:
        """Methods of the `Worker`, in order."""
        self._heard_at, replies = time.monotonic(), []
        for call in calls:
            try:
                value: Any = getattr(self._worker, call.method)(*call.arguments)
                replies.append(Reply(call.number, value))
            except PlumewatchError as error:
                replies.append(Reply(call.number, error=error))
        return replies

    def reports(self, are_clips: bool) -> list[Report]:
        """As soon as there is one, or else none after a second. No alert waits behind a clip."""
        waiting, reports = self._reports[are_clips], []
        with contextlib.suppress(queue.Empty):
            reports.append(waiting.get(timeout=_POLL_S))
            while not are_clips:
                reports.append(waiting.get_nowait())
        return reports

    def _report(self, report: Report) -> None:
        self._reports[isinstance(report, ClipReport)].put(report)

    def _load(self, config: WorkerConfig) -> tuple[Engine, str | None]:
        from plumewatch.worker.worker import Worker

        share_heaps()
        file = self._last_words.open("a+", errors="replace")
        file.seek(0)
        culprit = find_culprit(file)
        file.truncate(0)
        self._worker = Worker(config, self._report, CrashReporter(file).on_behalf)
        self._heard_at = time.monotonic()
        for task in (self._run, self._end_when_abandoned, keep_returning_memory):
            threading.Thread(target=task, daemon=True).start()
        return self._worker.engine, culprit

    def _run(self) -> None:
        try:
            self._worker.run()
        except Exception:
            log.exception("The worker failed")
        os._exit(1)

    def _end_when_abandoned(self) -> None:
        while time.monotonic() - self._heard_at < _ABANDONED_AFTER_S:
            time.sleep(_POLL_S)
        os._exit(1)
