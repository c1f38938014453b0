"""Whether a stream is being analysed, and if not, why. It has no threads and no clock."""

from dataclasses import dataclass

from plumewatch.cameras.faults import Fault, Reason

# In multiples of the read deadline, so that a stalled stream is reported as that.
_BLIND_AFTER_GAPS = 1.5
_CONNECTING_S = 5.0
_FIRST_PACKET_S = 1.0
# A frame that ends a blind spell gets this long to be analysed.
_ON_ITS_WAY_S = 3.0
# A new session cures a stream whose codec has changed. Longer than any usual keyframe gap.
_RECONNECT_AFTER_S = 90.0
# Keyframes that come this often have been tried, and if they do not decode, they will not start to.
_SHORT_KEYFRAME_GAP_S = 5.0


@dataclass
class _Progress:
    """When the frames of the present connection last reached each stage."""

    decoded_at: float
    analysed_at: float
    waiting_since: float | None = None
    """When the oldest frame was decoded that nothing has been analysed after."""


class StreamHealth:
    """Judges a stream by the age of its last analysed frame, since packets alone prove nothing."""

    def __init__(self, frame_gap_s: float, now_s: float) -> None:
        """`frame_gap_s` is the reader's deadline for a packet."""
        self._frame_gap_s, self._began_at = frame_gap_s, now_s
        self._blind_after_s = _BLIND_AFTER_GAPS * frame_gap_s
        self._progress: _Progress | None = None
        self._has_had_video = False
        self.is_known = False
        """False until a frame has been analysed, or there is a fault."""
        self.fault: Fault | None = None

    def on_connect(self, now_s: float) -> None:
        self._progress = _Progress(now_s, now_s)

    def on_lost(self, fault: Fault) -> None:
        self._progress = None
        self._set(fault)

    def on_packet(self) -> None:
        self._has_had_video = True

    def on_decoded(self, now_s: float) -> None:
        if progress := self._progress:
            progress.decoded_at = now_s
            if progress.waiting_since is None:
                progress.waiting_since = now_s

    def on_analysed(self, now_s: float, behind: Fault | None) -> None:
        """Note a frame of the present connection. It ends any fault but that of being `behind`."""
        if progress := self._progress:
            progress.analysed_at, progress.waiting_since = now_s, None
            self._set(behind)

    def on_busy(self, busy_s: float) -> None:
        """Note how long the thread that decodes has been at one task."""
        if busy_s > self._blind_after_s:
            self._set(Fault(Reason.NOT_ANALYSED, "its decoder has not finished a look"))

    def check(self, now_s: float, packet_at: float | None, keyframe_gap_s: float) -> Fault | None:
        """Update `fault`, and return it if only a new connection can cure it.

        `packet_at` is when the newest packet came, and None before the first keyframe.
        """
        if not self.is_known:
            self._check_start(now_s)
        progress = self._progress
        if progress is None or now_s - progress.analysed_at < self._blind_after_s:
            return None
        if progress.waiting_since is not None and now_s - progress.waiting_since < _ON_ITS_WAY_S:
            return None
        self._set(fault := self._diagnose(progress, now_s, packet_at))
        has_tried = 0 < keyframe_gap_s < _SHORT_KEYFRAME_GAP_S
        has_waited = now_s - progress.decoded_at > max(_RECONNECT_AFTER_S, self._blind_after_s)
        return fault if has_waited or (fault.reason is Reason.UNDECODABLE and has_tried) else None

    def _check_start(self, now_s: float) -> None:
        progress, waited_s = self._progress, now_s - self._began_at
        is_silent = (
            progress and not self._has_had_video and now_s - progress.decoded_at > _FIRST_PACKET_S
        )
        if waited_s > self._blind_after_s + _CONNECTING_S:
            # Each step has its deadline, but a slow name look-up has none, and steps add up.
            reason = Reason.STALLED if progress else Reason.UNREACHABLE
            self._set(Fault(reason, f"no picture came in {waited_s:.0f} s of connecting"))
        elif is_silent and waited_s > self._frame_gap_s:
            # Opening a silent stream takes one deadline already, and reading it would take another.
            self._set(Fault(Reason.STALLED, "it is connected, and sends no video"))

    def _diagnose(self, progress: _Progress, now_s: float, packet_at: float | None) -> Fault:
        if packet_at is None:
            return Fault(Reason.STALLED, "no keyframe has come yet; shorten the keyframe interval")
        if now_s - packet_at > self._blind_after_s / 2:
            return Fault(Reason.STALLED, "its video has stopped")
        if progress.waiting_since is not None:
            return Fault(Reason.NOT_ANALYSED, "its frames are decoded, but not analysed in time")
        return Fault(Reason.UNDECODABLE, f"no intact picture came for {self._blind_after_s:g} s")

    def _set(self, fault: Fault | None) -> None:
        # In this order, since another thread may read them.
        self.fault, self.is_known = fault, True
