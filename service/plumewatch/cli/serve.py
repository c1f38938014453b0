"""`plumewatch serve`."""

import importlib.util
import logging
import os
import sys
from functools import partial
from typing import TYPE_CHECKING

from plumewatch.cli.common import EVERY_SETTING, with_settings
from plumewatch.cluster.settings import ClusterSettings, check_address
from plumewatch.errors import InputError, missing_extra
from plumewatch.hub.settings import Settings

if TYPE_CHECKING:
    from plumewatch.fleet.backend import MakeBackend

log = logging.getLogger(__name__)

_LOST_LEADERSHIP = "_PLUMEWATCH_LOST_LEADERSHIP"


@with_settings(*EVERY_SETTING)
def serve(settings: Settings) -> None:
    """Run the service. PLUMEWATCH_TOKEN sets the API token; without it, one is made."""
    settings = settings.model_copy(update={"lost_leadership": _LOST_LEADERSHIP in os.environ})
    cluster = _on_ray(settings.ray.strip(), settings) if settings.ray else None
    # The web stack takes a second to load, which `--help` should not pay.
    from plumewatch.api.server import open_service

    try:
        with open_service(settings, cluster) as service:
            # Never into a log, which others may read.
            if sys.stdout.isatty():
                link = service.hub.sign_in_link(service.owner)
                print(f"\nOpen the console: {link}\n", flush=True)
            service.serve()
    except InterruptedError:
        return
    if service.hub.leadership_lost.is_set():
        log.error("Another hub has taken over. This one starts again, as its standby")
        os.execve(sys.executable, sys.orig_argv, os.environ | {_LOST_LEADERSHIP: "1"})
    # All is stored. An orderly exit would wait for any request that is still stuck in a thread.
    logging.shutdown()
    os._exit(0)


def _on_ray(address: str, settings: Settings) -> "MakeBackend":
    from plumewatch.cluster.backend import RayBackend

    check_address(address)
    if not importlib.util.find_spec("ray"):
        raise InputError(missing_extra("--ray", "cluster"))
    cluster = ClusterSettings(address, settings.worker_cores, settings.worker_cameras)
    return partial(RayBackend, cluster)
