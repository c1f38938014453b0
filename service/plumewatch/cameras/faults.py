"""The reasons why a camera cannot be watched."""

from dataclasses import dataclass
from enum import StrEnum

from plumewatch.errors import InputError


class Reason(StrEnum):
    UNREACHABLE = "unreachable"
    WRONG_PASSWORD = "wrong_password"
    WRONG_PATH = "wrong_path"
    NO_VIDEO = "no_video"
    UNSUPPORTED_CODEC = "unsupported_codec"
    UNDECODABLE = "undecodable"
    STALLED = "stalled"
    NOT_ANALYSED = "not_analysed"


@dataclass(frozen=True)
class Fault:
    """A reason for programs, and a message for the installer that holds no secret."""

    reason: Reason
    message: str


class StreamError(InputError):
    """A stream that cannot be opened or read any further."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.fault = Fault(reason, message)
