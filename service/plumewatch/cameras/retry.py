"""When to try a camera again."""

import random
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field

from plumewatch.cameras.address import Address
from plumewatch.cameras.faults import Reason, StreamError, refused_password

_FIRST_DELAY_S = 0.5
# Short, because a camera that is back and not yet retried is a camera that is blind.
_LONGEST_DELAY_S = 5.0
# Hikvision and Dahua block an address for 30 minutes after about five wrong passwords.
_FIRST_PASSWORD_DELAY_S = 60.0
_PASSWORD_DELAY_S = 900.0
_MOST_REFUSALS = 2


def backoff_s(failures: int) -> float:
    """The wait after this many failures in a row, jittered so that cameras do not come at once."""
    delay_s = min(_LONGEST_DELAY_S, _FIRST_DELAY_S * 2.0 ** min(failures - 1, 10))
    return delay_s * random.uniform(0.75, 1.0)


@dataclass
class _Login:
    """One username and password at one host."""

    turn: threading.Lock = field(default_factory=threading.Lock)
    works: bool = False
    refused_at: list[float] = field(default_factory=list)


class PasswordGate:
    """Spaces out retries of refused passwords for a whole host, which may carry many cameras."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._retry_at: dict[str, float] = {}
        self._refused: dict[str, set[str]] = {}
        """The URLs of each host whose last attempt was refused."""
        self._logins: dict[tuple[str, str | None, str | None], _Login] = {}

    @contextmanager
    def trying(self, address: Address) -> Iterator[None]:
        """Log in within this block. A recorder's many cameras must not all try a wrong password.

        Until it has worked they take turns, and after two refusals the rest fail without trying.
        """
        login = self._login(address)
        with nullcontext() if login.works or not address.password else login.turn:
            lately = [
                at for at in login.refused_at if time.monotonic() - at < _FIRST_PASSWORD_DELAY_S
            ]
            if len(lately) >= _MOST_REFUSALS and address.password:
                raise refused_password(address)
            try:
                yield
            except StreamError as error:
                if error.fault.reason is Reason.WRONG_PASSWORD:
                    login.works, login.refused_at = False, [*lately, time.monotonic()]
                raise
            login.works, login.refused_at = True, []

    def forgive(self, address: Address) -> None:
        self._login(address).refused_at = []

    def _login(self, address: Address) -> _Login:
        return self._logins.setdefault((address.host, address.username, address.password), _Login())

    def refused(self, address: Address, now: float) -> None:
        """A host's first refusal gets one early retry: a recorder that is booting says 401."""
        with self._lock:
            self._refused.setdefault(address.host, set()).add(address.url)
            if self._retry_at.get(address.host, now) <= now:
                self._retry_at[address.host] = now + _FIRST_PASSWORD_DELAY_S

    def claim_retry(self, address: Address, now: float) -> bool:
        """Whether this refused camera may try again now, as its host's only one."""
        with self._lock:
            if now < self._retry_at.get(address.host, now):
                return False
            self._retry_at[address.host] = now + _PASSWORD_DELAY_S
            return True

    def accepted(self, address: Address) -> None:
        """If this camera had been refused, its host's others may get in now too."""
        with self._lock:
            if address.url in self._refused.get(address.host, ()):
                self._refused[address.host].remove(address.url)
                self._retry_at.pop(address.host, None)
