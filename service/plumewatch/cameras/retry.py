"""When to try a camera again."""

import math
import random
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import TypeVar

from plumewatch.cameras.address import Address
from plumewatch.cameras.faults import Reason, StreamError, refused_password
from plumewatch.clock import Clock

Turn = Callable[[], AbstractContextManager[None]]
"""A function that gives the block within which a password is sent and its answer read."""
_Result = TypeVar("_Result")

_FIRST_DELAY_S = 0.5
# Short, because a camera that is back and not yet retried is a camera that is blind.
_LONGEST_DELAY_S = 5.0
_FREEING_S = 5.0
_FIRST_FREEING_DELAY_S = 0.05
# Hikvision and Dahua block an address for 30 minutes after about five wrong passwords.
_MOST_REFUSALS = 4
_LOCK_OUT_S = 1800.0
_FIRST_PASSWORD_DELAY_S = 60.0
# For a password that has worked. Its recorder is probably booting, and says 401 meanwhile.
_KNOWN_PASSWORD_DELAY_S = 110.0
# The last try before a long wait comes later, so that it outlasts a slow boot.
_LAST_KNOWN_PASSWORD_DELAY_S = 200.0
_PASSWORD_DELAY_S = 900.0
# A retry goes to another camera first, since the last one may be refused for its own channel.
_HEAD_START_S = 2.0
# An accepted password is trusted for this long. Later its recorder may be booting.
_TRUSTED_S = 10.0
# A login that is this slow to be answered no longer keeps a second one waiting.
_SLOW_LOGIN_S = 2.0


def backoff_s(failures: int) -> float:
    """The wait after this many failures in a row, jittered so that cameras do not come at once."""
    delay_s = min(_LONGEST_DELAY_S, _FIRST_DELAY_S * 2.0 ** min(failures - 1, 10))
    return delay_s * random.uniform(0.75, 1.0)


def once_free(connect: Callable[[], _Result]) -> _Result:
    """Connect to a camera that we have only just left.

    One that takes a single connection turns the next away until it has noticed.
    """
    give_up_at, delay_s = time.monotonic() + _FREEING_S, _FIRST_FREEING_DELAY_S
    while True:
        try:
            return connect()
        except StreamError as error:
            left_s = give_up_at - time.monotonic()
            if error.fault.reason is not Reason.UNREACHABLE or left_s <= 0:
                raise
        time.sleep(min(delay_s, left_s))
        delay_s *= 2


@dataclass
class _Login:
    """One username and password at one host. The sets hold its cameras' URLs."""

    has_worked: bool = False
    trusted_until: float = -math.inf
    doubted_until: float = -math.inf
    """The time until which its cameras fail without trying, except those `admitted`."""
    closed_until: float = -math.inf
    """The time until which all its cameras fail without trying."""
    in_flight: int = 0
    admitted: set[str] = field(default_factory=set)
    """The cameras whose last login was accepted."""
    refused_at: dict[str, float] = field(default_factory=dict)
    """When each camera was refused, since the last login that was accepted."""
    forbidden: set[str] = field(default_factory=set)
    """The cameras refused while another was let in, which says nothing of the password."""
    sent: set[str] = field(default_factory=set)
    """The cameras whose present attempt has sent the password."""
    waiting: set[str] = field(default_factory=set)
    released: set[str] = field(default_factory=set)
    """The cameras that may try at once, since one that waited with them has got in."""

    def holds_back(self, url: str, now: float) -> bool:
        until = max(
            self.closed_until,
            -math.inf if url in self.admitted else self.doubted_until,
            self.refused_at.get(url, -math.inf) + _FIRST_PASSWORD_DELAY_S,
        )
        return now < until

    def open_to(self, url: str) -> None:
        self.doubted_until = self.closed_until = -math.inf
        if url in self.refused_at:
            self.refused_at[url] = -math.inf


@dataclass
class _Host:
    """The logins that one host has refused, which it may count towards a lock-out."""

    refused_at: list[float] = field(default_factory=list)
    """The times of the refusals that it may be counting."""
    tried_at: float = -math.inf
    last_refused: str = ""
    has_retried: bool = False

    def retry_at(self, *, has_worked: bool) -> float:
        if has_worked:
            recent = sum(self.tried_at - at < _LOCK_OUT_S for at in self.refused_at)
            is_last = recent == _MOST_REFUSALS - 1
            delay_s = _LAST_KNOWN_PASSWORD_DELAY_S if is_last else _KNOWN_PASSWORD_DELAY_S
        else:
            delay_s = _PASSWORD_DELAY_S if self.has_retried else _FIRST_PASSWORD_DELAY_S
        if len(self.refused_at) < _MOST_REFUSALS:
            return self.tried_at + delay_s
        return max(self.tried_at + delay_s, self.refused_at[-_MOST_REFUSALS] + _LOCK_OUT_S)


