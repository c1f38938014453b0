"""A cluster's nodes, and which of them are drained."""

import math
from functools import partial

from pydantic import StrictBool
from sqlalchemy import select

from plumewatch.errors import NotFoundError
from plumewatch.fleet.backend import Node, Workers
from plumewatch.records import Record
from plumewatch.store.journal import Journal, Transaction
from plumewatch.store.tables import DrainRow, MarkRow

_COST = "camera_microcores"


class NodeChange(Record):
    drain: StrictBool
    """Move its cameras elsewhere and give it none, until this is set to false again."""


class Nodes:
    """A drain goes by the node's name, so it outlasts a restart of the node and of the hub."""

    def __init__(self, journal: Journal, workers: Workers) -> None:
        self._journal, self._workers = journal, workers
        with journal.read() as session:
            self._set_drains(frozenset(session.scalars(select(DrainRow.id))))
            mark = session.get(MarkRow, _COST)
        workers.usual_cost = mark.value / 1e6 if mark else None

    def tick(self, tx: Transaction) -> None:
        """A hub that takes over must know what a camera costs here, or it would leave some over."""
        cost, known = self._workers.measured_cost(), self._workers.usual_cost
        if cost and not (known and math.isclose(cost, known, rel_tol=0.05)):
            self._workers.usual_cost = cost
            tx.put(MarkRow(id=_COST, value=round(cost * 1e6)))

    def all(self) -> list[Node]:
        return self._workers.nodes()

    def change(self, name: str, change: NodeChange, by: str) -> Node:
        with self._journal.write() as tx:
            if not any(node.name == name for node in self.all()):
                raise NotFoundError("there is no such node")
            (tx.put if change.drain else tx.remove)(DrainRow(id=name))
            tx.audit(by, "node.drained" if change.drain else "node.resumed", name)
            drains = self._drains | {name} if change.drain else self._drains - {name}
            tx.on_commit.append(partial(self._set_drains, drains))
        gone = Node(name=name, state="fault", problem="it is not in the cluster")
        return next((node for node in self.all() if node.name == name), gone)

    def _set_drains(self, names: frozenset[str]) -> None:
        self._drains = names
        self._workers.set_drains(names)
