"""One actor's life, as the driver follows it."""

import asyncio
import contextlib
import itertools
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

import ray
from ray.exceptions import ActorUnavailableError, ActorUnschedulableError, RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from plumewatch import __version__
from plumewatch.cluster.actor import WorkerActor
from plumewatch.cluster.messages import Lost, Measured, Ready, Seat
from plumewatch.errors import PlumewatchError, UnavailableError
from plumewatch.fleet.supervisor import HUNG_AFTER_S, POLL_INTERVAL_S, ailment, start_timeout_s
from plumewatch.vision.devices import Device
from plumewatch.worker.messages import Statistics, WorkerConfig
from plumewatch.worker.server import SLOW_METHODS
from plumewatch.worker.wire import Call, Reply

_RETRY_S, _SLOW_RETRY_S = 0.5, 10.0
_SLOW_CALL_S = 60.0
# Slow calls must leave a thread each to the reports, to the clips and to the other calls.
_SLOW_AT_ONCE = sum(SLOW_METHODS.values())

_Actor: Any = ray.remote(WorkerActor)


class _Trouble(Exception):
    def __init__(self, message: str, culprit: str | None = None, *, hangs: bool = False) -> None:
        self.message, self.culprit, self.hangs = message, culprit, hangs


class Sitting:
    """Passes calls and reports, and says when the worker is ready or lost. Ray restarts it."""

    def __init__(
        self,
        seat: Seat,
        node_id: str,
        name: str,
        config: WorkerConfig,
        send: Callable[[object], None],
    ) -> None:
        self._seat, self._node_id, self._name, self._send = seat, node_id, name, send
        # Ray hides no GPU from an actor that was given none, and `auto` would take it.
        device = config.device if seat.gpus or config.device is not Device.AUTO else Device.CPU
        self._config = replace(config, cores=seat.cores, device=device)
        self._actor: Any = None
        self._calls: asyncio.Queue[Call] | None = None
        self._slow, self._slow_turns = set[asyncio.Task[None]](), asyncio.Semaphore(_SLOW_AT_ONCE)
        self._task = asyncio.create_task(self._run())

    def call(self, call: Call) -> None:
        if self._calls is None:
            self._refuse([call])
        elif call.method in SLOW_METHODS:
            self._slow.add(task := asyncio.create_task(self._perform_slowly(call)))
            task.add_done_callback(self._slow.discard)
        else:
            self._calls.put_nowait(call)

    def end(self) -> None:
        self._task.cancel()
        self._kill(for_good=True)

    async def _run(self) -> None:
        while True:
            try:
                self._actor = self._actor or await asyncio.to_thread(self._create)
                await self._begin()
                await self._serve()
            except _Trouble as trouble:
                self._send(Lost(self._seat.id, trouble.message, trouble.culprit))
                if trouble.hangs:
                    self._kill(for_good=False)
                await asyncio.sleep(_RETRY_S)
            except Exception as error:  # Whatever it was, giving up would leave the node idle.
                cause = str(error).strip().splitlines() or [type(error).__name__]
                self._send(Lost(self._seat.id, f"its worker cannot start: {cause[-1][:300]}"))
                self._kill(for_good=True)
                self._actor = None
                await asyncio.sleep(_SLOW_RETRY_S)

    def _create(self) -> Any:
        return _Actor.options(
            name=self._name,
            num_cpus=self._seat.cores,
            num_gpus=self._seat.gpus,
            max_restarts=-1,
            max_concurrency=_SLOW_AT_ONCE + 3,
            scheduling_strategy=NodeAffinitySchedulingStrategy(self._node_id, soft=False),
        ).remote(self._name)

    async def _begin(self) -> None:
        timeout_s, config = start_timeout_s(self._config.device), ray.put(self._config)
        try:
            async with asyncio.timeout(timeout_s):
                while True:
                    with contextlib.suppress(ActorUnavailableError):
                        outcome = await self._actor.begin.remote(__version__, config)
                        break
                    await asyncio.sleep(_RETRY_S)
        except ActorUnschedulableError:
            raise UnavailableError("Ray has lost the node") from None
        except TimeoutError:
            raise UnavailableError(
                f"it was not ready in {timeout_s:g} s; are its cores taken by other work on Ray?"
            ) from None
        if isinstance(outcome, PlumewatchError):
            raise outcome
        self._send(Ready(self._seat.id, *outcome))

    async def _serve(self) -> None:
        """It ends only by raising."""
        calls = self._calls = asyncio.Queue()
        loops = (
            self._pass_calls(calls),
            *map(self._pass_reports, (False, True)),
            self._ask_statistics(calls),
        )
        tasks = [asyncio.create_task(loop) for loop in loops]
        try:
            await asyncio.gather(*tasks)
        finally:
            self._calls = None
            for task in tasks:
                task.cancel()
            self._refuse([calls.get_nowait() for _ in range(calls.qsize())])

    async def _pass_calls(self, queue: asyncio.Queue[Call]) -> None:
        """One batch at a time, since Ray keeps no order among a threaded actor's calls."""
        while True:
            calls = [await queue.get(), *(queue.get_nowait() for _ in range(queue.qsize()))]
            try:
                replies: list[Reply] = await _answer(self._actor.perform.remote(calls))
            except BaseException:
                self._refuse(calls)
                raise
            for reply in replies:
                if not isinstance(reply.value, Statistics):
                    self._send(reply)
                elif found := ailment(reply.value):
                    raise _Trouble(*found, hangs=True)
                else:
                    self._send(Measured(self._seat.id, reply.value))

    async def _pass_reports(self, are_clips: bool) -> None:
        while True:
            # On a thin line it may take long. `_pass_calls` keeps watch.
            for report in await _answer(self._actor.reports.remote(are_clips), None):
                if are_clips:
                    # The hub drops a clip that has overtaken its alert.
                    await asyncio.sleep(_RETRY_S)
                self._send(report)

    async def _ask_statistics(self, calls: asyncio.Queue[Call]) -> None:
        for number in itertools.count(-1, -1):
            await asyncio.sleep(POLL_INTERVAL_S)
            calls.put_nowait(Call(number, "statistics", ()))

    async def _perform_slowly(self, call: Call) -> None:
        try:
            async with self._slow_turns:
                self._send((await _answer(self._actor.perform.remote([call]), _SLOW_CALL_S))[0])
        except (_Trouble, AttributeError):
            self._refuse([call])

    def _refuse(self, calls: list[Call]) -> None:
        for call in calls:
            if call.number >= 0:
                self._send(Reply(call.number, error=UnavailableError("the worker does not answer")))

    def _kill(self, *, for_good: bool) -> None:
        """On a thread, since it waits for Ray's head, which may be away."""

        def kill(actor: Any) -> None:
            with contextlib.suppress(RayError, ValueError):
                ray.kill(actor, no_restart=for_good)

        if self._actor:
            asyncio.get_running_loop().run_in_executor(None, kill, self._actor)


async def _answer(call: Awaitable[Any], timeout_s: float | None = HUNG_AFTER_S) -> Any:
    try:
        async with asyncio.timeout(timeout_s):
            return await call
    except TimeoutError:
        raise _Trouble(f"its worker did not answer for {timeout_s:g} s", hangs=True) from None
    except RayError:
        raise _Trouble("its worker ended, or cannot be reached") from None
