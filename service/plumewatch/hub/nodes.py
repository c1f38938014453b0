"""A cluster's nodes, and which of them are drained."""

import math
from functools import partial

from pydantic import StrictBool
from sqlalchemy import select

from plumewatch.errors import NotFoundError
from plumewatch.fleet.nodes import Node, describe_nodes
from plumewatch.fleet.placement import Placement
from plumewatch.records import Record
from plumewatch.store.journal import Journal, Transaction
from plumewatch.store.tables import DrainRow, MarkRow

_COST = "camera_microcores"


class NodeChange(Record):
    drain: StrictBool
    """Move its cameras elsewhere and give it none, until this is set to false again."""


class Nodes:
    """Lists and drains nodes. A drain goes by name, so it outlasts a restart of node or hub."""

    def __init__(self, journal: Journal, placement: Placement) -> None:
        self._journal, self._placement = journal, placement
        with journal.read() as session:
            placement.set_drains(frozenset(session.scalars(select(DrainRow.id))))
            mark = session.get(MarkRow, _COST)
        placement.usual_cost = mark.value / 1e6 if mark else None

    def tick(self, tx: Transaction) -> None:
        """Store what a camera costs here, or a hub that takes over would leave some over."""
        cost, known = self._placement.measured_cost(), self._placement.usual_cost
        if cost and not (known and math.isclose(cost, known, rel_tol=0.05)):
            self._placement.usual_cost = cost
            tx.put(MarkRow(id=_COST, value=round(cost * 1e6)))

    def all(self) -> list[Node]:
        return describe_nodes(self._placement)

    def change(self, name: str, change: NodeChange, by: str) -> Node:
        with self._journal.write() as tx:
            if not any(node.name == name for node in self.all()):
                raise NotFoundError("there is no such node")
            (tx.put if change.drain else tx.remove)(DrainRow(id=name))
            tx.audit(by, "node.drained" if change.drain else "node.resumed", name)
            before = self._placement.drains
            drains = before | {name} if change.drain else before - {name}
            tx.on_commit.append(partial(self._placement.set_drains, drains))
        gone = Node(name=name, state="fault", problem="it is not in the cluster")
        return next((node for node in self.all() if node.name == name), gone)
