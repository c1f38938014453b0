"""The Prometheus view of the hub."""

from collections.abc import Callable, Iterator
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from plumewatch.hub.alerts.lifecycle import Alerts
from plumewatch.hub.cameras.registry import Cameras
from plumewatch.hub.channels import Channels
from plumewatch.hub.monitoring.camera_metrics import camera_metrics
from plumewatch.hub.monitoring.stats import Stats
from plumewatch.hub.schemas.records import HeldBackReason
from plumewatch.vision.opinions import LABELS
from plumewatch.worker.messages import CallOutcome, Statistics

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


class _Collected(Collector):
    def __init__(self, metrics: list[Metric]) -> None:
        self._metrics = metrics

    def collect(self) -> list[Metric]:
        return self._metrics


class Metrics:
    """The metrics for Prometheus, in which no drill counts.

    Histograms and counters are fed as things happen, and the rest is read at each scrape.
    """

    def __init__(self, cameras: Cameras, alerts: Alerts, channels: Channels) -> None:
        self._cameras, self._standing, self._all_channels = cameras, alerts.standing, channels.all
        self._registry = registry = CollectorRegistry()
        self._batch_size = Histogram(
            "plumewatch_batch_size",
            "Frames in a batch",
            buckets=(1, 2, 3, 4, 6, 8, 16, 32, 64),
            registry=registry,
        )
        self._stage = Histogram(
            "plumewatch_stage_seconds",
            "Time in a stage: inference and verify for a batch, the others for a look",
            ["stage"],
            buckets=_SECONDS,
            registry=registry,
        )
        self._delay = Histogram(
            "plumewatch_frame_to_alert_seconds",
            "From the deciding frame's arrival to the stored alert",
            buckets=_SECONDS,
            registry=registry,
        )
        self._alerts = Counter("plumewatch_alerts", "Alerts opened", ["label"], registry=registry)
        self._held_back = Counter(
            "plumewatch_held_back", "Candidates held back", ["label", "reason"], registry=registry
        )
        self._verifier_calls = Counter(
            "plumewatch_verifier_calls", "Calls to the verifier", ["outcome"], registry=registry
        )
        self._verifier_crops = Counter(
            "plumewatch_verifier_crops", "Crops that the verifier was given", registry=registry
        )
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
        own = _Collected([*self._registry.collect(), *self._collect(stats, len(real))])
        cameras = camera_metrics(stats.cameras, real, self._cameras.faults_of)
        return generate_latest(own) + cameras.encode()

    def _collect(self, stats: Stats, unresolved: int) -> Iterator[Metric]:
        engine = GaugeMetricFamily("plumewatch_info", "What is in use", labels=["device", "model"])
        engine.add_metric([stats.device, stats.model], 1)
        yield engine
        for name, (text, read) in _GAUGES.items():
            yield GaugeMetricFamily(f"plumewatch_{name}", text, read(stats))
        faults = GaugeMetricFamily("plumewatch_service_fault", "1 while so", labels=["reason"])
        for reason in _SERVICE_FAULTS:
            faults.add_metric([reason], any(fault.reason == reason for fault in stats.faults))
        yield faults
        yield GaugeMetricFamily("plumewatch_alerts_unresolved", "Open or acknowledged", unresolved)
        yield from _nodes(stats)
        yield from self._channels()

    def _channels(self) -> Iterator[Metric]:
        labels = ["channel_id", "name", "kind"]
        pending = GaugeMetricFamily("plumewatch_channel_pending", "Events owed", labels=labels)
        failing = GaugeMetricFamily(
            "plumewatch_channel_failing", "1 since an event failed to reach it", labels=labels
        )
        for channel in self._all_channels():
            pending.add_metric([channel.id, channel.name, channel.kind], channel.pending)
            failing.add_metric([channel.id, channel.name, channel.kind], channel.failing)
        yield from (pending, failing)


def _nodes(stats: Stats) -> Iterator[Metric]:
    if not stats.nodes:
        return
    info = GaugeMetricFamily("plumewatch_node_info", "A node's state", labels=["node", "state"])
    for node in stats.nodes:
        info.add_metric([node.name, node.state], 1)
    yield info
    for name, text in _NODE_GAUGES.items():
        family = GaugeMetricFamily(f"plumewatch_node_{name}", text, labels=["node"])
        for node in stats.nodes:
            family.add_metric([node.name], getattr(node, name))
        yield family
