"""How much of a worker's time its verifier may take, and who gets what is left of it."""

# Below this share of the full budget, a camera that has just been served gives way to the others.
_KEPT_FOR_OTHER_CAMERAS = 1 / 3
_KEPT_FROM_UPLOADS = 3 / 4
_JUST_SERVED_S = 2.0


class Budget:
    """A token bucket of seconds, with no clock and no lock of its own."""

    def __init__(self, share: float, burst_s: float, now_s: float) -> None:
        """It gains `share` of each second, up to `burst_s`."""
        self._share, self._burst_s = share, burst_s
        self._left_s, self._counted_at = burst_s, now_s
        self._served_at: dict[str, float] = {}

    def admit_camera(self, camera_id: str, now_s: float) -> bool:
        """Whether this camera may call now. A few restless ones cannot use up a new fire's turn."""
        since = now_s - _JUST_SERVED_S
        self._served_at = {key: at for key, at in self._served_at.items() if at > since}
        kept = _KEPT_FOR_OTHER_CAMERAS if camera_id in self._served_at else 0.0
        if self._left(now_s) <= kept * self._burst_s:
            return False
        self._served_at[camera_id] = now_s
        return True

    def admit_upload(self, now_s: float) -> bool:
        """Whether so much is left that no camera will miss what a picture takes."""
        return self._left(now_s) >= _KEPT_FROM_UPLOADS * self._burst_s

    def spend(self, cost_s: float, now_s: float) -> None:
        # A verifier that hung for an hour must not pay off that hour once it works again.
        self._left_s = max(self._left(now_s) - cost_s, -self._burst_s)

    def _left(self, now_s: float) -> float:
        gained_s, self._counted_at = self._share * (now_s - self._counted_at), now_s
        self._left_s = min(self._left_s + gained_s, self._burst_s)
        return self._left_s
