"""The limit on wrong tokens from one address."""

from collections import OrderedDict
from dataclasses import dataclass, field

from plumewatch.clock import Clock

MAX_WRONG_TOKENS = 30
WINDOW_S = 60.0
_MAX_ADDRESSES = 10_000


@dataclass
class _Address:
    window_began_s: float
    wrong: int = 0
    known: set[str] = field(default_factory=set)
    """The ids of the tokens that have worked from there. A guesser does not lock them out."""


class WrongTokenLimit:
    """Counts the wrong tokens from each of the addresses that were seen last."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._addresses: OrderedDict[str, _Address] = OrderedDict()

    def admits(self, host: str, token_id: str | None) -> bool:
        """Count a token, which was wrong if it has no id, and say whether to answer it."""
        now_s = self._clock.monotonic()
        address = self._addresses.setdefault(host, _Address(now_s))
        self._addresses.move_to_end(host)
        if len(self._addresses) > _MAX_ADDRESSES:
            self._addresses.popitem(last=False)
        if now_s - address.window_began_s > WINDOW_S:
            address.wrong, address.window_began_s = 0, now_s
        if address.wrong >= MAX_WRONG_TOKENS:
            return token_id in address.known
        if token_id:
            address.known.add(token_id)
        else:
            address.wrong += 1
        return True
