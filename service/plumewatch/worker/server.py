"""A worker as a child process."""

import contextlib
import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING

from plumewatch.errors import PlumewatchError, UnavailableError
from plumewatch.logs import configure_logging
from plumewatch.worker.crashes import CrashReporter
from plumewatch.worker.wire import Call, Outbox, Reply

if TYPE_CHECKING:
    from plumewatch.worker.worker import Worker

log = logging.getLogger(__name__)

SLOW_METHODS = {"snapshot": 2, "detect": 2, "probe": 2, "check_login": 8}
"""With the calls of each that run at once."""


def main(pipe: Connection, last_words: Connection) -> None:
    """Take a `WorkerConfig`, answer with the `Engine` or an error, then serve calls."""
    # Ctrl-C reaches the whole process group; the hub decides when its worker ends.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Only now, since loading it takes long enough for a Ctrl-C to land in it.
    from plumewatch.worker.memory import keep_returning_memory, share_heaps
    from plumewatch.worker.worker import Worker

    share_heaps()
    with as_child(pipe, "The worker") as outbox:
        call = pipe.recv()
        _see_only(call.arguments[0].gpu)
        try:
            worker = Worker(call.arguments[0], outbox.put, CrashReporter(last_words).on_behalf)
        except PlumewatchError as error:
            outbox.put(Reply(call.number, error=error))
            return
        threading.Thread(target=keep_returning_memory, name="memory", daemon=True).start()
        outbox.put(Reply(call.number, worker.engine))
        threading.Thread(target=_serve, args=(worker, pipe, outbox), daemon=True).start()
        worker.run()


@contextlib.contextmanager
def as_child(pipe: Connection, name: str) -> Iterator[Outbox]:
    """The life of a hub's child process, which ends with the block or with the hub."""
    from plumewatch.net import guard_connections

    configure_logging()
    guard_connections()
    threading.Thread(target=_exit_with_hub, name="hub-watch", daemon=True).start()
    outbox = Outbox(pipe)
    try:
        yield outbox
    except Exception:
        log.exception("%s failed", name)
    finally:
        outbox.close()
        # An orderly exit would wait for threads that may be stuck inside FFmpeg or a driver.
        os._exit(1)


def _see_only(gpu: int) -> None:
    """Make it this process's first GPU, which every thread and library takes by itself."""
    if gpu:
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        os.environ["CUDA_VISIBLE_DEVICES"] = visible.split(",")[gpu] if visible else str(gpu)


def _exit_with_hub() -> None:
    hub = multiprocessing.parent_process()
    assert hub is not None
    hub.join()
    os._exit(0)


def _serve(worker: "Worker", pipe: Connection, outbox: Outbox) -> None:
    def answer(call: Call) -> None:
        try:
            outbox.put(Reply(call.number, getattr(worker, call.method)(*call.arguments)))
        except PlumewatchError as error:
            outbox.put(Reply(call.number, error=error))
        except Exception:
            log.exception("The worker's %s failed", call.method)
            outbox.put(Reply(call.number, error=UnavailableError(f"{call.method} failed")))
            if call.method not in SLOW_METHODS:
                # Its cameras no longer match the hub's. A new worker is set up from scratch.
                os._exit(1)

    pools = {method: ThreadPoolExecutor(count, method) for method, count in SLOW_METHODS.items()}
    with contextlib.suppress(EOFError, OSError):
        while True:
            call = pipe.recv()
            if call.method in SLOW_METHODS:
                pools[call.method].submit(answer, call)
            else:
                answer(call)
