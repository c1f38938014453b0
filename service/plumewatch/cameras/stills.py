"""A clip made of the frames that were looked at, where the camera's packets cannot give one."""

import io
from collections.abc import Mapping

from plumewatch.cameras.clips import Clip
from plumewatch.cameras.decoding import Frame
from plumewatch.cameras.writing import VideoWriter
from plumewatch.vision.pictures import decode_picture, encode_jpeg

_LONGEST_SIDE_PX = 1280
_LAST_SHOWN_S = 0.25


def still_of(frame: Frame) -> bytes:
    """A frame as a JPEG that is small enough to keep many of."""
    return encode_jpeg(frame.within(_LONGEST_SIDE_PX))


def clip_of_stills(stills: Mapping[float, bytes]) -> Clip:
    """A clip of JPEGs by their times in seconds, each shown until the next."""
    buffer, first_s, last_s = io.BytesIO(), min(stills), max(stills)
    with VideoWriter(buffer) as writer:
        for time_s, jpeg in [*sorted(stills.items()), (last_s + _LAST_SHOWN_S, stills[last_s])]:
            writer.write(decode_picture(jpeg, "a still"), time_s - first_s)
    return Clip(buffer.getvalue(), playable=True)
