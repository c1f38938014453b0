"""What the fleet needs of a back end, which runs workers as child processes or as Ray actors."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeVar, TypeVarTuple

from plumewatch.errors import InputError, UnavailableError
from plumewatch.vision.devices import Device
from plumewatch.worker.interface import WorkerCalls
from plumewatch.worker.messages import Engine, Report, WorkerConfig

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")

RESTARTING = "the worker is being restarted"


@dataclass(frozen=True)
class WorkerSlot:
    """One worker's share of a machine, whichever process fills it."""

    id: str
    cores: int
    gpus: int = 0
    node: str | None = None
    """The name of its node in a cluster."""
    labels: frozenset[str] = frozenset()
    """Its node's labels, each as `key=value`."""
    most_cameras: int | None = None
    """Its limit. A slot without one refuses no camera, whatever its load."""


class SlotJoined(NamedTuple):
    slot: WorkerSlot


class SlotLeft(NamedTuple):
    slot_id: str


class ClusterState(NamedTuple):
    """Why the cluster cannot be used, or None if it can."""

    problem: str | None
    is_lost: bool = False
    """Whether all of its slots have gone."""
    refusal: InputError | None = None
    """An error that no further try will mend, such as a wrong token."""


class Superseded:
    """A hub of a later term has workers in the cluster."""


BackendMessage = SlotJoined | SlotLeft | ClusterState | Superseded | Report


class Started(NamedTuple):
    engine: Engine
    culprit: str | None = None
    """The camera that crashed the slot's last worker, if only the new one can find that out."""


class Ended(NamedTuple):
    detail: str = ""
    """What to add to the fault's message."""
    culprit: str | None = None


class Wording(NamedTuple):
    """A back end's messages for the ways in which a worker fails. Each `{}` is filled in."""

    ended: str
    silent: str
    late: str
    not_started: str


class Backend(Protocol):
    """Offers slots, and starts, calls and ends the worker in each. Only `stop` blocks."""

    is_cluster: bool
    most_cameras: int
    wording: Wording
    model_name: str

    def start(self, on_message: Callable[[BackendMessage], None]) -> None:
        """Begin to pass on the slots that come and go, and the workers' reports."""

    def stop(self) -> None:
        """End every worker."""

    def device_of(self, slot: WorkerSlot) -> Device:
        """The device that the slot's next worker will be asked to use."""

    def launch(self, slot: WorkerSlot) -> Future[Started]:
        """Start a worker in an empty slot."""

    def kill(self, slot: WorkerSlot) -> Future[Ended]:
        """Empty a slot. No report of its worker comes after the result."""

    def send(self, slot: WorkerSlot, method: str, *arguments: object) -> Future[Any]:
        """Carry a call to the slot's worker. Callers use `call`, which is type-checked."""

    def call(
        self,
        slot: WorkerSlot,
        method: Callable[[WorkerCalls, *Arguments], Result],
        *arguments: *Arguments,
    ) -> Future[Result]:
        return self.send(slot, method.__name__, *arguments)


def refused(message: str) -> Future[Result]:
    """A call that has failed already, for want of a worker."""
    future: Future[Result] = Future()
    future.set_exception(UnavailableError(message))
    return future


class LeaderTerm(NamedTuple):
    """A hub's turn as the leader. Of a site's hubs, that with the highest has the workers."""

    site: int
    term: int


MakeBackend = Callable[[WorkerConfig, LeaderTerm], Backend]
