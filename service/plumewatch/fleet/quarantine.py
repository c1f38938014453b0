"""Keeping a camera that crashes the decoder from blinding all the others."""

from dataclasses import dataclass, field

from plumewatch.cameras.faults import Fault, Reason

_STRIKES = 3
_WITHIN_S = 3600.0
_FIRST_TERM_S = 600.0
_LONGEST_TERM_S = 6 * 3600.0


@dataclass
class _Record:
    strikes_at: list[float] = field(default_factory=list)
    term_s: float = 0.0
    until: float | None = None


class Quarantine:
    """Counts each camera's crashes, and isolates it after too many. Times are monotonic."""

    def __init__(self) -> None:
        self._records: dict[str, _Record] = {}

    def strike(self, camera_id: str, now: float) -> Fault | None:
        """Count a crash. Gives the fault if the camera is isolated for it."""
        record = self._records.setdefault(camera_id, _Record())
        record.strikes_at = [*(at for at in record.strikes_at if now - at < _WITHIN_S), now]
        if len(record.strikes_at) < _STRIKES:
            return None
        record.term_s = min(max(2 * record.term_s, _FIRST_TERM_S), _LONGEST_TERM_S)
        record.until = now + record.term_s
        return Fault(
            Reason.CRASHES_DECODER,
            f"its video crashes or hangs the decoder, so it is not watched, and is tried again in "
            f"{record.term_s / 60:g} minutes; choose another codec or stream in the camera",
        )

    def holds(self, camera_id: str) -> bool:
        return camera_id in self._records and self._records[camera_id].until is not None

    def due(self, now: float) -> list[str]:
        """The cameras whose term has just ended. One more crash isolates them again."""
        ended = [key for key, r in self._records.items() if r.until is not None and r.until <= now]
        for camera_id in ended:
            self._records[camera_id] = _Record(
                [now] * (_STRIKES - 1), self._records[camera_id].term_s
            )
        return ended

    def release(self, camera_id: str) -> None:
        self._records.pop(camera_id, None)
