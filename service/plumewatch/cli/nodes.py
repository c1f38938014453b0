"""`plumewatch nodes`."""

import json
import logging
import time
from typing import Annotated
from urllib.parse import quote

import typer

from plumewatch.cli.client import Client, ServiceUrl, print_table
from plumewatch.cli.common import AsJson, DataDir
from plumewatch.errors import ConflictError
from plumewatch.hub.settings import DEFAULTS

log = logging.getLogger(__name__)

app = typer.Typer(no_args_is_help=True, help="List and drain the nodes of a service on Ray.")
Name = Annotated[str, typer.Argument(help="As `nodes list` shows it.")]


@app.command("list")
def list_nodes(
    url: ServiceUrl = None, data_dir: DataDir = DEFAULTS.data_dir, as_json: AsJson = False
) -> None:
    """Each node with its state and load."""
    nodes = Client(url, data_dir).ask("GET", "nodes")["items"]
    if as_json:
        print("".join(f"{json.dumps(node)}\n" for node in nodes), end="")
    elif nodes:
        rows = [
            (
                node["name"],
                ": ".join(filter(None, (node["state"], node["problem"]))),
                str(node["cameras"]),
                f"{node['cores_used']:.2f} of {node['cores']:g}",
                " ".join(node["labels"]),
            )
            for node in nodes
        ]
        print_table(("Name", "State", "Cameras", "Cores", "Labels"), rows)
    else:
        log.info("There is no node: the service runs without --ray, or has not reached it")


@app.command()
def drain(name: Name, url: ServiceUrl = None, data_dir: DataDir = DEFAULTS.data_dir) -> None:
    """Move its cameras elsewhere, and wait until it can be stopped. Exits with 1 if one stays."""
    client = Client(url, data_dir)
    node = client.ask("PATCH", f"nodes/{quote(name, safe='')}", json={"drain": True})
    while node["state"] == "draining":
        if node["problem"]:
            raise ConflictError(f"{name} stays draining, since {node['problem']}")
        time.sleep(1)
        nodes = client.ask("GET", "nodes")["items"]
        node = next((own for own in nodes if own["name"] == name), {"state": "gone"})
    print(f"{name} is {node['state']}")


@app.command()
def resume(name: Name, url: ServiceUrl = None, data_dir: DataDir = DEFAULTS.data_dir) -> None:
    """End its drain, so that it takes cameras again."""
    Client(url, data_dir).ask("PATCH", f"nodes/{quote(name, safe='')}", json={"drain": False})
