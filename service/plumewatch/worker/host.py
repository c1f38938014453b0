"""Running a worker in a process of its own, whether that is the hub's child or a Ray actor."""

import logging
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from multiprocessing.connection import Connection
from typing import TextIO

from plumewatch.errors import PlumewatchError, UnavailableError
from plumewatch.worker.crashes import CrashReporter
from plumewatch.worker.interface import SLOW_CALLS
from plumewatch.worker.memory import keep_returning_memory
from plumewatch.worker.messages import Report, WorkerConfig
from plumewatch.worker.wire import Call, Reply
from plumewatch.worker.worker import Worker

log = logging.getLogger(__name__)


class WorkerHost:
    """Loads a worker, and dispatches each call to the thread on which it must run."""

    def __init__(
        self, config: WorkerConfig, report: Callable[[Report], None], crashes: Connection | TextIO
    ) -> None:
        self.worker = Worker(config, report, CrashReporter(crashes).run_for_camera)
        self._in_order = ThreadPoolExecutor(1, "calls")
        self._slow = {name: ThreadPoolExecutor(count, name) for name, count in SLOW_CALLS.items()}

    def run(self) -> None:
        """Drive the device until it fails. The process must end then."""
        threading.Thread(target=keep_returning_memory, name="memory", daemon=True).start()
        try:
            self.worker.run()
        except Exception:
            log.exception("The worker failed")

    def submit(self, call: Call) -> Future[Reply]:
        return self._slow.get(call.method, self._in_order).submit(self._answer, call)

    def _answer(self, call: Call) -> Reply:
        try:
            return Reply(call.number, getattr(self.worker, call.method)(*call.arguments))
        except PlumewatchError as error:
            return Reply(call.number, error=error)
        except Exception:
            log.exception("The worker's %s failed", call.method)
            if call.method not in SLOW_CALLS:
                # Its cameras no longer match the hub's. A new worker is set up from scratch.
                os._exit(1)
            return Reply(call.number, error=UnavailableError(f"{call.method} failed"))
