"""`plumewatch alerts`."""

import json
import logging
import time
from collections.abc import Iterator
from typing import Annotated

import typer
from websockets.exceptions import InvalidStatus, WebSocketException
from websockets.sync.client import connect

from plumewatch.cli.client import Client, Json, ServiceUrl, print_table
from plumewatch.cli.common import AsJson, DataDir
from plumewatch.errors import InputError
from plumewatch.hub.settings import DEFAULTS

log = logging.getLogger(__name__)

# `stats` comes every second, so silence means that the service is gone.
_SILENCE_S = 10.0
_RETRY_S = 2.0
_UNSEEN_ENDS = {
    "camera_changed": "resolved, but may still burn (camera changed)",
    "camera_deleted": "resolved, but may still burn (camera deleted)",
}


def alerts(
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Print open alerts and faults, then new ones.")
    ] = False,
    camera: Annotated[str | None, typer.Option(help="Only this one, by name or id.")] = None,
    limit: Annotated[int, typer.Option(help="How many to list.", min=1, max=1000)] = 20,
    url: ServiceUrl = None,
    data_dir: DataDir = DEFAULTS.data_dir,
    as_json: AsJson = False,
) -> None:
    """List a running service's newest alerts, or follow its events."""
    client = Client(url, data_dir)
    only = {"camera_id": client.camera_id(camera)} if camera else {}
    if follow:
        client.ask("GET", "session")
        for event in _events(client):
            wanted = not only or event["data"].get("camera_id") in (None, only["camera_id"])
            if wanted and (as_json or not event["type"].endswith(".updated")):
                print(json.dumps(event) if as_json else _event_line(event), flush=True)
    items = client.ask("GET", "alerts", params={"limit": limit, **only})["items"]
    if as_json:
        print("".join(f"{json.dumps(alert)}\n" for alert in items), end="")
    elif items:
        print_table(("Opened (UTC)", "Camera", "What", "State", "Verdict"), map(_row, items))
    else:
        log.info("There has been no alert")


def _events(client: Client) -> Iterator[Json]:
    """Yield the service's events for ever, and miss none across a lost connection."""
    url, since, lost = f"{client.url.replace('http', 'ws', 1)}/api/v1/events", "", False
    tls = client.tls if url.startswith("wss") else None
    while True:
        try:
            with connect(
                url + since,
                ssl=tls,
                additional_headers=client.headers,
                proxy=None if client.is_local else True,
            ) as socket:
                log.info("Following %s", client.url)
                lost = False
                while True:
                    event = json.loads(socket.recv(_SILENCE_S))
                    if event["type"] == "stats":
                        since = f"?since={event['data']['last_seq']}"
                    else:
                        since = f"?since={event['seq']}" if since and "seq" in event else since
                        yield event
        except (OSError, WebSocketException) as error:
            if isinstance(error, InvalidStatus) and error.response.status_code in (401, 403):
                raise InputError("the token is no longer accepted") from None
            if not lost:
                log.error("NOT CONNECTED, so no alarm is shown here. Trying again")
            lost = True
            time.sleep(_RETRY_S)


def _event_line(event: Json) -> str:
    """An event as one line of text."""
    data, kind = event["data"], event["type"]
    about = _what(data) if kind.startswith(("alert.", "drill.")) else data.get("message")
    about = f"{about}, {_state(data)}" if kind.endswith(".resolved") else about
    about = f"{about} (by {data['by']})" if data.get("by") else about
    where = f" at {data['camera_name']}" if "camera_name" in data else ""
    where = f" {data['path']}" if kind.startswith("scene.") else where
    about = about or "some events are no longer kept"
    return f"{_short_time(event['time'])} {kind}{where}: {about}"


def _what(alert: Json) -> str:
    """An alert's label and score, marked if it is a drill or muted."""
    marks = " (muted)" * alert["muted"]
    return f"{'DRILL, ' * alert.get('drill', False)}{alert['label']} {alert['score']:.2f}{marks}"


def _row(alert: Json) -> tuple[str, ...]:
    """The alert as the history has it: at its peak, and muted only if it never called anybody."""
    muted = alert["muted"] and not alert["announced"]
    what = _what(alert | {"score": alert["peak_score"], "muted": muted})
    opened = _short_time(alert["opened_at"])
    return opened, alert["camera_name"], what, _state(alert), alert["verdict"] or ""


def _state(alert: Json) -> str:
    return _UNSEEN_ENDS.get(alert["resolution"], str(alert["state"]))


def _short_time(stamp: str) -> str:
    return stamp[:19].replace("T", " ")
