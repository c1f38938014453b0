"""When to try a camera again."""

import random
import threading
from dataclasses import dataclass

_FIRST_DELAY_S = 0.5
# Short, because a camera that is back and not yet retried is a camera that is blind.
_LONGEST_DELAY_S = 5.0
# Hikvision and Dahua block an address for 30 minutes after about five wrong passwords.
_FIRST_PASSWORD_DELAY_S = 60.0
_PASSWORD_DELAY_S = 900.0


def backoff_s(failures: int) -> float:
    """The wait after this many failures in a row, jittered so that cameras do not come at once."""
    delay_s = min(_LONGEST_DELAY_S, _FIRST_DELAY_S * 2.0 ** min(failures - 1, 10))
    return delay_s * random.uniform(0.75, 1.0)


@dataclass
class _Refusals:
    count: int = 0
    retry_at: float = 0.0


class PasswordGate:
    """Spaces out retries of refused passwords for a whole host, which may carry many cameras."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._hosts: dict[str, _Refusals] = {}

    def refused(self, host: str, now: float) -> None:
        """Count a refusal. The first gets one early retry: a camera that is booting says 401."""
        with self._lock:
            refusals = self._hosts.setdefault(host, _Refusals())
            refusals.count += 1
            first = refusals.count == 1
            refusals.retry_at = now + (_FIRST_PASSWORD_DELAY_S if first else _PASSWORD_DELAY_S)

    def claim_retry(self, host: str, now: float) -> bool:
        """Whether one refused camera of this host may try again now."""
        with self._lock:
            refusals = self._hosts.get(host)
            if refusals is None:
                return True
            if now < refusals.retry_at:
                return False
            refusals.retry_at = now + _FIRST_PASSWORD_DELAY_S
            return True

    def accepted(self, host: str) -> None:
        """A password that had been refused works now, so the host's others may too."""
        with self._lock:
            self._hosts.pop(host, None)
