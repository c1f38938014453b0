"""A recording as a live camera."""

import threading
import time
from pathlib import Path
from typing import Self

import av
import av.error

from tests.support.network import PATIENCE_S


class Publisher:
    """Sends a file's packets to an RTSP server at their own pace, over and over."""

    def __init__(
        self, clip: Path, url: str, *, persistent: bool = False, clock: float = 1, speed: float = 1
    ) -> None:
        """A `persistent` one connects again whenever the server goes away.

        Its timestamps run at `clock` times their rate, and it sends at `speed` times its pace.
        """
        self._persistent, self._clock, self._speed = persistent, clock, speed
        self.clip = clip
        """Set it to change scenes at once. Both clips must come from the same encoder."""
        self.url = url
        self.frozen = self.held = False
        """While either is set, the connection stays open and no video is sent."""
        self._stop, self._live = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        assert self._live.wait(PATIENCE_S), f"{self.url} was not published"
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()

    def _run(self) -> None:
        while not self._stop.is_set():
            try:
                self._publish()
            except av.error.FFmpegError:
                if not self._persistent:
                    raise
                self._stop.wait(0.5)

    def _publish(self) -> None:
        with av.open(self.url, "w", "rtsp", options={"rtsp_transport": "tcp"}) as output:
            with av.open(self.clip) as source:
                track = output.add_stream_from_template(source.streams.video[0])
            began_at, start_s = time.monotonic(), 0.0
            while not self._stop.is_set():
                with av.open(playing := self.clip) as source:
                    end_s = start_s
                    for packet in source.demux(video=0):
                        if packet.dts is None or packet.pts is None or not packet.time_base:
                            continue
                        shift = round(start_s / packet.time_base)
                        packet.dts, packet.pts = packet.dts + shift, packet.pts + shift
                        due_s = float(packet.dts * packet.time_base)
                        shown = packet.pts + (packet.duration or 1)
                        end_s = max(end_s, float(shown * packet.time_base))
                        if self._stop.wait(began_at + due_s / self._speed - time.monotonic()):
                            return
                        if not (self.frozen or self.held):
                            packet.dts = round(packet.dts * self._clock)
                            packet.pts = round(packet.pts * self._clock)
                            packet.stream = track
                            output.mux(packet)
                            self._live.set()
                        if playing != self.clip:
                            break
                    start_s = end_s
