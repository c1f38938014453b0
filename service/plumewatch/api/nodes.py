"""`/api/v1/nodes`."""

from fastapi import APIRouter

from plumewatch.api.parameters import TheHub, Who
from plumewatch.fleet.backend import Node
from plumewatch.hub.nodes import NodeChange
from plumewatch.hub.schemas.records import Page

router = APIRouter(prefix="/api/v1/nodes", tags=["Nodes"])


@router.get("")
def list_nodes(hub: TheHub) -> Page[Node]:
    """Those of a Ray cluster that have cores for a worker. Without `--ray` there are none."""
    return Page(items=hub.nodes.all(), next=None)


@router.patch("/{name}")
def change_node(hub: TheHub, who: Who, name: str, change: NodeChange) -> Node:
    return hub.nodes.change(name, change, who.name)
