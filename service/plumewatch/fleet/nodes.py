"""A cluster's nodes as users see them. One machine shows none."""

from typing import Literal

from plumewatch.fleet.balancing import CameraLoad, Chooser, WorkerState
from plumewatch.fleet.placement import Placement
from plumewatch.records import Record

NodeState = Literal["starting", "ready", "fault", "draining", "drained"]


class Node(Record):
    name: str
    state: NodeState
    """A node that is `drained` has no camera, and can be stopped."""
    problem: str | None = None
    labels: tuple[str, ...] = ()
    workers: int = 0
    cores: float = 0
    cores_used: float = 0
    """What its cameras cost while they are quiet, as measured."""
    cameras: int = 0


def describe_nodes(placement: Placement) -> list[Node]:
    """Each node that is in the cluster or is drained, by name."""
    if not placement.is_cluster:
        return []
    with placement.lock:
        nodes: dict[str, list[WorkerState]] = {name: [] for name in placement.drains}
        for worker in placement.workers.values():
            nodes.setdefault(worker.slot.node or "", []).append(worker)
        return [_describe(name, nodes[name], placement) for name in sorted(nodes)]


def _describe(name: str, workers: list[WorkerState], placement: Placement) -> Node:
    cameras = [camera for w in workers for camera in w.cameras if camera.home is w]
    problem = next(filter(None, (worker.problem for worker in workers)), None)
    state: NodeState = "starting" if any(worker.is_starting for worker in workers) else "ready"
    if name not in placement.drains:
        state = "fault" if problem else state
    elif cameras:
        state, problem = "draining", _why_one_stays(cameras, placement)
    else:
        state = "drained"
    labels = {label for worker in workers for label in worker.slot.labels}
    return Node(
        name=name,
        state=state,
        problem=problem,
        labels=tuple(sorted(label for label in labels if not label.startswith("ray.io/"))),
        workers=sum(worker.is_ready for worker in workers),
        cores=sum(worker.slot.cores for worker in workers),
        cores_used=round(abs(sum(worker.load for worker in workers)), 2),
        cameras=len(cameras),
    )


def _why_one_stays(cameras: list[CameraLoad], placement: Placement) -> str | None:
    chooser = Chooser(placement.workers.values())
    for camera in cameras:
        if camera.move_failure:
            return f"a camera cannot leave: on another node, {camera.move_failure}"
        if not (camera.target or chooser.choose(camera)):
            return f"a camera cannot leave: {placement.why_no_room(camera, 'other node')}"
    return None
