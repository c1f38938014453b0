"""A hub's workers in a Ray cluster, and which camera is on which."""

import itertools
import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Container, Mapping
from concurrent.futures import Future
from statistics import fmean
from typing import Any, cast

from plumewatch.cameras.faults import Fault, Reason
from plumewatch.cluster.connection import RayConnection
from plumewatch.cluster.messages import (
    Joined,
    Left,
    Lost,
    Measured,
    News,
    Order,
    RayState,
    Ready,
    Superseded,
)
from plumewatch.cluster.posts import Post, describe_nodes
from plumewatch.cluster.settings import ClusterSettings
from plumewatch.fleet import placement
from plumewatch.fleet.backend import LeaderTerm, Listener, Node, Workers
from plumewatch.fleet.link import refused
from plumewatch.fleet.placement import FIRST_GUESS, Chooser, Item
from plumewatch.vision.devices import Device
from plumewatch.worker.messages import Assignment, Engine, Report, Statistics, WorkerConfig

log = logging.getLogger(__name__)

_FIRST_WORKER_S = 12.0
# Workers that start together are waited for, or the first would get every camera.
_GATHERING_S = 6.0
# A restarted worker is back sooner, and its cameras need no fault of their own.
_LEFT_OVER_AFTER_S = 8.0
# An alarm waits while the hub writes these down.
_PLACED_AT_ONCE, _MOVED_AT_ONCE, _FAULTS_AT_ONCE = 200, 100, 100
_MOVES_A_WORKER = 10
_MEASURED_AFTER = 60
_REST_AFTER_FAILURE_S = 300.0
_NO_NODE = "no node of the cluster has a worker ready"

Connect = Callable[[Order, Callable[[Any], None], Callable[[str], None]], RayConnection]


