"""Where the common makes of camera keep their streams."""

from dataclasses import dataclass

from plumewatch.errors import InputError


@dataclass(frozen=True)
class Make:
    """The URL templates of one make of camera.

    In them, `{channel}` is a recorder's channel from 1, and `{channel2}` has two digits.
    """

    name: str
    main: str
    sub: str
    """The smaller stream, which costs less to decode and shows less."""
    hint: str


MAKES = (
    Make(
        "Hikvision",
        "rtsp://{host}/Streaming/Channels/{channel}01",
        "rtsp://{host}/Streaming/Channels/{channel}02",
        "Switch H.264+ and H.265+ off.",
    ),
    Make(
        "Dahua",
        "rtsp://{host}/cam/realmonitor?channel={channel}&subtype=0",
        "rtsp://{host}/cam/realmonitor?channel={channel}&subtype=1",
        "Switch Smart Codec off. Amcrest cameras have the same URLs.",
    ),
    Make(
        "Axis",
        "rtsp://{host}/axis-media/media.amp?videocodec=h264&camera={channel}",
        "rtsp://{host}/axis-media/media.amp?videocodec=h264&camera={channel}&resolution=1280x720",
        "Switch Zipstream's dynamic GOP off.",
    ),
    Make(
        "Reolink",
        "rtsp://{host}/Preview_{channel2}_main",
        "rtsp://{host}/Preview_{channel2}_sub",
        "Switch RTSP on in the camera's network settings.",
    ),
    Make(
        "Tapo",
        "rtsp://{host}/stream1",
        "rtsp://{host}/stream2",
        "Use the Camera Account from the app's advanced settings, not the TP-Link login.",
    ),
)


def stream_url(make: str, host: str, channel: int = 1, *, sub: bool = False) -> str:
    known = next((known for known in MAKES if known.name.casefold() == make.casefold()), None)
    if known is None:
        raise InputError(f"the make must be one of {', '.join(known.name for known in MAKES)}")
    if not host or set(host) & set("/?@"):
        raise InputError("the host must be an address alone, such as 192.0.2.10 or 192.0.2.10:554")
    template = known.sub if sub else known.main
    return template.format(host=host, channel=channel, channel2=f"{channel:02}")
