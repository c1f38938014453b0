"""One view of a live camera: its pipeline, and the reports and evidence that come of it."""

import logging
import uuid
from functools import partial

from plumewatch.cameras.decoding import Frame
from plumewatch.cameras.sampler import Sampler
from plumewatch.judgement.episodes import Change, Finding
from plumewatch.judgement.tamper import Memory
from plumewatch.vision.boxes import Detection
from plumewatch.worker.crops import crop_jpeg
from plumewatch.worker.evidence import Recorder, take_snapshot
from plumewatch.worker.messages import AlertReport, Assignment, HeldBackReport, ViewState
from plumewatch.worker.pipeline import Moment, Networks, Pipeline
from plumewatch.worker.shared import Shared
from plumewatch.worker.tamper import TamperReporter

log = logging.getLogger(__name__)

_WITH_EVIDENCE = (Change.OPENED, Change.ESCALATED)


class LiveView:
    """Holds a view's pipeline, and reports its moments to the hub. The judging thread owns it."""

    def __init__(self, assignment: Assignment, state: ViewState, shared: Shared) -> None:
        self._assignment, self._shared, camera_id = assignment, shared, assignment.camera_id
        judge_crops = partial(shared.verifier.judge, camera_id) if shared.verifier else None
        self.pipeline = Pipeline(
            Networks(shared.batcher.detector, judge_crops, shared.changes),
            shared.config.rules,
            state.policy,
            new_id=lambda: uuid.uuid4().hex,
            memory=Memory.from_bytes(state.tamper_memory or b""),
            picture_fault=state.tamper,
            timing=shared.stats.timing,
        )
        for alert in state.alerts:
            self.pipeline.review(alert, shared.clock.monotonic())
        self.pipeline.judge.set_learnt(state.learnt)
        self._tamper = TamperReporter(assignment, self.pipeline.picture_check, shared.report)
        submit = shared.clip_pool.submit
        self.recorder = Recorder(
            shared.report, lambda work: submit(shared.run_for_camera, camera_id, work), shared.clock
        )

    def report(self, moment: Moment, frame: Frame, sampler: Sampler, asked_at: float) -> None:
        """Send what a look came to, alarms first. `asked_at` is when its frame was asked for."""
        judge = self.pipeline.judge
        detections = list(filter(judge.filter.passes, moment.detections))
        for finding in moment.findings:
            self._report_alert(finding, frame, detections, asked_at)
        for finding in moment.findings:
            if finding.change in _WITH_EVIDENCE:
                self.recorder.begin(finding, sampler, frame)
        self.recorder.observe(sampler, frame, detections, judge.alert_boxes)
        if moment.was_checked:
            self._tamper.on_checked(moment.frame_s)
        if moment.held_back:
            picture, camera_id = frame.picture(), self._assignment.camera_id
            for held in moment.held_back:
                self._shared.report(HeldBackReport(camera_id, held, crop_jpeg(picture, held.box)))

    def _report_alert(
        self, finding: Finding, frame: Frame, detections: list[Detection], asked_at: float
    ) -> None:
        assignment, snapshot = self._assignment, None
        if finding.change in _WITH_EVIDENCE:
            try:
                rules, drill = self.pipeline.judge.rules, assignment.drill
                snapshot = take_snapshot(frame, detections, finding.subject, rules, drill=drill)
            except Exception:
                log.exception("Alert %s goes out without its snapshot", finding.alert_id)
        now = self._shared.clock.monotonic()
        ages_s = now - frame.arrived_at, now - asked_at
        self._shared.report(
            AlertReport(assignment.camera_id, assignment.lease, finding, snapshot, *ages_s)
        )