class RayFleet(Workers):
    most_cameras = 20_000

    def __init__(
        self,
        settings: ClusterSettings,
        config: WorkerConfig,
        listener: Listener,
        term: LeaderTerm,
        connect: Connect = RayConnection,
    ) -> None:
        self._settings, self._listener = settings, listener
        self._ray = connect(Order(settings, config, term), self._hear, self._lose_ray)
        self._lock, self._numbers = threading.RLock(), itertools.count()
        self._posts: dict[str, Post] = {}
        self._items: dict[str, Item] = {}
        self._waiting: dict[Item, float | None] = {}
        """Those with no home, and since when; None once that has been told."""
        self._drills: dict[str, Post] = {}
        self._drains: Collection[str] = ()
        self._watching: set[str] = set()
        self._resting: dict[str, tuple[float, str]] = {}
        """Until when a camera is not moved, and why its last move failed."""
        self._ray_problem: str | None = "Ray has not answered yet"
        self._has_started, self._last_lost = False, ""
        self._engine = Engine(Device.AUTO, "no worker is ready", config.model.name)

    @property
    def engine(self) -> Engine:
        return self._engine

    @property
    def cores(self) -> int:
        return max(sum(post.seat.cores for post in self._ready()), 1)

    def __len__(self) -> int:
        return len(self._ready())

    def start(self, interrupted: threading.Event) -> None:
        """A cluster that is not there yet is a fault, and no error: it may still be booting."""
        self._ray.start()
        deadline = time.monotonic() + _FIRST_WORKER_S
        while not (len(self) or interrupted.is_set() or time.monotonic() > deadline):
            if self._ray.refusal:
                raise self._ray.refusal
            time.sleep(0.05)
        self._has_started = True
        self._listener.on_worker_ready(lambda _: True)

    def stop(self) -> None:
        self._ray.stop()

    def problem(self) -> str | None:
        """One node that fails makes no hub unready. Cameras that it leaves over are faults."""
        return self._ray_problem or (None if len(self) else _NO_NODE)

    def worker_problem(self) -> str | None:
        posts = self._posts.copy().values()
        failed = next((p for p in posts if p.problem and p.seat.node not in self._drains), None)
        return _about(failed) if failed else self._ray_problem

    def cluster_problem(self) -> str | None:
        return self.problem() if self._has_started else None

    def is_ready(self, camera_id: str) -> bool:
        return self._home(camera_id) is not None

    def node_of(self, camera_id: str) -> str | None:
        home = self._home(camera_id)
        return home.seat.node if home else None

    def nodes(self) -> list[Node]:
        with self._lock:
            drained = [post for post in self._posts.values() if post.seat.node in self._drains]
            chooser = Chooser(self._posts.values())
            stuck = {
                post.seat.node: f"a camera cannot leave: {cause}"
                for post in drained
                for item in post.cameras
                if not item.target and (cause := self._why_it_stays(item, chooser))
            }
            return describe_nodes(self._posts.values(), self._drains, stuck)

    def measured_cost(self) -> float | None:
        with self._lock:
            costs = [item.cost for item in self._items.values() if item.samples > _MEASURED_AFTER]
        return fmean(costs) if costs else None

    def set_drains(self, names: Collection[str]) -> None:
        with self._lock:
            self._drains, self._resting = names, {}
            for post in self._ready():
                post.is_open = post.seat.node not in names
                for item in [i for i in post.cameras if i.target is post and not post.is_open]:
                    self.end_move(item.id, moved=False)

    def set_camera(self, assignment: Assignment, beside: str | None = None) -> None:
        key, label = assignment.camera_id, assignment.node_label
        with self._lock:
            if beside:
                if home := self._home(beside):
                    self._drills[key] = home
            else:
                item = self._items.setdefault(key, Item(key, label, self.usual_cost or FIRST_GUESS))
                if item.home and not item.home.suits(label):
                    self.tell(key, "remove_camera")
                    item.settle(None)
                item.label = label
                if not (item.home or self._waiting or self._is_gathering()):
                    item.settle(Chooser(self._posts.values()).choose(item))
                if not item.home:
                    self._waiting[item] = self._waiting.get(item) or time.monotonic()
            if home := self._home(key):
                self._ray.call(home.seat.id, "set_camera", assignment)

    def remove_camera(self, camera_id: str) -> None:
        with self._lock:
            self.tell(camera_id, "remove_camera")
            self._drills.pop(camera_id, None)
            self._resting.pop(camera_id, None)
            self._watching.discard(camera_id)
            if item := self._items.pop(camera_id, None):
                item.settle(None)
                self._waiting.pop(item, None)

    def tell(self, camera_id: str, method: str, *arguments: Any) -> Future[Any]:
        """A worker that is about to take the camera over hears it too."""
        with self._lock:
            item, home = self._items.get(camera_id), self._home(camera_id)
            if item and item.target and method != "snapshot":
                self._ray.call(cast(Post, item.target).seat.id, method, camera_id, *arguments)
            if home is None:
                return refused("no worker has this camera now")
            return self._ray.call(home.seat.id, method, camera_id, *arguments)

    def ask_any(self, method: str, *arguments: Any, node_label: str | None = None) -> Future[Any]:
        suited = [post for post in self._ready() if post.suits(node_label)]
        if not suited:
            return refused(
                f"no node with {node_label} is ready" if node_label else "no node is ready"
            )
        return self._ray.call(min(suited, key=lambda post: post.share).seat.id, method, *arguments)

    def strand(self) -> Collection[str]:
        with self._lock:
            if not self._waiting or self._is_gathering():
                return ()
            found = placement.place(self._waiting, self._posts.values())
            placed = list(itertools.islice(found, _PLACED_AT_ONCE))
            for item in placed:
                del self._waiting[item]
            return [item.id for item in placed]

    def left_over(self) -> Mapping[str, Fault]:
        """With no worker at all, the service's one fault says it for every camera."""
        with self._lock:
            before, ready = time.monotonic() - _LEFT_OVER_AFTER_S, self._ready()
            if not ready:
                return {}
            chooser = Chooser(ready)
            due = (i for i, since in self._waiting.items() if since and since < before)
            items = [i for i in itertools.islice(due, _FAULTS_AT_ONCE) if not chooser.choose(i)]
            self._waiting |= dict.fromkeys(items)
            return {item.id: Fault(Reason.NO_WORKER, self._why_no_room(item)) for item in items}

    def plan_moves(self, seen: Container[str]) -> Collection[str]:
        with self._lock:
            now, posts = time.monotonic(), self._ready()
            self._resting = {k: rest for k, rest in self._resting.items() if rest[0] > now}
            leaving = Counter[object]()

            def may_move(item: Item, must: bool) -> bool:
                assert item.home is not None
                if item.home not in leaving:
                    leaving[item.home] = sum(bool(other.target) for other in item.home.cameras)
                busy = not must and (item.id in self._watching or item.id not in seen)
                return not (
                    busy or item.id in self._resting or leaving[item.home] >= _MOVES_A_WORKER
                )

            bins: dict[placement.Bin, bool] = {p: p.seat.node in self._drains for p in posts}
            planned = []
            for item in itertools.islice(
                placement.plan_moves(bins, self._waiting, may_move), _MOVED_AT_ONCE
            ):
                leaving[item.home] += 1
                planned.append(item.id)
            return planned

    def begin_move(self, assignment: Assignment) -> None:
        with self._lock:
            if target := self._items[assignment.camera_id].target:
                self._ray.call(cast(Post, target).seat.id, "set_camera", assignment)

    def is_moving(self, camera_id: str) -> bool:
        item = self._items.get(camera_id)
        return bool(item and item.target)

    def end_move(self, camera_id: str, *, moved: bool, failure: str | None = None) -> bool:
        with self._lock:
            item = self._items.get(camera_id)
            if not (item and item.target):
                return False
            keeps, leaves = (item.target, item.home) if moved else (item.home, item.target)
            if leaves:
                self._ray.call(cast(Post, leaves).seat.id, "remove_camera", camera_id)
            item.settle(keeps)
            if failure:
                self._resting[camera_id] = time.monotonic() + _REST_AFTER_FAILURE_S, failure
            return moved

    def _home(self, camera_id: str) -> Post | None:
        item = self._items.get(camera_id)
        return cast(Post | None, item.home) if item else self._drills.get(camera_id)

    def _ready(self) -> list[Post]:
        return [post for post in self._posts.copy().values() if post.engine]

    def _is_gathering(self) -> bool:
        since = time.monotonic() - _GATHERING_S
        if any(waited is None or waited < since for waited in self._waiting.values()):
            return False
        return any(post.is_starting and post.joined_at > since for post in self._posts.values())

    def _why_no_room(self, item: Item) -> str:
        tied = f" with the label {item.label}" if item.label else ""
        if any(post.is_open and post.suits(item.label) for post in self._posts.values()):
            return f"every node{tied} is full"
        return f"no node{tied} is ready"

    def _why_it_stays(self, item: Item, chooser: Chooser) -> str | None:
        if rest := self._resting.get(item.id):
            return f"on another node, {rest[1]}"
        return (
            None
            if chooser.choose(item)
            else self._why_no_room(item).replace(" node", " other node")
        )

    def _hear(self, message: News | Report) -> None:
        if not isinstance(message, News):
            self._listener.on_report(message)
            return
        with self._lock:
            match message:
                case Measured(seat_id, statistics):
                    self._measure(self._posts[seat_id], statistics)
                case Joined(seat):
                    most, number = self._settings.worker_cameras, next(self._numbers)
                    self._posts[seat.id] = Post.of(seat, most, number, time.monotonic())
                case Ready(seat_id, engine, culprit):
                    self._welcome(self._posts[seat_id], engine, culprit)
                case Lost(seat_id, problem, culprit):
                    self._lose(self._posts[seat_id], problem, culprit)
                case Left(seat_id):
                    self._forget(self._posts[seat_id], "it has left the cluster")
                case RayState(problem):
                    self._ray_problem = problem
                case Superseded():
                    self._listener.step_down()

    def _measure(self, post: Post, statistics: Statistics) -> None:
        for key, cost in post.costs(statistics, time.monotonic()).items():
            item, mode = self._items.get(key), statistics.modes.get(key)
            if not (item and item.home is post):
                # On its way here, it is still counted where it comes from.
                statistics.cameras.pop(key, None)
                statistics.modes.pop(key, None)
            elif mode and mode.watching:
                self._watching.add(key)
            elif mode and mode.decoder:
                self._watching.discard(key)
                item.learn(cost)
        self._listener.on_statistics(post.number, statistics)

    def _welcome(self, post: Post, engine: Engine, culprit: str | None) -> None:
        log.info("Node %s runs %s on %s", post.seat.node, engine.model, engine.device)
        post.engine, post.problem, post.measured_at, self._engine = engine, None, None, engine
        post.is_open = post.seat.node not in self._drains
        if culprit:
            self._listener.on_culprit(culprit)
        self._listener.on_worker_ready(lambda _: False)

    def _lose(self, post: Post, problem: str, culprit: str | None = None) -> None:
        # While one node's fault stands, that of another is news all the same.
        is_news = not (post.problem or self._ray_problem or post.seat.node == self._last_lost)
        self._last_lost = post.seat.node if is_news else self._last_lost
        post.engine, post.is_open, post.problem = None, False, problem
        had_cameras = bool(post.cameras)
        for item in list(post.cameras):
            if item.home is post:
                self.tell(item.id, "remove_camera")
                self._waiting[item] = time.monotonic()
            item.settle(None if item.home is post else item.home)
        self._drills = {key: home for key, home in self._drills.items() if home is not post}
        self._listener.on_worker_gone(post.number)
        if had_cameras or post.seat.node not in self._drains:
            self._listener.on_worker_lost(_about(post), culprit, anew=is_news)
        # The others are its replacement.
        self._listener.on_worker_ready(lambda _: False)

    def _forget(self, post: Post, problem: str) -> None:
        if post.engine:
            self._lose(post, problem)
        del self._posts[post.seat.id]

    def _lose_ray(self, problem: str) -> None:
        with self._lock:
            self._ray_problem = problem
            for post in list(self._posts.values()):
                self._forget(post, "it cannot be reached without Ray")


def _about(post: Post) -> str:
    return f"node {post.seat.node}: {post.problem}"
