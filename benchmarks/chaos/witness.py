"""Each look and each confirmation, noted in the worker itself before the hub knows of them."""

import json
import threading
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple, Self

from tests.support.hooks import running_first

_HOOK = """
import json, os, sys, threading, time

def note_looks():
    from plumewatch.judgement.judge import Judge

    observe, log = Judge.observe, open({log!r}, "ab", buffering=0)

    def noting(watch, *arguments, **options):
        findings = observe(watch, *arguments, **options)
        camera_id = threading.current_thread().name.removeprefix("judge-")
        changes = [(f"alert.{{f.change}}", f.alert_id) for f in findings]
        line = json.dumps([time.monotonic(), camera_id, changes, list(watch.alert_boxes)])
        log.write(line.encode() + b"\\n")
        return findings

    Judge.observe = noting

def fail_an_entry_when_asked():
    from plumewatch.hub.alerts.lifecycle import Alerts

    apply = Alerts.apply

    def failing(alerts, tx, camera, finding, *arguments, **options):
        is_new = finding.change == "opened" and not alerts.is_recent(finding.alert_id)
        if is_new and os.path.exists({request!r}):
            os.unlink({request!r})
            raise TimeoutError("a staged failure")
        return apply(alerts, tx, camera, finding, *arguments, **options)

    Alerts.apply = failing

if "--multiprocessing-fork" in sys.orig_argv:
    note_looks()
elif "serve" in sys.orig_argv:
    fail_an_entry_when_asked()
"""


class Alarm(NamedTuple):
    type: str
    alert_id: str
    confirmed_at: float


class Witness:
    """It hears from a service that has its `variables`."""

    def __init__(self, folder: Path) -> None:
        self._log, self.failure_request = folder / "looks", folder / "fail-an-entry"
        """Once this file is made, the hub's next opening of an alert removes it, and raises."""
        self._log.touch()
        hook = _HOOK.format(log=str(self._log), request=str(self.failure_request))
        self.variables = running_first(folder, hook)
        self.alarms: list[Alarm] = []
        self.looks: dict[str, list[float]] = defaultdict(list)
        self.standing: dict[str, set[str]] = defaultdict(set)
        """Each camera's alerts, as of its last look."""
        self.last_stood_at: dict[str, float] = {}
        self._stop = threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self._follow, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()

    def _follow(self) -> None:
        with self._log.open("rb") as log:
            rest = b""
            while not self._stop.wait(0.1):
                *lines, rest = (rest + log.read()).split(b"\n")
                for at, camera_id, changes, standing in map(json.loads, lines):
                    self.standing[camera_id] = set(standing)
                    self.last_stood_at |= dict.fromkeys(standing, at)
                    self.looks[camera_id].append(at)
                    self.alarms += [
                        Alarm(kind, alert_id, at)
                        for kind, alert_id in changes
                        if kind in ("alert.opened", "alert.escalated")
                    ]
