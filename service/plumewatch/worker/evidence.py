"""What one view keeps of its alerts: snapshots, scores over time, and clips."""

import logging
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import av

from plumewatch.cameras.buffer import PRE_ROLL_S
from plumewatch.cameras.clips import cut_clip
from plumewatch.cameras.decoding import Frame
from plumewatch.cameras.sampler import Sampler
from plumewatch.cameras.stills import clip_of_stills, still_of
from plumewatch.cameras.streams import Packet
from plumewatch.clock import Clock
from plumewatch.judgement.episodes import Change, Finding
from plumewatch.judgement.rules import Rules
from plumewatch.judgement.subjects import Subject
from plumewatch.judgement.tracks import same_place
from plumewatch.vision.boxes import Box, Detection
from plumewatch.vision.drawing import annotate, draw_banner
from plumewatch.vision.pictures import encode_jpeg
from plumewatch.worker.messages import ClipReport, LookScores, Report, ScoresReport, Snapshot

log = logging.getLogger(__name__)

POST_ROLL_S = 10.0
# A camera that has gone silent never sends the packet that ends its clip.
_LONGEST_WAIT_S = POST_ROLL_S + 3
_REPORT_INTERVAL_S = 2.0
_REMEMBERED_LOOKS = 48

_Key = tuple[str, bool]
"""An alert's id, and whether this is of its escalation."""


def take_snapshot(
    frame: Frame, detections: Sequence[Detection], subject: Subject, rules: Rules, *, drill: bool
) -> Snapshot:
    """The frame without and with the boxes of this alert."""
    own = [
        d for d in detections if d.score > rules.suspect_score and same_place(d.box, subject.box)
    ]
    shown = tuple(own or [Detection(subject.label, subject.score, subject.box)])
    picture = frame.picture()
    if drill:
        picture = picture.copy()
        draw_banner(picture, "DRILL: a sample fire, not this camera's picture")
    return Snapshot(encode_jpeg(picture), encode_jpeg(annotate(picture, shown)), shown)


@dataclass
class _Recording:
    """The material of one clip, as far as it has come."""

    sampler: Sampler
    image: av.VideoFrame
    packets: list[Packet]
    stills: dict[float, bytes]
    """JPEGs by their times. A recording has either these or packets."""
    until_s: float
    give_up_at: float


class Recorder:
    """Gathers the scores and the clips of a view's alerts, on the camera's judging thread."""

    def __init__(
        self,
        report: Callable[[Report], None],
        later: Callable[[Callable[[], None]], object],
        clock: Clock,
    ) -> None:
        """`later` runs the cutting of a clip on another thread, so that no alert waits for it."""
        self._report, self._later, self._clock = report, later, clock
        self._looks: deque[tuple[float, Sequence[Detection]]] = deque(maxlen=_REMEMBERED_LOOKS)
        self._unsent: dict[str, list[LookScores]] = {}
        self._sent_at = 0.0
        self._recordings: dict[_Key, _Recording] = {}
        self._stills: dict[float, bytes] = {}
        """The latest looks of `_sampler`, kept only while its packets may not give a clip."""
        self._sampler: Sampler | None = None

    @property
    def is_recording(self) -> bool:
        return bool(self._recordings)

    def begin(self, finding: Finding, sampler: Sampler, frame: Frame) -> None:
        """Record an opening or an escalation. Call it before `observe` of the deciding look."""
        alert_id, escalation = key = finding.alert_id, finding.change is Change.ESCALATED
        if not escalation:
            self._unsent[alert_id] = [_point(*look, finding.subject.box) for look in self._looks]
        packets = sampler.buffer.packets()
        keys = [number for number, packet in enumerate(packets) if packet.keyframe]
        now_s = packets[-1].time_s
        earlier = self._stills if sampler is self._sampler else {}
        is_cut_short = not keys or (keys[0] and packets[keys[0]].time_s > now_s - PRE_ROLL_S / 2)
        if not keys or sampler.codec.template is None or (is_cut_short and earlier):
            packets, stills = [], earlier | {frame.time_s: still_of(frame)}
        else:
            early = (n for n in keys if packets[n].time_s <= now_s - PRE_ROLL_S)
            packets, stills = packets[max(early, default=keys[0]) :], {}
        give_up_at = self._clock.monotonic() + _LONGEST_WAIT_S
        recording = _Recording(
            sampler, frame.image, packets, stills, now_s + POST_ROLL_S, give_up_at
        )
        self._recordings[key] = recording
        # In case this process does not live to send the whole.
        so_far = replace(recording, packets=packets.copy(), stills=stills.copy())
        self._later(partial(self._send, key, so_far, False))

    def observe(
        self,
        sampler: Sampler,
        frame: Frame,
        detections: Sequence[Detection],
        alerts: Mapping[str, Box],
    ) -> None:
        """Note a look's scores for each open alert, and its picture if a clip needs it."""
        age_s = self._clock.monotonic() - frame.arrived_at
        look = (self._clock.now().timestamp() - age_s, detections)
        self._looks.append(look)
        for alert_id, box in alerts.items():
            self._unsent.setdefault(alert_id, []).append(_point(*look, box))
        self._keep_still(sampler, frame)

    def tick(self, *, last: bool = False) -> None:
        """Gather new packets, and send what is ready; the `last` time, send all as it is."""
        now = self._clock.monotonic()
        if self._unsent and (last or now - self._sent_at >= _REPORT_INTERVAL_S):
            for alert_id, points in self._unsent.items():
                self._report(ScoresReport(alert_id, tuple(points)))
            self._unsent, self._sent_at = {}, now
        for key, recording in list(self._recordings.items()):
            buffer = recording.sampler.buffer
            is_over = buffer.newest is not None and buffer.newest.time_s >= recording.until_s
            if packets := recording.packets:
                packets += [p for p in buffer.packets() if p.index > packets[-1].index]
            if last or is_over or now > recording.give_up_at:
                self._later(partial(self._send, key, self._recordings.pop(key), True))

    def _keep_still(self, sampler: Sampler, frame: Frame) -> None:
        recordings = [r for r in self._recordings.values() if r.stills and r.sampler is sampler]
        if not (recordings or sampler.buffer.may_overflow or sampler.codec.template is None):
            self._stills, self._sampler = {}, None
            return
        stills = self._stills if sampler is self._sampler else {}
        still = stills[frame.time_s] = still_of(frame)
        for recording in recordings:
            recording.stills[frame.time_s] = still
        start_s = max((s for s in stills if s <= frame.time_s - PRE_ROLL_S), default=0.0)
        self._stills, self._sampler = {s: j for s, j in stills.items() if s >= start_s}, sampler

    def _send(self, key: _Key, recording: _Recording, whole: bool) -> None:
        alert_id, escalation = key
        try:
            if recording.stills:
                clip = clip_of_stills(recording.stills)
            else:
                clip = cut_clip(recording.sampler.codec, recording.packets, recording.image)
        except Exception as error:
            log.error("Alert %s has no clip: %s", alert_id, error)
        else:
            self._report(ClipReport(alert_id, escalation, clip, whole))


def _point(unix_s: float, detections: Sequence[Detection], box: Box) -> LookScores:
    near = [detection for detection in detections if same_place(detection.box, box)]
    smoke, fire = (
        max((d.score for d in near if d.label == x), default=0.0) for x in ("smoke", "fire")
    )
    return LookScores(unix_s, smoke, fire)
