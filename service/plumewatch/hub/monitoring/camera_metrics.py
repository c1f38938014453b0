"""Each camera's series, as Prometheus's text.

For 10,000 cameras, prometheus-client's objects take seconds, in which alarms come late.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

from plumewatch.hub.monitoring.stats import CameraStats
from plumewatch.hub.schemas.alerts import Alert
from plumewatch.hub.schemas.common import StandingFault

_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n"})
_PLAIN: dict[str, tuple[str, Callable[[CameraStats], float]]] = {
    "online": ("1 while its frames are being analysed", lambda c: c.state == "online"),
    "muted": ("1 while snoozed or outside its schedule", lambda c: c.muted is not None),
    "watching": ("1 in watch, 0 in patrol", lambda c: c.mode == "watch"),
    "stream_fps": ("Frames received a second, over 10 s", lambda c: c.stream_fps),
    "analysed_fps": ("Frames analysed a second, over 10 s", lambda c: c.analysed_fps),
    "frames_received_total": ("Frames received", lambda c: c.frames_received),
    "frames_analysed_total": ("Frames analysed", lambda c: c.frames_analysed),
    "reconnects_total": ("Connections that failed or were lost", lambda c: c.reconnects),
}

_Series = Iterable[tuple[str, str, float]]
"""A camera's id, its further labels, and the value."""


def camera_metrics(
    cameras: Sequence[CameraStats],
    alerts: Iterable[Alert],
    faults_of: Callable[[str], list[StandingFault]],
) -> str:
    def families() -> Iterator[tuple[str, str, _Series]]:
        named = ((c.id, _labels(name=c.name, state=c.state), 1) for c in cameras)
        yield "info", "A camera's name and state", named
        for name, (text, read) in _PLAIN.items():
            yield name, text, ((c.id, "", read(c)) for c in cameras)
        stale, damaged = _labels(reason="stale"), _labels(reason="damaged")
        pairs = (
            ((c.id, stale, c.frames_stale), (c.id, damaged, c.frames_damaged)) for c in cameras
        )
        yield "frames_dropped_total", "Stale or damaged", (series for p in pairs for series in p)
        homes = ((c.id, _labels(node=c.node), 1) for c in cameras if c.node)
        yield "node", "1 for the node that watches it", homes
        kinds = Counter(
            (a.camera_id, _labels(label=a.label, muted=str(a.muted).lower(), state=a.state))
            for a in alerts
        )
        yield "alerts", "Unresolved", ((*kind, count) for kind, count in kinds.items())
        faulty = (c.id for c in cameras if c.state == "fault")
        faults = ((key, _labels(reason=f.reason), 1) for key in faulty for f in faults_of(key))
        yield "fault", "1 for each that stands", faults

    return "".join(_family(*family) for family in families())


def _family(suffix: str, text: str, series: _Series) -> str:
    name, kind = f"plumewatch_camera_{suffix}", "counter" if suffix.endswith("_total") else "gauge"
    lines = (f'{name}{{camera_id="{key}"{more}}} {float(value)}\n' for key, more, value in series)
    return f"# HELP {name} {text}\n# TYPE {name} {kind}\n{''.join(lines)}"


def _labels(**labels: str) -> str:
    return "".join(f',{name}="{value.translate(_ESCAPES)}"' for name, value in labels.items())
