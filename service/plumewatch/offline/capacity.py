"""What one camera costs on this machine, and how many that comes to."""

import socket
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

import av
import av.error

from plumewatch.assets import SAMPLE_FIRE
from plumewatch.cameras.recordings import every_frame
from plumewatch.cameras.sampler import Pace, Sampler
from plumewatch.cameras.streams import READ_TIMEOUT_S, Stream, open_file
from plumewatch.errors import InputError
from plumewatch.judgement.policy import Policy
from plumewatch.judgement.rules import Rules
from plumewatch.vision.boxes import Picture
from plumewatch.vision.detector import Detector
from plumewatch.worker.direct_verifier import DirectVerifier
from plumewatch.worker.pipeline import Networks, Pipeline
from plumewatch.worker.worker import VerifierModels

# Keyframes come in bursts, and work that is interleaved runs slower than it does here.
USABLE_SHARE = 0.7
# With the shipped networks. A camera has its earlier pictures, among other things.
_BASE_BYTES = 450e6
_CAMERA_BYTES = 6e6
_HELD_FRAMES = 4
_HELD_S = 12
_ABLAZE_S = 10.0
_RECEIVING_S = 6.0
_TIMED_S = 3.0
_LONGEST_S = 30.0
_STAGES = {"decode": "decoding", "scale": "scaling", "inference": "detecting", "judge": "judging"}


@dataclass(frozen=True)
class Cost:
    """What one camera costs in one mode."""

    cores: dict[str, float]
    """The share of a core that each stage takes."""
    looks_per_s: float
    decoding_share: float
    """The share of the time that decoding takes, waiting for the GPU included."""

    @property
    def total(self) -> float:
        return sum(self.cores.values())


@dataclass(frozen=True)
class Capacity:
    """How many cameras of one kind fit on this machine, and what limits that."""

    cameras: int
    """The number of quiet cameras, with room for one of them to burn."""
    limit: str
    by_limit: dict[str, int]
    quiet: Cost
    burning: Cost
    camera_bytes: int
    device_fps: float


def measure(
    clip: Path,
    detector: Detector,
    models: VerifierModels,
    pace: Pace,
    nvdec: bool,
    cores: int,
    free_bytes: int,
) -> Capacity:
    """Time each stage on a recording, and work out how many such cameras fit."""
    # First, since the thread that sends it could not say what is wrong with the file.
    with open_file(clip, trusted=True):
        receiving, camera_bytes = _receiving_cost(clip)
    verifier = DirectVerifier(models.verifier).judge if models.verifier else None
    networks = Networks(detector, verifier, models.changes)
    # The first round pays for what each library does once.
    _, quiet, burning = (
        _cost(clip, networks, pace, nvdec, receiving, watching) for watching in (False, False, True)
    )
    device_fps = throughput(detector, detector.runtime.max_batch, _TIMED_S)
    by_limit = {
        "the processor": (USABLE_SHARE * cores - burning.total) / quiet.total + 1,
        "memory": (free_bytes - _BASE_BYTES) / camera_bytes,
    }
    if detector.runtime.on_gpu:
        by_limit["the GPU"] = USABLE_SHARE * device_fps / quiet.looks_per_s
        # As if it had one decoding engine, which is all that most have.
        by_limit["NVDEC"] = USABLE_SHARE / quiet.decoding_share
    counts = {name: max(0, int(count)) for name, count in by_limit.items()}
    limit = min(counts, key=counts.__getitem__)
    return Capacity(counts[limit], limit, counts, quiet, burning, camera_bytes, device_fps)


def sample_fire() -> Picture:
    """A frame of the sample recording in which its fire is well alight."""
    return next(frame for frame in every_frame(SAMPLE_FIRE) if frame.time_s >= _ABLAZE_S).picture()


def throughput(detector: Detector, batch: int, duration_s: float) -> float:
    """Frames a second from host memory to boxes, with every lane busy, and a fire in each frame."""
    picture = sample_fire()
    fit = detector.fit(*picture.shape[:2])
    canvases, end_at = [fit.place(picture)] * batch, time.monotonic() + duration_s

    def run(_: int) -> int:
        frames = 0
        while not frames or time.monotonic() < end_at:
            frames += len([detector.select(rows, fit) for rows in detector.infer(canvases)])
        return frames

    began_at, lanes = time.monotonic(), len(detector.runtime.lanes)
    with ThreadPoolExecutor(lanes) as pool:
        return sum(pool.map(run, range(lanes))) / (time.monotonic() - began_at)


def _cost(
    clip: Path, networks: Networks, pace: Pace, nvdec: bool, receiving: float, watching: bool
) -> Cost:
    """What the service's own pipeline costs on this recording, when it is held in one mode."""
    spent_s, passed_s = defaultdict[str, float](float), defaultdict[str, float](float)

    @contextmanager
    def stage(name: str) -> Iterator[None]:
        began_s, began_at = time.process_time(), time.monotonic()
        yield
        passed_s[name] += time.monotonic() - began_at
        spent_s[name] += time.process_time() - began_s

    pipeline = Pipeline(networks, Rules(), Policy(), timing=stage)
    with open_file(clip, trusted=True) as stream:
        sampler = Sampler(stream.codec, pace, nvdec=nvdec)
        packets = takewhile(lambda packet: packet.time_s <= _LONGEST_S, stream.packets())
        looks = len(list(pipeline.play(sampler, packets, watching=watching)))
    if looks < 2 or sampler.buffer.newest is None:
        raise InputError("the recording must hold several seconds of intact video")
    span_s = sampler.buffer.newest.time_s + stream.frame_s
    shares = {shown: spent_s[name] / span_s for name, shown in _STAGES.items()}
    return Cost({"receiving": receiving} | shares, looks / span_s, passed_s["decode"] / span_s)


def _receiving_cost(clip: Path) -> tuple[float, int]:
    """The share of a core that reading it as RTSP over loopback takes, and a camera's memory."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        url = f"rtsp://127.0.0.1:{free.getsockname()[1]}/bench"
    sender = threading.Thread(target=_send, args=(clip, url), daemon=True)
    sender.start()
    options = {"rtsp_flags": "listen", "rtsp_transport": "tcp", "listen_timeout": "10"}
    try:
        container = av.open(url, "r", "rtsp", options=options, timeout=(None, READ_TIMEOUT_S))
    except av.error.FFmpegError:
        raise InputError("its video cannot be sent as RTSP: give H.264 or H.265") from None
    with container:
        stream = Stream(container, READ_TIMEOUT_S)
        began_s, sizes = time.thread_time(), [(p.time_s, p.data.size) for p in stream.packets()]
        spent_s, context = time.thread_time() - began_s, stream.codec.context
    span_s = max(sizes, default=(0.0, 0))[0] + stream.frame_s
    buffered = _HELD_S * sum(size for _, size in sizes) / span_s
    frames = _HELD_FRAMES * 1.5 * context.width * context.height
    return spent_s / span_s, round(_CAMERA_BYTES + buffered + frames)


def _send(clip: Path, url: str) -> None:
    time.sleep(0.5)
    with (
        open_file(clip, trusted=True) as stream,
        av.open(url, "w", "rtsp", options={"rtsp_transport": "tcp"}) as output,
    ):
        assert stream.codec.template is not None
        track, began_at = output.add_stream_from_template(stream.codec.template), time.monotonic()
        for packet in stream.packets():
            if packet.time_s > _RECEIVING_S:
                break
            time.sleep(max(0.0, began_at + packet.time_s - time.monotonic()))
            packet.data.stream = track
            output.mux(packet.data)
