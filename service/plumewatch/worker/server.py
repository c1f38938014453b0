"""A worker as a child process."""

import contextlib
import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from multiprocessing.connection import Connection

from plumewatch.errors import PlumewatchError
from plumewatch.logs import configure_logging
from plumewatch.worker.wire import Outbox, Reply, received

log = logging.getLogger(__name__)


def main(pipe: Connection, crashes: Connection) -> None:
    """Take a `WorkerConfig`, answer with the `Engine` or an error, then serve calls."""
    # Ctrl-C reaches the whole process group; the hub decides when its worker ends.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Only now, since loading it takes long enough for a Ctrl-C to land in it.
    from plumewatch.worker.host import WorkerHost
    from plumewatch.worker.memory import share_heaps

    share_heaps()
    with as_child(pipe, "The worker") as outbox:
        start = pipe.recv()
        _see_only(start.arguments[0].gpu)
        try:
            host = WorkerHost(start.arguments[0], outbox.put, crashes)
        except PlumewatchError as error:
            outbox.put(Reply(start.number, error=error))
            return

        def serve() -> None:
            for call in received(pipe):
                host.submit(call).add_done_callback(lambda reply: outbox.put(reply.result()))

        outbox.put(Reply(start.number, host.worker.engine))
        threading.Thread(target=serve, name="inbox", daemon=True).start()
        host.run()


@contextlib.contextmanager
def as_child(pipe: Connection, name: str) -> Iterator[Outbox]:
    """Run the block as a hub's child process, which ends with the block or with the hub."""
    from plumewatch.net import guard_connections

    configure_logging()
    guard_connections()
    threading.Thread(target=_exit_with_hub, name="hub monitor", daemon=True).start()
    outbox = Outbox(pipe)
    outbox.start()
    try:
        yield outbox
    except Exception:
        log.exception("%s failed", name)
    finally:
        outbox.close()
        # An orderly exit would wait for threads that may be stuck inside FFmpeg or a driver.
        os._exit(1)


def _see_only(gpu: int) -> None:
    """Make one GPU this process's first, which every thread and library takes by itself."""
    if gpu:
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        os.environ["CUDA_VISIBLE_DEVICES"] = visible.split(",")[gpu] if visible else str(gpu)


def _exit_with_hub() -> None:
    hub = multiprocessing.parent_process()
    assert hub is not None
    hub.join()
    os._exit(0)
