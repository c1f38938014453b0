"""`plumewatch demo`."""

import json
import shlex
import tempfile
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from plumewatch.assets import DEMO_FOOTAGE, SAMPLE_FIRE, SAMPLE_QUIET
from plumewatch.cli.common import with_settings
from plumewatch.hub.settings import Settings

if TYPE_CHECKING:
    from plumewatch.api.server import Service

_CAMERAS = {"Timber yard": SAMPLE_FIRE.name, "Gate road": SAMPLE_QUIET.name}


@with_settings("host", "port", "model", "device")
def demo(
    settings: Settings,
    # No variable stands in for this one: the samples must not land in a real site's database.
    data_dir: Annotated[
        Path | None, typer.Option(help="Keep the demo's data here.", show_default="thrown away")
    ] = None,
) -> None:
    """Run the service with two looping sample cameras, one of which catches fire."""
    from plumewatch.api.server import open_service
    from plumewatch.hub.schemas.cameras import NewCamera

    with tempfile.TemporaryDirectory(prefix="plumewatch-demo-") as scratch:
        folders = {"data_dir": data_dir or Path(scratch), "media_dir": DEMO_FOOTAGE}
        with open_service(settings.model_copy(update=folders)) as service:
            print(_welcome(service, kept=data_dir is not None), flush=True)
            threading.Thread(target=_print_alerts, args=(service,), daemon=True).start()
            cameras = service.hub.cameras
            present = {camera.url for camera in cameras.page(None, 1000).items}
            for name, file in _CAMERAS.items():
                if f"file://{file}" not in present:
                    cameras.add(NewCamera(name=name, url=f"file://{file}"), by="demo")
            service.serve()


def _welcome(service: "Service", kept: bool) -> str:
    ending = "" if kept else " The demo forgets its cameras; `plumewatch serve` keeps them."
    client = f"--data-dir {shlex.quote(str(service.hub.folder.path))}"
    return f"""
Watching two sample cameras. The timber yard is about to catch fire.

Open the console. This link signs you in once:

  {service.hub.sign_in_link(service.owner)}

For another link: plumewatch sign-in {client}
Ctrl-C stops.{ending}
"""


def _print_alerts(service: "Service") -> None:
    event_log, news = service.hub.event_log, threading.Event()
    cursor, messages = event_log.open(None)
    with event_log.waking(news.set):
        while True:
            for event in map(json.loads, messages):
                if event["type"] in ("alert.opened", "alert.escalated"):
                    print(_describe(service, event["type"], event["data"]), flush=True)
            news.clear()
            if not (messages := event_log.read(cursor)):
                news.wait()


def _describe(service: "Service", kind: str, alert: dict[str, Any]) -> str:
    word = "ALERT" if kind == "alert.opened" else "ALERT ESCALATED"
    news = f"{alert['label']} on {alert['camera_name']}, score {alert['score']:.2f}"
    return f"{'DRILL ' * alert['drill']}{word}: {news}\n  {service.hub.site.link(alert['id'])}"
