"""What crosses between a hub and the process that speaks to Ray for it."""

from dataclasses import dataclass

from plumewatch.cluster.settings import ClusterSettings
from plumewatch.fleet.backend import LeaderTerm
from plumewatch.worker.messages import Engine, Statistics, WorkerConfig


@dataclass(frozen=True)
class Order:
    """What the driver is started with."""

    settings: ClusterSettings
    config: WorkerConfig
    term: LeaderTerm


@dataclass(frozen=True)
class Seat:
    """One worker's share of a node. Ray restarts the worker in it for as long as the node lives."""

    id: str
    node: str
    labels: frozenset[str]
    """Each as `key=value`."""
    cores: int
    gpus: int
    memory_bytes: float


@dataclass(frozen=True)
class Joined:
    seat: Seat


@dataclass(frozen=True)
class Ready:
    """The seat's worker has its model, and no camera."""

    seat_id: str
    engine: Engine
    culprit: str | None = None
    """The camera on whose thread the one before crashed."""


@dataclass(frozen=True)
class Measured:
    seat_id: str
    statistics: Statistics


@dataclass(frozen=True)
class Lost:
    """It ended, hangs, is cut off or cannot start."""

    seat_id: str
    message: str
    culprit: str | None = None


@dataclass(frozen=True)
class Left:
    """Its node is no longer in the cluster."""

    seat_id: str


@dataclass(frozen=True)
class RayState:
    problem: str | None


@dataclass(frozen=True)
class Superseded:
    """A hub of a later term has workers there."""


News = Joined | Ready | Measured | Lost | Left | RayState | Superseded
