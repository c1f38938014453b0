"""Which worker should have which camera, by what each is measured to cost. No I/O and no clock."""

import heapq
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

# The rest of a worker's cores is for the cameras that see something, which cost nine times as much.
FILL = 0.7
# Until the site's own cameras have been measured: what a 1080p one costs.
FIRST_GUESS = 0.03
_LEAST_COST = 0.002
# A move connects to the camera twice, so a smaller difference between two workers is left alone.
_WORTH_MOVING = 0.05
# The weight of one second's measurement, once there have been enough.
_SLOWEST_LEARNING = 1 / 120
# Those of a new watch, which connects and catches up.
_UNSETTLED_SAMPLES = 3


@dataclass(eq=False)
class Bin:
    """A worker."""

    cores: float
    most_cameras: int
    labels: frozenset[str]
    is_open: bool = False
    """It is ready, and not being drained."""
    cameras: set["Item"] = field(default_factory=set)
    """With those that are on their way here."""
    load: float = 0.0

    @property
    def share(self) -> float:
        return self.load / self.cores

    def suits(self, label: str | None) -> bool:
        return label is None or label in self.labels

    def has_room(self, item: "Item") -> bool:
        """A camera that alone is more than a worker's fill still gets an empty one."""
        fits = not self.cameras or self.load + item.cost <= FILL * self.cores
        return fits and len(self.cameras) < self.most_cameras


@dataclass(eq=False, slots=True)
class Item:
    """A camera. While it moves, it counts in both of its workers."""

    id: str
    label: str | None
    cost: float = FIRST_GUESS
    """Cores, while it is quiet."""
    home: Bin | None = None
    target: Bin | None = None
    samples: int = 0

    def settle(self, home: Bin | None, target: Bin | None = None) -> None:
        before, after = {self.home, self.target}, {home, target}
        for old in filter(None, before - after):
            old.cameras.remove(self)
            old.load -= self.cost
        for new in filter(None, after - before):
            new.cameras.add(self)
            new.load += self.cost
        self.home, self.target = home, target

    def learn(self, cost: float) -> None:
        """A running mean, which starts from the guess as if that were ten samples."""
        self.samples += 1
        if self.samples > _UNSETTLED_SAMPLES:
            rate = max(1 / (self.samples + 10), _SLOWEST_LEARNING)
            change = max(self.cost + rate * (cost - self.cost), _LEAST_COST) - self.cost
            self.cost += change
            for own in filter(None, (self.home, self.target)):
                own.load += change


class Chooser:
    """Gives the emptiest suitable worker again and again, without looking at all each time."""

    def __init__(self, bins: Iterable[Bin]) -> None:
        self._bins = [own for own in bins if own.is_open]
        self._heaps: dict[str | None, list[tuple[float, int]]] = {}

    def choose(self, item: Item) -> Bin | None:
        if item.label not in self._heaps:
            suited = [(b.share, n) for n, b in enumerate(self._bins) if b.suits(item.label)]
            self._heaps[item.label] = sorted(suited)
        heap, passed, chosen = self._heaps[item.label], [], None
        while heap and not chosen:
            share, number = heapq.heappop(heap)
            own = self._bins[number]
            if share != own.share:
                heapq.heappush(heap, (own.share, number))
            elif len(own.cameras) < own.most_cameras and own.has_room(Item("", None, _LEAST_COST)):
                passed.append((share, number))
                chosen = own if own.has_room(item) and own is not item.home else None
        for entry in passed:
            heapq.heappush(heap, entry)
        return chosen


def place(waiting: Iterable[Item], bins: Iterable[Bin]) -> Iterator[Item]:
    """Give homes, and yield those that got one. Tied cameras have fewer choices, and go first."""
    chooser, too_dear = Chooser(bins), dict[str | None, float]()
    for item in sorted(waiting, key=lambda item: item.label is None):
        if item.cost < too_dear.get(item.label, math.inf):
            if home := chooser.choose(item):
                item.settle(home)
                yield item
            else:
                too_dear[item.label] = item.cost


def plan_moves(
    bins: Mapping[Bin, bool], waiting: Iterable[Item], may_move: Callable[[Item, bool], bool]
) -> Iterator[Item]:
    """Set targets, and yield those cameras. `bins` says of each worker whether it is drained.

    Beside draining and evening out, an untied camera makes way for a tied one that has no room.
    """
    wanted = Counter(item.label for item in waiting if item.label)
    anywhere = Chooser(bins)
    # Room for which a tied camera waits is given away only to finish a drain.
    unwanted = Chooser(own for own in bins if not wanted.keys() & own.labels)
    emptiest = min((own.share for own in bins if own.is_open), default=math.inf)
    for own in sorted(bins, key=lambda own: (not bins[own], -own.share)):
        is_drained, needed = bins[own], sum(wanted[label] for label in own.labels)
        if not (is_drained or (own.is_open and (needed or own.share - emptiest > _WORTH_MOVING))):
            continue
        leaving = [item for item in own.cameras if item.target and item.home is own]
        load, room = own.load - sum(item.cost for item in leaving), len(leaving)
        for item in sorted(own.cameras, key=lambda item: (item.label is not None, item.id)):
            if item.target or not may_move(item, is_drained):
                continue
            if not (target := (anywhere if is_drained else unwanted).choose(item)):
                continue
            makes_way = item.label is None and needed > room
            gain = load / own.cores - (target.load + item.cost) / target.cores
            evens_out = gain > _WORTH_MOVING / 2 and (load - item.cost) / own.cores >= target.share
            if is_drained or makes_way or evens_out:
                item.settle(own, target)
                load, room = load - item.cost, room + 1
                yield item
