"""One camera's picture check, and its reports to the hub."""

import contextlib
from collections.abc import Callable

from plumewatch.vision.boxes import Picture
from plumewatch.watch.picture import Outline, PictureCheck
from plumewatch.worker.looks import pace_of
from plumewatch.worker.messages import Assignment, PictureReport, Report

_OUTLINE_INTERVAL_S = 600.0


class PictureWatch:
    """The hub keeps the usual view, so that a camera turned away stays a fault across restarts."""

    def __init__(self, assignment: Assignment, report: Callable[[Report], None]) -> None:
        self._assignment, self._report, self._outline_due_s = assignment, report, 0.0
        self._check = PictureCheck(
            pace_of(assignment.policy.preset).patrol_s, trouble=assignment.trouble
        )
        with contextlib.suppress(ValueError):
            self._check.usual = Outline.from_bytes(assignment.outline or b"")

    @property
    def is_sighted(self) -> bool:
        return self._check.is_sighted

    def observe(self, time_s: float, grey: Picture, *, calm: bool) -> None:
        check, before = self._check, self._check.trouble
        check.observe(time_s, grey, calm=calm)
        if check.trouble != before or (check.usual and time_s >= self._outline_due_s):
            self._outline_due_s = time_s + _OUTLINE_INTERVAL_S
            outline = check.usual.to_bytes() if check.usual else None
            camera_id, lease = self._assignment.camera_id, self._assignment.lease
            self._report(PictureReport(camera_id, lease, check.trouble, outline))
