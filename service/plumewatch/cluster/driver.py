"""The process that speaks to Ray. It is the hub's child, since Ray ends a driver that it loses."""

import asyncio
import contextlib
import logging
import math
import os
import signal
import threading
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, Any

from plumewatch.cluster.settings import NO_TOKEN, ClusterSettings, has_token, is_loopback
from plumewatch.errors import InputError, PlumewatchError, UnavailableError
from plumewatch.fleet.backend import (
    ClusterState,
    Ended,
    LeaderTerm,
    SlotJoined,
    SlotLeft,
    Superseded,
    WorkerSlot,
)
from plumewatch.worker.messages import WorkerConfig
from plumewatch.worker.server import as_child
from plumewatch.worker.wire import Call, Reply, received

if TYPE_CHECKING:
    from plumewatch.cluster.remote import RemoteWorker

log = logging.getLogger(__name__)

_LOOK_INTERVAL_S = 1.0
_SILENT_AFTER_S = 6.0
# A 1080p camera takes 25 MB, and several times that while it burns.
_CAMERA_BYTES = 40e6
_WORKER_BYTES = 400e6


def main(pipe: Connection, _: Connection) -> None:
    """Take the settings, answer once Ray is reached, then serve calls and announce slots."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    with as_child(pipe, "Ray's driver") as outbox:
        call = pipe.recv()
        settings, config, term = call.arguments
        try:
            _connect(settings, term)
        except PlumewatchError as error:
            outbox.put(Reply(call.number, error=error))
            return
        outbox.put(Reply(call.number))
        asyncio.new_event_loop().run_until_complete(
            _Driver(settings, config, term.term, outbox.put).run(pipe)
        )


def _connect(settings: ClusterSettings, term: LeaderTerm) -> None:
    import ray

    try:
        ray.init(
            settings.address,
            namespace=f"plumewatch-{term.site:x}",
            log_to_driver=False,
            logging_level=logging.ERROR,
        )
    except ray.exceptions.AuthenticationError:
        raise InputError("Ray refuses the token, or finds none: see RAY_AUTH_TOKEN") from None
    except Exception as error:  # Ray's share no narrower base.
        raise UnavailableError(" ".join(str(error).split())[:300]) from None
    if not (has_token() or is_loopback(ray.util.get_node_ip_address())):
        raise InputError(NO_TOKEN)


def slots_of(node: dict[str, Any], settings: ClusterSettings) -> Iterator[WorkerSlot]:
    """A slot for each GPU of an entry of `ray.nodes()`, or else for each share of its cores."""
    resources = node["Resources"]
    cores, gpus = int(resources.get("CPU", 0)), int(resources.get("GPU", 0))
    count = min(gpus or math.ceil(cores / settings.worker_cores), cores)
    labels = frozenset(f"{key}={value}" for key, value in node["Labels"].items())
    for number in range(count):
        by_memory = (resources.get("memory", math.inf) / count - _WORKER_BYTES) / _CAMERA_BYTES
        yield WorkerSlot(
            f"{node['NodeID'][:16]}-{number}",
            cores // count + (number < cores % count),
            min(gpus, 1),
            node["NodeName"],
            labels,
            int(min(max(by_memory, 1), settings.worker_cameras or 1e6)),
        )


class _Driver:
    def __init__(
        self,
        settings: ClusterSettings,
        config: WorkerConfig,
        term: int,
        send: Callable[[object], None],
    ) -> None:
        self._settings, self._config, self._term, self._send = settings, config, term, send
        self._slots: dict[str, tuple[WorkerSlot, str]] = {}
        """Each slot with the id of its node."""
        self._workers: dict[str, RemoteWorker] = {}

    async def run(self, pipe: Connection) -> None:
        loop = asyncio.get_running_loop()
        threading.Thread(target=self._read, args=(pipe, loop), daemon=True).start()
        while True:
            look = asyncio.ensure_future(asyncio.to_thread(self._look))
            while not (await asyncio.wait([look], timeout=_SILENT_AFTER_S))[0]:
                self._send(ClusterState("Ray's head does not answer"))
            if error := look.exception():
                # The hub starts another driver, which also finds a cluster that is a new one.
                log.warning("Ray's nodes cannot be listed: %s", " ".join(str(error).split())[:300])
                return
            if (nodes := look.result()) is None:
                self._send(Superseded())
                return
            self._follow(nodes)
            self._send(ClusterState(None))
            await asyncio.sleep(_LOOK_INTERVAL_S)

    def _look(self) -> list[dict[str, Any]] | None:
        """The living nodes, or None if a later hub is there. An earlier one's workers are ended."""
        import ray

        for name in ray.util.list_named_actors():
            if (other := int(str(name).partition("-")[0])) > self._term:
                return None
            if other < self._term:
                with contextlib.suppress(ValueError):
                    ray.kill(ray.get_actor(str(name)))
        return [node for node in ray.nodes() if node["Alive"]]

    def _follow(self, nodes: list[dict[str, Any]]) -> None:
        """Announce the slots that have come and gone."""
        before = self._slots
        self._slots = {s.id: (s, n["NodeID"]) for n in nodes for s in slots_of(n, self._settings)}
        for slot_id in before.keys() - self._slots.keys():
            self._send(SlotLeft(slot_id))
            self._end(slot_id)
        for slot_id, (slot, _) in self._slots.items():
            if slot_id not in before:
                self._send(SlotJoined(slot))

    def _read(self, pipe: Connection, loop: asyncio.AbstractEventLoop) -> None:
        for call in received(pipe):
            loop.call_soon_threadsafe(self._route, call)

    def _route(self, call: Call) -> None:
        from plumewatch.cluster.remote import RemoteWorker

        slot_id, *arguments = call.arguments
        if call.method == "kill":
            self._end(slot_id)
            self._send(Reply(call.number, Ended()))
        elif call.method == "launch" and slot_id in self._slots:
            slot, node_id = self._slots[slot_id]
            self._workers[slot_id] = RemoteWorker(slot, self._send)
            self._workers[slot_id].launch(call, node_id, self._term, self._config)
        elif worker := self._workers.get(slot_id):
            worker.call(Call(call.number, call.method, tuple(arguments)))
        else:
            self._send(Reply(call.number, error=UnavailableError("the worker does not answer")))

    def _end(self, slot_id: str) -> None:
        if worker := self._workers.pop(slot_id, None):
            worker.end()
