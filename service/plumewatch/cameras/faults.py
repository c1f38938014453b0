"""The reasons why a camera cannot be watched."""

from dataclasses import dataclass
from enum import StrEnum

from plumewatch.cameras.address import Address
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
    TOO_LARGE = "too_large"
    CRASHES_DECODER = "crashes_decoder"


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


def refused_password(address: Address) -> StreamError:
    needs = "refused the username or password" if address.username else "needs a password"
    return StreamError(Reason.WRONG_PASSWORD, f"{address.host} {needs}")
