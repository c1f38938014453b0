"""Keeping alerts' evidence as it comes from the worker, and handing it out."""

import logging
import math
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from plumewatch.clock import Clock
from plumewatch.errors import NotFoundError, UnavailableError
from plumewatch.hub.alerts.offers import Offer, offers_of
from plumewatch.hub.schemas.alerts import Alert, Moment, ScorePoint
from plumewatch.judgement.appearances import Appearance
from plumewatch.judgement.policy import Policy
from plumewatch.store.disk_queue import DiskQueue
from plumewatch.store.evidence import Evidence
from plumewatch.store.folder import DataFolder
from plumewatch.worker.messages import ClipReport, ScoresReport, Snapshot

log = logging.getLogger(__name__)

# By then a clip is whole, or its worker has died and the part before the alert is all there is.
_CLIP_DUE_S = 25.0
_CONVERSION_TIMEOUT_S = 180.0
_MAX_SCORE_POINTS = 1000
_OFFERS_TIMEOUT_S = 5.0
_READ_TIMEOUT_S = 1.0
_CLOSE_TIMEOUT_S = 0.5
# While the disk hangs, evidence waits in memory up to these numbers, and any more is dropped.
_MOST_SNAPSHOTS = 200
_MOST_CLIP_BYTES = 500_000_000
_MOST_WRITES = 20_000


