"""Opening a live camera of any kind."""

import threading
from contextlib import AbstractContextManager, nullcontext

from plumewatch.cameras.retry import Turn
from plumewatch.cameras.rtsp import open_rtsp
from plumewatch.cameras.sampler import Pace
from plumewatch.cameras.source import Source
from plumewatch.cameras.streams import Live
from plumewatch.cameras.web import open_http


def connect(
    source: Source, pace: Pace, stop: threading.Event, turn: Turn = nullcontext
) -> AbstractContextManager[Live]:
    """Open a camera's stream, or raise `StreamError`.

    Setting `stop` ends a camera that is polled between two pictures.
    """
    if source.address.is_rtsp:
        return open_rtsp(source, pace.frame_gap_s, turn)
    return open_http(source, pace, stop, turn)
