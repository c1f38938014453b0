"""One line of `plumewatch doctor`."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Diagnosis:
    """The result of one check, with the way to fix what it found."""

    result: Literal["ok", "note", "FAIL"]
    subject: str
    message: str
    fix: str | None = None
