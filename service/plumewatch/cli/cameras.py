"""`plumewatch cameras`."""

import json
import logging
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from plumewatch.cli.client import Client, Json, ServiceUrl, print_table
from plumewatch.cli.common import AsJson, DataDir, Username, ask_password
from plumewatch.hub.settings import DEFAULTS
from plumewatch.judgement.policy import Preset, Sensitivity

log = logging.getLogger(__name__)

app = typer.Typer(no_args_is_help=True, help="List, add and remove a running service's cameras.")


@app.command("list")
def list_cameras(
    url: ServiceUrl = None, data_dir: DataDir = DEFAULTS.data_dir, as_json: AsJson = False
) -> None:
    """List each camera with its state, and its faults if it has any."""
    cameras = list(Client(url, data_dir).cameras())
    if as_json:
        print("".join(f"{json.dumps(camera)}\n" for camera in cameras), end="")
    elif cameras:
        rows = [(c["name"], _state(c), c["url"], c["id"]) for c in cameras]
        print_table(("Name", "State", "URL", "Id"), rows)
    else:
        log.info("There is no camera yet: `plumewatch cameras add` adds one")


@app.command()
def add(
    name: str,
    stream: Annotated[str, typer.Argument(help="Its URL, such as rtsp://192.0.2.10/stream1.")],
    username: Username = None,
    preset: Preset = Preset.SITE,
    sensitivity: Sensitivity = Sensitivity.NORMAL,
    node_label: Annotated[
        str | None, typer.Option(help="On Ray, only nodes with it reach it, as in site=north.")
    ] = None,
    test: Annotated[bool, typer.Option(help="Add it only if it gives a picture now.")] = True,
    url: ServiceUrl = None,
    data_dir: DataDir = DEFAULTS.data_dir,
) -> None:
    """Add a camera, and print its id."""
    client = Client(url, data_dir)
    login = {"url": stream, "username": username, "password": ask_password(username)}
    login["node_label"] = node_label
    if test:
        found = client.ask("POST", "cameras/probe", json=login)
        if (fault := found["fault"]) is None:
            log.info("It gives %(codec)s at %(width)s x %(height)s and %(fps)s fps", found)
            if found["advice"] and preset is Preset.SITE:
                log.warning("%s", found["advice"])
        # A lookout may give its next frame in a minute.
        elif not (preset is Preset.LOOKOUT and fault["reason"] == "stalled"):
            log.error("Not added: %s. --no-test adds it anyway", fault["message"])
            raise typer.Exit(1)
    fields = {"name": name, "preset": preset, "sensitivity": sensitivity}
    print(client.ask("POST", "cameras", json=login | fields)["id"])


@app.command()
def remove(
    camera: Annotated[str, typer.Argument(help="Its name or its id.")],
    url: ServiceUrl = None,
    data_dir: DataDir = DEFAULTS.data_dir,
) -> None:
    """Remove a camera. Its alerts are resolved, and stay in the history."""
    client = Client(url, data_dir)
    client.ask("DELETE", f"cameras/{client.camera_id(camera)}")


@app.command("import")
def import_cameras(
    file: Annotated[Path, typer.Argument(help="Excel or CSV: name, url, username, password.")],
    url: ServiceUrl = None,
    data_dir: DataDir = DEFAULTS.data_dir,
    as_json: AsJson = False,
) -> None:
    """Add the cameras of a spreadsheet. It exits with 1 if a row is refused; the rest are added."""
    imported = Client(url, data_dir).ask("POST", "cameras/import", content=file.read_bytes())
    if ignored := imported["ignored_columns"]:
        log.warning("These columns were ignored: %s", ", ".join(map(repr, ignored)))
    for row in imported["rows"]:
        outcome = ": ".join(filter(None, (row["result"], row["error"])))
        print(json.dumps(row) if as_json else f"line {row['line']}, {row['name']!r}: {outcome}")
    counts = Counter(row["result"] for row in imported["rows"])
    log.info("%(added)d added, %(present)d there already, %(refused)d refused", counts)
    raise typer.Exit(bool(counts["refused"]))


def _state(camera: Json) -> str:
    state = camera["state"] + (f" (muted by its {camera['muted']})" if camera["muted"] else "")
    state += f" on {camera['node']}" if camera["node"] else ""
    return ": ".join([state, *(fault["message"] for fault in camera["faults"])])
