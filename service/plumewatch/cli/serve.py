"""`plumewatch serve`."""

import importlib.util
import logging
import os
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from plumewatch.assets import SHIPPED_VERIFIER
from plumewatch.cli.common import (
    DatabaseUrl,
    DataDir,
    DeviceChoice,
    Host,
    Model,
    PatrolS,
    Port,
    VerifierFile,
    Verify,
    finite,
    setting,
)
from plumewatch.cli.site_options import KeyFile
from plumewatch.cluster.settings import ClusterSettings, check_address
from plumewatch.errors import InputError, missing_extra
from plumewatch.hub.settings import AlertTimes, Retention, Settings
from plumewatch.judgement.rules import Rules
from plumewatch.worker.messages import Batching

if TYPE_CHECKING:
    from plumewatch.fleet.backend import MakeWorkers

log = logging.getLogger(__name__)

_LOST_LEADERSHIP = "_PLUMEWATCH_LOST_LEADERSHIP"


def _seconds(name: str, text: str, least: float = 1, most: float = 7 * 86_400) -> Any:
    return setting(name, text, min=least, max=most, callback=finite, rich_help_panel="Tuning")


def serve(
    host: Host = Settings.host,
    port: Port = Settings.port,
    data_dir: DataDir = Settings.data_dir,
    model: Model = Settings.model,
    verifier: VerifierFile = SHIPPED_VERIFIER,
    verify: Verify = True,
    device: DeviceChoice = Settings.device,
    media_dir: Annotated[
        Path | None, setting("media_dir", "Allow file:// cameras and scenes inside this folder.")
    ] = None,
    scene_model: Annotated[
        Path, setting("scene_model", "For Sentinel-2 scenes.", show_default="the shipped one")
    ] = Settings.scene_model,
    database_url: DatabaseUrl = None,
    key_file: KeyFile = None,
    ray: Annotated[
        str | None, setting("ray", "Run the workers on the Ray cluster with this head, host:port.")
    ] = None,
    worker_cores: Annotated[
        int, setting("worker_cores", "On Ray: the most cores of a CPU worker.", min=1, max=256)
    ] = ClusterSettings.worker_cores,
    worker_cameras: Annotated[
        int | None,
        setting("worker_cameras", "On Ray: its most cameras.", min=1, show_default="by its load"),
    ] = None,
    public_url: Annotated[
        str | None, setting("public_url", "Where people reach it, for links in messages.")
    ] = None,
    tls_cert: Annotated[Path | None, setting("tls_cert", "Speak HTTPS with this PEM file.")] = None,
    tls_key: Annotated[Path | None, setting("tls_key", "Its key, if that is a file apart.")] = None,
    metrics_token_file: Annotated[
        Path | None, setting("metrics_token_file", "A token that may read /metrics alone.")
    ] = None,
    heartbeat_url: Annotated[
        str | None, setting("heartbeat_url", "Call this again and again while cameras are watched.")
    ] = None,
    heartbeat_s: Annotated[
        float, _seconds("heartbeat_s", "At this interval.")
    ] = Settings.heartbeat_s,
    keep_days: Annotated[
        float,
        setting("keep_days", "Delete what ended longer ago.", min=1, max=36_500, callback=finite),
    ] = Retention.days,
    keep_gb: Annotated[
        float,
        setting("keep_gb", "Room for evidence; the oldest goes first.", min=0, callback=finite),
    ] = Retention.evidence_gb,
    resolve_after_s: Annotated[
        float, _seconds("resolve_after_s", "Resolve an alert after seeing nothing for this long.")
    ] = Rules.resolve_after_s,
    remind_after_s: Annotated[
        float, _seconds("remind_after_s", "Repeat an open alert at this interval.")
    ] = AlertTimes.remind_after_s,
    acknowledge_for_s: Annotated[
        float, _seconds("acknowledge_for_s", "Reopen an alert that outlasts its acknowledgement.")
    ] = AlertTimes.acknowledge_for_s,
    dismiss_for_s: Annotated[
        float, _seconds("dismiss_for_s", "Keep what was judged false or harmless quiet.", least=0)
    ] = AlertTimes.dismiss_for_s,
    patrol_s: PatrolS = Settings.patrol_s,
    workers: Annotated[
        int | None,
        setting("workers", "Processes for cameras.", min=1, max=64, show_default="1, or 1 a GPU"),
    ] = Settings.workers,
    nvdec: Annotated[bool, setting("nvdec", "On a GPU, decode there too.")] = Settings.nvdec,
    batch_deadline_s: Annotated[
        float, _seconds("batch_deadline_s", "Longest wait for a batch to fill.", least=0, most=1)
    ] = Batching.deadline_s,
    batch_size: Annotated[
        int,
        setting("batch_size", "Most frames in a batch.", min=1, max=64, rich_help_panel="Tuning"),
    ] = Batching.size,
) -> None:
    """Run the service. PLUMEWATCH_TOKEN sets the API token; without it, one is made."""
    # The web stack takes a second to load, which the other commands should not pay.
    from plumewatch.api.server import open_service

    settings = Settings(
        host=host,
        port=port,
        data_dir=data_dir,
        model=model,
        verifier=verifier if verify else None,
        scene_model=scene_model,
        device=device,
        media_dir=media_dir,
        database_url=database_url,
        key_file=key_file,
        retention=Retention(keep_days, keep_gb),
        public_url=public_url,
        metrics_token_file=metrics_token_file,
        heartbeat_url=heartbeat_url,
        heartbeat_s=heartbeat_s,
        tls_cert=tls_cert,
        tls_key=tls_key,
        lost_leadership=_LOST_LEADERSHIP in os.environ,
        rules=Rules(resolve_after_s=resolve_after_s),
        batching=Batching(batch_size, batch_deadline_s),
        patrol_s=patrol_s,
        workers=workers,
        nvdec=nvdec,
        times=AlertTimes(remind_after_s, acknowledge_for_s, dismiss_for_s),
    )
    if ray and workers:
        raise InputError("on Ray each node has its own workers: use --worker-cores, not --workers")
    cluster = _on_ray(ClusterSettings(ray.strip(), worker_cores, worker_cameras)) if ray else None
    try:
        with open_service(settings, cluster) as service:
            # Never into a log, which others may read.
            if sys.stdout.isatty():
                print(
                    f"\nOpen the console: {service.hub.sign_in_link(service.owner)}\n", flush=True
                )
            service.serve()
    except InterruptedError:
        return
    if service.hub.reports.leadership_lost.is_set():
        log.error("Another hub has taken over. This one starts again, as its standby")
        os.execve(sys.executable, sys.orig_argv, os.environ | {_LOST_LEADERSHIP: "1"})
    # All is stored. An orderly exit would wait for any request that is still stuck in a thread.
    logging.shutdown()
    os._exit(0)


def _on_ray(cluster: ClusterSettings) -> "MakeWorkers":
    from plumewatch.cluster.fleet import RayFleet

    check_address(cluster.address)
    if not importlib.util.find_spec("ray"):
        raise InputError(missing_extra("--ray", "cluster"))
    return partial(RayFleet, cluster)
