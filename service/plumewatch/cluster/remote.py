"""One actor as the driver sees it: its start, and the calls and reports that pass."""

import asyncio
import contextlib
import os
import uuid
from collections.abc import Callable, Coroutine
from dataclasses import replace
from typing import Any

import ray
from ray.exceptions import ActorUnschedulableError, RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from plumewatch import __version__
from plumewatch.cluster.actor import WorkerActor
from plumewatch.cluster.settings import device_in
from plumewatch.errors import PlumewatchError, UnavailableError
from plumewatch.fleet.backend import WorkerSlot
from plumewatch.worker.interface import SLOW_CALLS
from plumewatch.worker.messages import WorkerConfig
from plumewatch.worker.wire import Call, Reply

_CLIP_DELAY_S = 0.5
# Slow calls must leave a thread each to the reports, to the clips and to the other calls.
_SLOW_AT_ONCE = sum(SLOW_CALLS.values())

_Actor: Any = ray.remote(WorkerActor)


class RemoteWorker:
    """Ends at the first message that may have been lost. The supervisor then starts another."""

    def __init__(self, slot: WorkerSlot, send: Callable[[object], None]) -> None:
        self._slot, self._send, self._has_ended = slot, send, False
        self._tasks: set[asyncio.Task[None]] = set()
        self._unanswered: set[int] = set()
        self._in_order: asyncio.Queue[Call] = asyncio.Queue()
        self._slow_turns = asyncio.Semaphore(_SLOW_AT_ONCE)

    def launch(self, call: Call, node_id: str, term: int, config: WorkerConfig) -> None:
        self._unanswered.add(call.number)
        self._created = asyncio.create_task(asyncio.to_thread(self._create, node_id, term))
        config = replace(
            config, cores=self._slot.cores, device=device_in(self._slot, config.device)
        )
        self._spawn(self._run(call, config))

    def call(self, call: Call) -> None:
        self._unanswered.add(call.number)
        if self._has_ended:
            self._refuse_all()
        elif call.method in SLOW_CALLS:
            self._spawn(self._perform_slowly(call))
        else:
            self._in_order.put_nowait(call)

    def end(self) -> None:
        if not self._has_ended:
            self._has_ended = True
            for task in self._tasks:
                task.cancel()
            self._refuse_all()
            self._created.add_done_callback(_kill)

    def _spawn(self, work: Coroutine[None, None, None]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._on_task_done)

    def _on_task_done(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and task.exception():
            self.end()

    def _create(self, node_id: str, term: int) -> Any:
        # Each name is new, since actors that were ended take a while to go.
        return _Actor.options(
            name=f"{term}-{uuid.uuid4().hex}",
            num_cpus=self._slot.cores,
            num_gpus=self._slot.gpus,
            max_concurrency=_SLOW_AT_ONCE + 3,
            scheduling_strategy=NodeAffinitySchedulingStrategy(node_id, soft=False),
        ).remote(f"{term}-{os.getpid()}-{self._slot.id}")

    async def _run(self, launch: Call, config: WorkerConfig) -> None:
        try:
            self._actor = await asyncio.shield(self._created)
            started = await self._actor.begin.remote(__version__, config)
        except ActorUnschedulableError:
            started = UnavailableError("Ray has lost the node")
        except Exception as error:  # Ray's share no narrower base.
            cause = str(error).strip().splitlines() or [type(error).__name__]
            started = UnavailableError(cause[-1][:300])
        if isinstance(started, PlumewatchError):
            self._reply(Reply(launch.number, error=started))
            return
        self._reply(Reply(launch.number, started))
        self._spawn(self._pass_reports(are_clips=False))
        self._spawn(self._pass_reports(are_clips=True))
        # One batch at a time, since Ray keeps no order among a threaded actor's calls.
        queue = self._in_order
        while True:
            calls = [await queue.get(), *(queue.get_nowait() for _ in range(queue.qsize()))]
            for reply in await self._actor.perform.remote(calls):
                self._reply(reply)

    async def _pass_reports(self, *, are_clips: bool) -> None:
        while True:
            for report in await self._actor.reports.remote(are_clips):
                if are_clips:
                    # The hub drops a clip that has overtaken its alert.
                    await asyncio.sleep(_CLIP_DELAY_S)
                self._send(report)

    async def _perform_slowly(self, call: Call) -> None:
        async with self._slow_turns:
            self._reply((await self._actor.perform.remote([call]))[0])

    def _reply(self, reply: Reply) -> None:
        self._unanswered.remove(reply.number)
        self._send(reply)

    def _refuse_all(self) -> None:
        for number in list(self._unanswered):
            self._reply(Reply(number, error=UnavailableError("the worker does not answer")))


def _kill(created: asyncio.Task[Any]) -> None:
    def kill() -> None:
        with contextlib.suppress(RayError, ValueError):
            ray.kill(created.result())

    # On a thread, since it waits for Ray's head, which may be away.
    if not created.exception():
        asyncio.get_running_loop().run_in_executor(None, kill)
