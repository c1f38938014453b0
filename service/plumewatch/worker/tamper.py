"""When a view's picture check is reported to the hub."""

from collections.abc import Callable

from plumewatch.judgement.tamper import TamperCheck
from plumewatch.worker.messages import Assignment, PictureReport, Report

_MEMORY_INTERVAL_S = 600.0
# A check that has lasted this many looks has had the time to find any fault by itself.
_YOUNG_LOOKS = 32


class TamperReporter:
    """Sends the hub a check's fault and memory, so that a fault is found and outlasts restarts."""

    def __init__(
        self, assignment: Assignment, check: TamperCheck, report: Callable[[Report], None]
    ) -> None:
        self._assignment, self._check, self._report = assignment, check, report
        self._fault, self._looks, self._memory_due_s = check.fault, 0, 0.0

    def on_checked(self, time_s: float) -> None:
        """Report what is news after a look that the check has taken."""
        before, self._fault, memory = self._fault, self._check.fault, self._check.memory
        self._looks += 1
        is_due = memory.usual is not None and time_s >= self._memory_due_s
        if is_due:
            self._memory_due_s = time_s + _MEMORY_INTERVAL_S
        # Each report is a write to the hub's disk, so only a camera that may be in a crash loop
        # reports every look, and only while some of the recent ones are spoilt.
        is_unsettled = before or any(v.fault for v in memory.verdicts[-_YOUNG_LOOKS:])
        if self._fault != before or is_due or (is_unsettled and self._looks <= _YOUNG_LOOKS):
            camera_id, lease = self._assignment.camera_id, self._assignment.lease
            self._report(PictureReport(camera_id, lease, self._fault, memory.to_bytes()))
