"""One line of `plumewatch doctor`."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    result: Literal["ok", "note", "FAIL"]
    subject: str
    message: str
    fix: str | None = None
