"""One camera's picture check, and its reports to the hub."""

from collections.abc import Callable

from plumewatch.judgement.tamper import Memory, TamperCheck, TamperKind
from plumewatch.vision.boxes import Picture
from plumewatch.worker.looks import pace_of
from plumewatch.worker.messages import Assignment, PictureReport, Report

_MEMORY_INTERVAL_S = 600.0
# A watch that has lasted this many looks has had the time to find any fault by itself.
_YOUNG_LOOKS = 32


class TamperReporter:
    """The hub keeps the check's memory, so that a fault is found and stands across restarts."""

    def __init__(self, assignment: Assignment, report: Callable[[Report], None]) -> None:
        self._assignment, self._report, self._memory_due_s = assignment, report, 0.0
        self._check = TamperCheck(
            pace_of(assignment.policy.preset).patrol_s,
            Memory.from_bytes(assignment.outline or b""),
            assignment.trouble,
        )
        self._looks = 0

    @property
    def trouble(self) -> TamperKind | None:
        """The fault that stands."""
        return self._check.trouble

    @property
    def is_sighted(self) -> bool:
        return self._check.is_sighted

    def observe(
        self, time_s: float, grey: Picture, *, calm: bool, keyframe: int | None = None
    ) -> None:
        """`keyframe` numbers the one that this frame was decoded from."""
        check, before = self._check, self._check.trouble
        if not check.observe(time_s, grey, calm=calm, keyframe=keyframe):
            return
        self._looks += 1
        memory = check.memory
        is_due = memory.usual is not None and time_s >= self._memory_due_s
        if is_due:
            self._memory_due_s = time_s + _MEMORY_INTERVAL_S
        # Each report is a write to the hub's disk, so only a watch that may be in a crash loop
        # tells of every look, and only while some of the recent ones are spoilt.
        is_unsettled = before or any(v.trouble for v in memory.verdicts[-_YOUNG_LOOKS:])
        if check.trouble != before or is_due or (is_unsettled and self._looks <= _YOUNG_LOOKS):
            camera_id, lease = self._assignment.camera_id, self._assignment.lease
            self._report(PictureReport(camera_id, lease, check.trouble, memory.to_bytes()))
