"""The reasons why a camera cannot be watched."""

from dataclasses import dataclass
from enum import StrEnum

from plumewatch.cameras.address import Address
from plumewatch.errors import InputError


class Reason(StrEnum):
    """Why a camera gives no usable video."""

    UNREACHABLE = "unreachable"
    WRONG_PASSWORD = "wrong_password"
    UNSUPPORTED_LOGIN = "unsupported_login"
    WRONG_PATH = "wrong_path"
    NO_VIDEO = "no_video"
    UNSUPPORTED_CODEC = "unsupported_codec"
    UNDECODABLE = "undecodable"
    STALLED = "stalled"
    BEHIND = "behind"
    NOT_ANALYSED = "not_analysed"
    TOO_LARGE = "too_large"
    CRASHES_DECODER = "crashes_decoder"
    NO_WORKER = "no_worker"


FIXES: dict[str, str] = {
    Reason.UNREACHABLE: "Check its power, cable and address, and that RTSP is switched on in it.",
    Reason.WRONG_PASSWORD: (
        "Type the camera's own username and password again. After several wrong ones a camera "
        "may block this machine for half an hour."
    ),
    Reason.UNSUPPORTED_LOGIN: (
        "Run `pip install --upgrade 'av<20'` in Plumewatch's environment and restart it, or set "
        "the camera's RTSP digest algorithm to MD5."
    ),
    Reason.WRONG_PATH: "Take the URL from the template for its make, and check the channel.",
    Reason.NO_VIDEO: "Give the URL of a video stream, not that of the camera's web page.",
    Reason.UNSUPPORTED_CODEC: "Set the stream to H.264 or H.265.",
    Reason.UNDECODABLE: "Use TCP, lower its bit rate, and switch its stream encryption off.",
    Reason.STALLED: "Restart the camera, and set a keyframe every 2 s.",
    Reason.BEHIND: "Lower its bit rate or use its substream, and check the network to it.",
    Reason.NOT_ANALYSED: "This machine is behind: use substreams, or fewer cameras.",
    Reason.TOO_LARGE: "Use its substream.",
    Reason.CRASHES_DECODER: "Set the stream to another codec, or update the camera's firmware.",
    Reason.NO_WORKER: "Add a node to the cluster, or end a drain. Check the camera's node label.",
}
"""What to try first, by reason. A fault of the picture has that in its message."""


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


def unreachable(address: Address, behaviour: str) -> StreamError:
    """The error for a camera that gives no stream, where `behaviour` is what it does instead."""
    return StreamError(Reason.UNREACHABLE, f"{address.host} {behaviour}")


def cannot_connect(address: Address, cause: str) -> StreamError:
    return StreamError(Reason.UNREACHABLE, f"cannot connect to {address.host}: {cause}")


def stalled(waited_s: float) -> StreamError:
    return StreamError(Reason.STALLED, f"no video came for {waited_s:g} s")


def refused_password(address: Address) -> StreamError:
    needs = "refused the username or password" if address.username else "needs a password"
    return StreamError(Reason.WRONG_PASSWORD, f"{address.host} {needs}")


def refusal(address: Address, status: int) -> StreamError:
    """The error for a status of failure, in RTSP or HTTP."""
    if status in (401, 403):
        return refused_password(address)
    if status in (400, 404):
        return StreamError(Reason.WRONG_PATH, f"{address.host} has no stream at this path")
    cause = ": it may have too many viewers" * (status in (429, 453, 500, 503))
    return unreachable(address, f"answered with status {status}{cause}")
