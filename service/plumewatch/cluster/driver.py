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

from plumewatch.cluster.messages import Joined, Left, Order, RayState, Seat, Superseded
from plumewatch.cluster.settings import NO_TOKEN, has_token, is_loopback
from plumewatch.errors import InputError, PlumewatchError, UnavailableError
from plumewatch.worker.server import as_child
from plumewatch.worker.wire import Call, Reply

if TYPE_CHECKING:
    from plumewatch.cluster.seats import Sitting

log = logging.getLogger(__name__)

_LOOK_INTERVAL_S = 1.0
_SILENT_AFTER_S = 6.0


def main(pipe: Connection, _: Connection) -> None:
    """Take an `Order`, answer once Ray is reached, then pass calls to seats and send `News`."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    with as_child(pipe, "Ray's driver") as outbox:
        call = pipe.recv()
        try:
            _connect(call.arguments[0])
        except PlumewatchError as error:
            outbox.put(Reply(call.number, error=error))
            return
        outbox.put(Reply(call.number))
        asyncio.new_event_loop().run_until_complete(
            _Driver(call.arguments[0], outbox.put).run(pipe)
        )


def _connect(order: Order) -> None:
    import ray

    try:
        ray.init(
            order.settings.address,
            namespace=f"plumewatch-{order.term.site:x}",
            log_to_driver=False,
            logging_level=logging.ERROR,
        )
    except ray.exceptions.AuthenticationError:
        raise InputError("Ray refuses the token, or finds none: see RAY_AUTH_TOKEN") from None
    except Exception as error:  # Ray's share no narrower base.
        raise UnavailableError(" ".join(str(error).split())[:300]) from None
    if not (has_token() or is_loopback(ray.util.get_node_ip_address())):
        raise InputError(NO_TOKEN)


def seats_of(node: dict[str, Any], worker_cores: int) -> Iterator[Seat]:
    """One for each GPU of an entry of `ray.nodes()`, or else for each share of its cores."""
    resources = node["Resources"]
    cores, gpus = int(resources.get("CPU", 0)), int(resources.get("GPU", 0))
    count = min(gpus or math.ceil(cores / worker_cores), cores)
    labels = frozenset(f"{key}={value}" for key, value in node["Labels"].items())
    for number in range(count):
        yield Seat(
            f"{node['NodeID'][:16]}-{number}",
            node["NodeName"],
            labels,
            cores // count + (number < cores % count),
            min(gpus, 1),
            resources.get("memory", math.inf) / count,
        )


class _Driver:
    def __init__(self, order: Order, send: Callable[[object], None]) -> None:
        self._order, self._send = order, send
        self._sittings: dict[str, Sitting] = {}

    async def run(self, pipe: Connection) -> None:
        loop = asyncio.get_running_loop()
        threading.Thread(target=self._read, args=(pipe, loop), daemon=True).start()
        while True:
            look = asyncio.ensure_future(asyncio.to_thread(self._look))
            while not (await asyncio.wait([look], timeout=_SILENT_AFTER_S))[0]:
                self._send(RayState("Ray's head does not answer"))
            if error := look.exception():
                # The hub starts another driver, which also finds a cluster that is a new one.
                log.warning("Ray's nodes cannot be listed: %s", " ".join(str(error).split())[:300])
                return
            if (nodes := look.result()) is None:
                self._send(Superseded())
                return
            self._follow(nodes)
            self._send(RayState(None))
            await asyncio.sleep(_LOOK_INTERVAL_S)

    def _look(self) -> list[dict[str, Any]] | None:
        """The living nodes, or None if a later hub is there. An earlier one's workers are ended."""
        import ray

        term = self._order.term.term
        for name in ray.util.list_named_actors():
            if (other := int(str(name).partition("-")[0])) > term:
                return None
            if other < term:
                with contextlib.suppress(ValueError):
                    ray.kill(ray.get_actor(str(name)))
        return [node for node in ray.nodes() if node["Alive"]]

    def _follow(self, nodes: list[dict[str, Any]]) -> None:
        from plumewatch.cluster.seats import Sitting

        order = self._order
        seats = {s.id: (s, n) for n in nodes for s in seats_of(n, order.settings.worker_cores)}
        for seat_id in self._sittings.keys() - seats.keys():
            self._sittings.pop(seat_id).end()
            self._send(Left(seat_id))
        for seat, node in seats.values():
            if seat.id not in self._sittings:
                self._send(Joined(seat))
                # With the process's id, since the actors of a driver that died take a while to go.
                name = f"{order.term.term}-{os.getpid()}-{seat.id}"
                self._sittings[seat.id] = Sitting(
                    seat, node["NodeID"], name, order.config, self._send
                )

    def _read(self, pipe: Connection, loop: asyncio.AbstractEventLoop) -> None:
        with contextlib.suppress(EOFError, OSError):
            while True:
                loop.call_soon_threadsafe(self._route, pipe.recv())

    def _route(self, call: Call) -> None:
        seat_id, *arguments = call.arguments
        if sitting := self._sittings.get(seat_id):
            sitting.call(Call(call.number, call.method, tuple(arguments)))
        else:
            self._send(Reply(call.number, error=UnavailableError("the worker's node has left")))
