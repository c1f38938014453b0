"""The worker, as a Ray actor. Its calls come on several threads."""

import contextlib
import os
import queue
import tempfile
import threading
import time
from pathlib import Path

import ray

from plumewatch import __version__
from plumewatch.cluster.settings import NO_TOKEN, has_token, is_loopback
from plumewatch.errors import PlumewatchError, UnavailableError
from plumewatch.fleet.backend import Started
from plumewatch.logs import configure_logging
from plumewatch.net import guard_connections
from plumewatch.worker.crashes import find_culprit
from plumewatch.worker.memory import share_heaps
from plumewatch.worker.messages import ClipReport, Report, WorkerConfig
from plumewatch.worker.wire import Call, Reply

_POLL_S = 1.0
# Its cameras are watched elsewhere by now, and many allow only a few connections.
_ABANDONED_AFTER_S = 15.0


class WorkerActor:
    """Hosts one worker, and keeps its reports until the driver fetches them."""

    def __init__(self, slot_name: str) -> None:
        self._reports = {are_clips: queue.SimpleQueue[Report]() for are_clips in (False, True)}
        # A crash takes the whole process, so it is the next one in this slot that reads of it.
        folder = Path(ray.get_runtime_context().get_temp_dir() or tempfile.gettempdir())
        self._crash_log = folder / f"{slot_name}.crash-log"
        configure_logging()
        guard_connections()

    def begin(self, version: str, config: WorkerConfig) -> Started | PlumewatchError:
        """Load the model, and start the worker."""
        from plumewatch.worker.host import WorkerHost

        if version != __version__:
            return UnavailableError(f"it has Plumewatch {__version__}, and the hub {version}")
        if not (has_token() or is_loopback(ray.util.get_node_ip_address())):
            return UnavailableError(NO_TOKEN)
        share_heaps()
        file = self._crash_log.open("a+", errors="replace")
        file.seek(0)
        culprit = find_culprit(file)
        file.truncate(0)
        try:
            self._host = WorkerHost(config, self._report, file)
        except PlumewatchError as error:
            return error
        self._called_at = time.monotonic()
        threading.Thread(target=self._run, name="worker", daemon=True).start()
        return Started(self._host.worker.engine, culprit)

    def perform(self, calls: list[Call]) -> list[Reply]:
        """Answer calls to the worker, in order."""
        self._called_at = time.monotonic()
        return [self._host.submit(call).result() for call in calls]

    def reports(self, are_clips: bool) -> list[Report]:
        """The waiting reports, or none after a second. Clips go apart, and hold up no alert."""
        # The driver asks for these even while its hub is frozen, and keeps them for it.
        self._called_at = time.monotonic()
        waiting, reports = self._reports[are_clips], []
        with contextlib.suppress(queue.Empty):
            reports.append(waiting.get(timeout=_POLL_S))
            while not are_clips:
                reports.append(waiting.get_nowait())
        return reports

    def _report(self, report: Report) -> None:
        self._reports[isinstance(report, ClipReport)].put(report)

    def _run(self) -> None:
        threading.Thread(target=self._end_when_abandoned, daemon=True).start()
        self._host.run()
        os._exit(1)

    def _end_when_abandoned(self) -> None:
        while time.monotonic() - self._called_at < _ABANDONED_AFTER_S:
            time.sleep(_POLL_S)
        os._exit(1)
