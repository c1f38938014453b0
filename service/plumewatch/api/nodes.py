"""`/api/v1/nodes`."""

from fastapi import APIRouter

from plumewatch.api.parameters import TheHub, Who
from plumewatch.api.roles import ADMIN, VIEWER
from plumewatch.fleet.nodes import Node
from plumewatch.hub.nodes import NodeChange
from plumewatch.hub.schemas.common import Page

router = APIRouter(prefix="/api/v1/nodes", tags=["Nodes"])


@router.get("", dependencies=[VIEWER])
def list_nodes(hub: TheHub) -> Page[Node]:
    """List the Ray cluster's nodes that have cores for a worker. Without `--ray` there are none."""
    return Page(items=hub.nodes.all(), next=None)


@router.patch("/{name}", dependencies=[ADMIN])
def change_node(hub: TheHub, who: Who, name: str, change: NodeChange) -> Node:
    """Drain a node of its cameras, or let it take cameras again."""
    return hub.nodes.change(name, change, who.name)
