"""Reading a recording to its end, and saying so when part of it could not be seen."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from plumewatch.cameras.decoding import Decoder, Frame
from plumewatch.cameras.faults import Reason, StreamError
from plumewatch.cameras.file_timeline import FileTimeline
from plumewatch.cameras.streams import Stream, open_file

# A recorder often cuts its first or last frame; more than this share is worth an error.
_TOLERATED_LOSS = 0.05


def find_defect(stream: Stream, decoder: Decoder, duration_s: float) -> StreamError | None:
    """The defect of a recording that has been read, if any. Raises if nothing of it was seen."""
    if not decoder.intact:
        raise StreamError(Reason.UNDECODABLE, "it holds no picture that can be decoded")
    tried, stated_s = decoder.intact + decoder.damaged, stream.stated_duration_s
    if decoder.damaged > max(1, _TOLERATED_LOSS * tried):
        message = f"{decoder.damaged} of {tried} decoded frames are damaged, and were not looked at"
    elif stated_s - duration_s > max(1, _TOLERATED_LOSS * stated_s):
        message = f"it is cut off after {duration_s:.1f} of its {stated_s:.1f} s"
    else:
        return None
    return StreamError(Reason.UNDECODABLE, message)


def every_frame(path: Path, *, strict: bool = True) -> Iterator[Frame]:
    """A recording's intact frames, each at its showing time; then, if `strict`, any defect."""
    with open_file(path, trusted=True) as stream:
        decoder, timeline = Decoder(stream.codec), FileTimeline(stream.frame_s)

        def timed(frames: list[Frame]) -> Iterator[Frame]:
            for frame in frames:
                pts = frame.image.pts
                stamp_s = None if pts is None else pts * stream.tick_s
                yield replace(frame, time_s=timeline.advance(stamp_s))

        last = None
        for last in stream.packets():
            yield from timed(decoder.decode(last))
        yield from timed(decoder.drain(last) if last else [])
    defect = find_defect(stream, decoder, last.time_s + stream.frame_s if last else 0.0)
    if defect and strict:
        raise defect
