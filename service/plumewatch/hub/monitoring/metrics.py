"""The Prometheus view of the hub."""

from collections.abc import Callable
from functools import partial
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest

from plumewatch.hub.alerts.lifecycle import Alerts
from plumewatch.hub.cameras.registry import Cameras
from plumewatch.hub.channels import Channels
from plumewatch.hub.monitoring.camera_metrics import camera_metrics
from plumewatch.hub.monitoring.stats import Stats
from plumewatch.hub.schemas.look_alikes import HeldBackReason
from plumewatch.vision.opinions import LABELS
from plumewatch.worker.messages import CallOutcome, Statistics

_BATCH_SIZES = (1, 2, 3, 4, 6, 8, 16, 32, 64)
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.2, 0.3, 0.5, 1, 2.5, 5, 10)

_GAUGES: dict[str, tuple[str, Callable[[Stats], float]]] = {
    "ready": ("1 while /readyz passes", lambda s: not s.problems),
    "cores": ("Cores that the service may use", lambda s: s.cores),
    "cores_used": ("CPU seconds a second, over 10 s", lambda s: s.cores_used),
    "disk_free_bytes": ("On the data folder's disk", lambda s: s.disk_free_bytes),
    "disk_total_bytes": ("The size of that disk", lambda s: s.disk_total_bytes),
    "channels": ("Channels that are set up", lambda s: s.channels),
    "drills": ("Drills that are running", lambda s: len(s.drills)),
    "look_alikes_offered": ("Waiting for an admin", lambda s: s.look_alikes_offered),
    "look_alikes_learnt": ("That cameras keep quiet", lambda s: s.look_alikes_learnt),
}
_NODE_GAUGES = {
    "cameras": "Cameras that it watches",
    "cores": "Cores of its workers",
    "cores_used": "What its cameras cost while they are quiet",
}
_SERVICE_FAULTS = (
    "worker",
    "ray",
    "store",
    "disk",
    "overload",
    "verifier",
    "channel",
    "damage",
    "internal",
    "downtime",
)


class Metrics:
    """The metrics for Prometheus, in which no drill counts.

    Histograms and counters are fed as things happen, and the rest is read at each scrape.
    """

    def __init__(self, cameras: Cameras, alerts: Alerts, channels: Channels) -> None:
        self._cameras, self._standing, self._all_channels = cameras, alerts.standing, channels.all
        self._registry = CollectorRegistry()
        counter = partial(Counter, namespace="plumewatch", registry=self._registry)
        histogram = partial(Histogram, namespace="plumewatch", registry=self._registry)
        timer = partial(histogram, buckets=_SECONDS)
        self._batch_size = histogram("batch_size", "Frames in a batch", buckets=_BATCH_SIZES)
        self._stage = timer(
            "stage_seconds",
            "Time in a stage: inference and verify for a batch, the others for a look",
            ["stage"],
        )
        self._delay = timer(
            "frame_to_alert_seconds", "From the deciding frame's arrival to the stored alert"
        )
        self._alerts = counter("alerts", "Alerts opened", ["label"])
        self._held_back = counter("held_back", "Candidates held back", ["label", "reason"])
        self._verifier_calls = counter("verifier_calls", "Calls to the verifier", ["outcome"])
        self._verifier_crops = counter("verifier_crops", "Crops that the verifier was given")
        for label in LABELS:
            self._alerts.labels(label)
            for reason in get_args(HeldBackReason):
                self._held_back.labels(label, reason)
        for outcome in get_args(CallOutcome):
            self._verifier_calls.labels(outcome)

    def add(self, statistics: Statistics) -> None:
        for size in statistics.batch_sizes:
            self._batch_size.observe(size)
        for stage, times_s in statistics.stage_times_s.items():
            observe = self._stage.labels(stage).observe
            for time_s in times_s:
                observe(time_s)
        for outcome, count in statistics.verifier_calls.items():
            self._verifier_calls.labels(outcome).inc(count)
        self._verifier_crops.inc(statistics.verifier_crops)

    def add_held_back(self, label: str, reason: str) -> None:
        self._held_back.labels(label, reason).inc()

    def add_alert(self, label: str, delay_s: float) -> None:
        self._alerts.labels(label).inc()
        self._delay.observe(delay_s)

    def render(self, stats: Stats) -> bytes:
        real = [alert for alert in self._standing() if not alert.drill]
        gauges = self._read_gauges(stats, len(real))
        cameras = camera_metrics(stats.cameras, real, self._cameras.faults_of)
        return generate_latest(self._registry) + generate_latest(gauges) + cameras.encode()

    def _read_gauges(self, stats: Stats, unresolved: int) -> CollectorRegistry:
        """The gauges of one scrape. They are made anew, so a deleted channel leaves no series."""
        registry = CollectorRegistry()
        gauge = partial(Gauge, namespace="plumewatch", registry=registry)
        info = gauge("info", "What is in use", ["device", "model"])
        info.labels(stats.device, stats.model).set(1)
        for name, (text, read) in _GAUGES.items():
            gauge(name, text).set(read(stats))
        faults = gauge("service_fault", "1 while so", ["reason"])
        for reason in _SERVICE_FAULTS:
            faults.labels(reason).set(any(fault.reason == reason for fault in stats.faults))
        gauge("alerts_unresolved", "Open or acknowledged").set(unresolved)

        if stats.nodes:
            states = gauge("node_info", "A node's state", ["node", "state"])
            for node in stats.nodes:
                states.labels(node.name, node.state).set(1)
            for name, text in _NODE_GAUGES.items():
                by_node = gauge(f"node_{name}", text, ["node"])
                for node in stats.nodes:
                    by_node.labels(node.name).set(getattr(node, name))

        labels = ["channel_id", "name", "kind"]
        pending = gauge("channel_pending", "Events owed", labels)
        failing = gauge("channel_failing", "1 since an event failed to reach it", labels)
        for channel in self._all_channels():
            pending.labels(channel.id, channel.name, channel.kind).set(channel.pending)
            failing.labels(channel.id, channel.name, channel.kind).set(channel.failing)
        return registry
