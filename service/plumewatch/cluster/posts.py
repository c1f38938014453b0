"""What the hub knows of each seat in the cluster, and what its cameras cost there."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import groupby

from plumewatch.cluster.messages import Seat
from plumewatch.fleet.backend import Node
from plumewatch.fleet.placement import Bin
from plumewatch.worker.messages import Engine, Statistics

# A 1080p camera takes 25 MB, and several times that while it burns.
_CAMERA_BYTES, _WORKER_BYTES = 40e6, 400e6
# The CPU time that receiving a frame takes.
_PACKET_S = 0.0003


@dataclass(eq=False)
class Post(Bin):
    seat: Seat = field(kw_only=True)
    number: int = 0
    joined_at: float = 0.0
    engine: Engine | None = None
    """While its worker is ready."""
    problem: str | None = None
    measured_at: float | None = None

    @classmethod
    def of(cls, seat: Seat, most_cameras: int | None, number: int, now: float) -> "Post":
        by_memory = max((seat.memory_bytes - _WORKER_BYTES) / _CAMERA_BYTES, 1)
        most = int(min(by_memory, most_cameras or 1e6))
        return cls(seat.cores, most, seat.labels, seat=seat, number=number, joined_at=now)

    @property
    def is_starting(self) -> bool:
        return not (self.engine or self.problem)

    def costs(self, statistics: Statistics, now: float) -> dict[str, float]:
        """The worker's cores in use, shared among its cameras by their decoding and their looks."""
        before, self.measured_at = self.measured_at, now
        if before is None or now <= before:
            return {}
        inference_s = sum(statistics.stage_times_s.get("inference", ()))
        # A GPU that is busy all the time counts as all of the worker's cores.
        used_s = max(statistics.cpu_s, inference_s * self.cores * bool(self.seat.gpus))
        look_s = inference_s / max(sum(statistics.batch_sizes), 1)
        weights = dict.fromkeys(statistics.modes, 0.0) | {
            key: counts.decoding_us / 1e6 + counts.analysed * look_s + counts.received * _PACKET_S
            for key, counts in statistics.cameras.items()
        }
        # Replies that were held up come in a bunch, each for a whole interval.
        scale = used_s / max(now - before, 1.0) / (sum(weights.values()) or 1)
        return {key: weight * scale for key, weight in weights.items()}


def describe_nodes(
    posts: Iterable[Post], drains: Collection[str], stuck: Mapping[str, str]
) -> list[Node]:
    """`stuck` says by a node's name why a camera has not left it."""
    nodes = {name: Node(name=name, state="drained") for name in drains}
    ordered = sorted(posts, key=lambda post: post.seat.node)
    for name, group in groupby(ordered, lambda post: post.seat.node):
        own = list(group)
        cameras = sum(item.home is post for post in own for item in post.cameras)
        problem = next(filter(None, (post.problem for post in own)), None)
        working = "fault" if problem else "starting" if any(p.is_starting for p in own) else "ready"
        drained = "draining" if cameras else "drained"
        nodes[name] = Node.model_validate(
            {
                "name": name,
                "state": drained if name in drains else working,
                "problem": stuck.get(name) if name in drains and cameras else problem,
                "labels": sorted(x for x in own[0].labels if not x.startswith("ray.io/")),
                "workers": sum(bool(post.engine) for post in own),
                "cores": sum(post.cores for post in own),
                "cores_used": round(abs(sum(post.load for post in own)), 2),
                "cameras": cameras,
            }
        )
    return [nodes[name] for name in sorted(nodes)]