class PasswordGate:
    """Keeps a host's refused logins few, however many cameras it carries."""

    def __init__(self, clock: Clock | None = None) -> None:
        self._clock, self._changed = clock or Clock(), threading.Condition()
        self._hosts: defaultdict[str, _Host] = defaultdict(_Host)
        self._logins: dict[tuple[str, str | None, str | None], _Login] = {}

    def vouch(self, address: Address) -> None:
        """Note that this camera was let in before this process began."""
        with self._changed:
            login = self._login(address)
            login.has_worked = True
            login.admitted.add(address.url)

    def forgive(self, address: Address) -> None:
        """Have this password tried, even if it was refused a moment ago."""
        with self._changed:
            self._login(address).open_to(address.url)

    def check(self, address: Address) -> None:
        """Raise for a camera that may not try its password now."""
        with self._changed:
            login = self._login(address)
            login.sent.discard(address.url)
            if login.holds_back(address.url, self._clock.monotonic()):
                raise refused_password(address)

    @contextmanager
    def turn(self, address: Address) -> Iterator[None]:
        """A block within which one camera logs in.

        A host's cameras wait for the answer to the first of them. If that is let in, all go side
        by side. If two are refused, or one that was let in before, the rest fail without trying.
        """
        if not address.password:
            yield
            return
        login, url = self._login(address), address.url
        with self._changed:
            self._changed.wait_for(lambda: self._may_go(login, 1), _SLOW_LOGIN_S)
            self._changed.wait_for(lambda: self._may_go(login, 2 - len(login.refused_at)))
            self.check(address)
            login.in_flight += 1
            login.sent.add(url)
        reason = None
        try:
            yield
        except BaseException as error:
            reason = error.fault.reason if isinstance(error, StreamError) else Reason.UNREACHABLE
            raise
        finally:
            with self._changed:
                login.in_flight -= 1
                self._note_answer(login, url, reason)
                self._changed.notify_all()

    def refused(self, address: Address) -> None:
        """Note that this camera now waits for `claim_retry`."""
        with self._changed:
            login, host = self._login(address), self._hosts[address.host]
            now = self._clock.monotonic()
            login.waiting.add(address.url)
            login.released.discard(address.url)
            if now - host.tried_at > _LOCK_OUT_S:
                host.has_retried = False
            if address.url in login.sent or address.url != address.public_url:
                login.sent.discard(address.url)
                host.refused_at = [*host.refused_at[-_MOST_REFUSALS:], now]
                host.tried_at, host.last_refused = now, address.url
            elif now - host.tried_at > _FIRST_PASSWORD_DELAY_S:
                host.tried_at = now

    def claim_retry(self, address: Address) -> bool:
        """Whether this waiting camera may try again now."""
        with self._changed:
            login, host = self._login(address), self._hosts[address.host]
            now = self._clock.monotonic()
            if address.url in login.released:
                return True
            due = host.retry_at(has_worked=login.has_worked and address.url not in login.forbidden)
            if now < due + _HEAD_START_S * (address.url == host.last_refused):
                return False
            host.tried_at, host.has_retried = now, True
            login.open_to(address.url)
            return True

    def accepted(self, address: Address) -> None:
        """Note that this camera plays. If it had to wait, its host's others may get in now too."""
        with self._changed:
            login = self._login(address)
            login.has_worked = True
            login.sent.discard(address.url)
            if address.url in login.waiting:
                login.waiting.remove(address.url)
                if address.url not in login.released:
                    login.released = set(login.waiting)
                    self._hosts.pop(address.host, None)

    def _login(self, address: Address) -> _Login:
        return self._logins.setdefault((address.host, address.username, address.password), _Login())

    def _may_go(self, login: _Login, most_in_flight: int) -> bool:
        is_trusted = self._clock.monotonic() < login.trusted_until
        return is_trusted or login.in_flight < max(1, most_in_flight)

    def _note_answer(self, login: _Login, url: str, reason: Reason | None) -> None:
        now = self._clock.monotonic()
        if reason is None:
            login.open_to(url)
            login.forbidden = (login.forbidden | login.refused_at.keys()) - {url}
            login.trusted_until, login.refused_at = now + _TRUSTED_S, {}
            login.admitted.add(url)
        elif reason is not Reason.WRONG_PASSWORD or url in login.forbidden:
            return
        elif now < login.trusted_until and url not in login.admitted:
            login.forbidden.add(url)
        else:
            login.trusted_until, login.refused_at[url] = -math.inf, now
            if url in login.admitted:
                login.admitted.remove(url)
                login.closed_until = now + _FIRST_PASSWORD_DELAY_S
            elif len(login.refused_at) > 1:
                login.doubted_until = now + _FIRST_PASSWORD_DELAY_S