class Archive:
    """Writes and reads alerts' evidence. A failure to keep it is logged, and holds up no alert."""

    def __init__(self, folder: DataFolder, verifier_sha256: str | None, clock: Clock) -> None:
        self._folder, self._verifier_sha256, self._clock = folder, verifier_sha256, clock
        self._snapshots, self._others = DiskQueue("snapshots"), DiskQueue("evidence")
        self._reads = DiskQueue("snapshot reads")
        self._newest: dict[str, tuple[bool, Snapshot]] = {}
        """Each alert's last snapshot until it is on disk, and whether it is of an escalation."""
        self._clip_bytes: deque[int] = deque()
        """The size of the clip in each write that waits."""
        self._converting = threading.Lock()
        self._unfinished: dict[Path, float] = {}
        """Clips that have no end yet, with the monotonic time at which it is due."""

    def close(self) -> None:
        for queue in (self._snapshots, self._others):
            queue.flush(_CLOSE_TIMEOUT_S - queue.busy_s)

    def await_snapshots(self, timeout_s: float) -> None:
        """Wait until the snapshots so far are on disk, unless that is already slower than this."""
        self._snapshots.flush(timeout_s - self._snapshots.busy_s)

    def keep_snapshot(
        self, alert_id: str, escalation: bool, snapshot: Snapshot, policy: Policy
    ) -> None:
        """Store a snapshot. It is in memory at once, so that the alert's first event finds it."""
        evidence, now = self._folder.evidence(alert_id, escalation), self._clock.monotonic()
        for clip, due_at in self._unfinished.copy().items():
            if due_at < now:
                self._unfinished.pop(clip, None)
        self._unfinished[evidence.clip] = now + _CLIP_DUE_S
        self._newest.pop(alert_id, None)
        self._newest[alert_id] = escalation, snapshot
        for old_id in list(self._newest)[:-_MOST_SNAPSHOTS]:
            del self._newest[old_id]

        def write() -> None:
            with _logging_failure(alert_id, "snapshot"):
                evidence.keep_snapshot(snapshot.clean, snapshot.annotated, snapshot.shown, policy)
                if self._newest.get(alert_id) == (escalation, snapshot):
                    self._newest.pop(alert_id, None)

        if len(self._snapshots) < _MOST_SNAPSHOTS:
            self._snapshots.submit(write)

    def latest_jpeg(self, alert_id: str) -> bytes | None:
        """The picture for an alert's messages, unless the disk would keep them waiting for it."""
        if newest := self._newest.get(alert_id):
            return newest[1].annotated
        paths = [self._folder.evidence(alert_id, later).snapshot for later in (True, False)]
        if self._reads.busy_s < _READ_TIMEOUT_S:
            with suppress(OSError, StopIteration):
                read = self._reads.submit(lambda: next(filter(Path.exists, paths)).read_bytes())
                return read.result(_READ_TIMEOUT_S)
        return None

    def keep_appearances(
        self, alert_id: str, escalation: bool, appearances: Sequence[Appearance]
    ) -> None:
        """Store the appearances in the last snapshot. Nobody waits: only a verdict needs them."""
        evidence, sha256 = self._folder.evidence(alert_id, escalation), self._verifier_sha256

        def write(sha256: str) -> None:
            with _logging_failure(alert_id, "appearances"):
                evidence.keep_appearances(appearances, sha256)

        if appearances and sha256 and len(self._snapshots) < _MOST_SNAPSHOTS:
            self._snapshots.submit(partial(write, sha256))

    def offers(self, alert_id: str) -> list[Offer]:
        """The look-alikes that the alert's camera could learn, were the alert false."""
        if self._verifier_sha256 is None:
            return []
        # Behind the appearances, which a quick verdict would find unwritten.
        read = partial(offers_of, self._folder, alert_id, self._verifier_sha256)
        try:
            return self._snapshots.submit(read).result(_OFFERS_TIMEOUT_S)
        except TimeoutError:
            log.error("Alert %s offers no look-alike: the disk does not answer", alert_id)
            return []

    def keep(self, report: ClipReport | ScoresReport) -> None:
        size = len(report.clip.mp4) if isinstance(report, ClipReport) else 0
        has_no_room = size and sum(self._clip_bytes.copy()) > _MOST_CLIP_BYTES
        if has_no_room or len(self._others) > _MOST_WRITES:
            log.error("Alert %s goes without some evidence: the disk is behind", report.alert_id)
            return
        self._clip_bytes.append(size)
        written = self._others.submit(partial(self._write, report))
        written.add_done_callback(lambda _: self._clip_bytes.popleft())

    def snapshot(self, alert: Alert, moment: Moment, *, clean: bool) -> bytes:
        escalation, newest = self._newest.get(alert.id, (False, None))
        if newest and (moment == "latest" or not escalation):
            return newest.clean if clean else newest.annotated
        evidence = self._evidence(alert, moment)
        try:
            return (evidence.clean if clean else evidence.snapshot).read_bytes()
        except FileNotFoundError:
            raise NotFoundError("this alert's snapshot was not kept") from None

    def scores(self, alert: Alert) -> list[ScorePoint]:
        """The alert's scores over time. A long series is thinned to the peak of each stretch."""
        rows = self._folder.evidence(alert.id).scores()
        step = math.ceil(len(rows) / _MAX_SCORE_POINTS) or 1
        stretches = (rows[n : n + step] for n in range(0, len(rows), step))
        peaks = (max(stretch, key=lambda row: max(row[1:])) for stretch in stretches)
        return [
            ScorePoint(time=datetime.fromtimestamp(unix_s, UTC), smoke=smoke, fire=fire)
            for unix_s, smoke, fire in peaks
        ]

    def clip(self, alert: Alert, moment: Moment, *, original: bool) -> Path:
        """The file for a browser, converted now if need be; or the camera's own video."""
        evidence = self._evidence(alert, moment)
        if self._clock.monotonic() < self._unfinished.get(evidence.clip, 0):
            raise UnavailableError("the clip is still being recorded; ask again in a few seconds")
        if not (evidence.clip.exists() or evidence.original.exists()):
            raise NotFoundError("this alert's clip was not kept")
        if original and evidence.original.exists():
            return evidence.original
        if not evidence.clip.exists():
            self._convert(evidence.original, evidence.clip)
        return evidence.clip

    def moments(self, alert: Alert) -> dict[str, Moment]:
        """The alert's moments that have evidence of their own, by their names in an export."""
        escalated = self._folder.evidence(alert.id, escalation=True).snapshot.exists()
        return {"opening": "opening", **({"escalation": "latest"} if escalated else {})}

    def _evidence(self, alert: Alert, moment: Moment) -> Evidence:
        escalation = self._folder.evidence(alert.id, escalation=True)
        latest = moment == "latest" and escalation.snapshot.exists()
        return escalation if latest else self._folder.evidence(alert.id)

    def _write(self, report: ClipReport | ScoresReport) -> None:
        if isinstance(report, ScoresReport):
            with _logging_failure(report.alert_id, "scores"):
                self._folder.evidence(report.alert_id).add_scores(report.points)
            return
        evidence = self._folder.evidence(report.alert_id, report.escalation)
        with _logging_failure(report.alert_id, "clip"):
            evidence.keep_clip(report.clip.mp4, report.clip.playable)
        if report.whole:
            self._unfinished.pop(evidence.clip, None)

    def _convert(self, source: Path, target: Path) -> None:
        """Convert a clip for browsers, one at a time: waiting ones would hold the API's threads."""
        if not self._converting.acquire(timeout=1):
            raise UnavailableError("another clip is being converted; ask again in a few seconds")
        unfinished = target.with_name(f".{target.name}.partial")
        try:
            if not target.exists():
                unfinished.touch(0o600)
                module = "plumewatch.cameras.transcode"
                command = [sys.executable, "-P", "-m", module, str(source), str(unfinished)]
                subprocess.run(
                    command, capture_output=True, check=True, timeout=_CONVERSION_TIMEOUT_S
                )
                unfinished.replace(target)
        except (OSError, subprocess.SubprocessError) as error:
            log.error("Converting %s failed: %s", source, getattr(error, "stderr", error))
            raise UnavailableError(
                "the clip could not be converted; ?original=true gives it as it is"
            ) from None
        finally:
            unfinished.unlink(missing_ok=True)
            self._converting.release()


@contextmanager
def _logging_failure(alert_id: str, what: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        log.error("Alert %s goes without its %s: %s", alert_id, what, error.strerror)
