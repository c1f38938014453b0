"""What one camera costs on this machine, and how many that comes to."""

import socket
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import av
import av.error
from av.video.reformatter import VideoReformatter

from plumewatch.assets import SAMPLE_FIRE
from plumewatch.cameras.recordings import every_frame
from plumewatch.cameras.sampler import Pace, Sampler
from plumewatch.cameras.streams import READ_TIMEOUT_S, Stream, open_file
from plumewatch.errors import InputError
from plumewatch.judgement.judge import Judge
from plumewatch.judgement.policy import Policy
from plumewatch.judgement.rules import Rules
from plumewatch.judgement.tamper import TamperCheck
from plumewatch.vision.boxes import Picture
from plumewatch.vision.detector import Detector
from plumewatch.worker.looks import Look
from plumewatch.worker.worker import VerifierModels

# Keyframes come in bursts, and work that is interleaved runs slower than it does here.
USABLE_SHARE = 0.7
# With the shipped networks. A camera has its earlier views, among other things.
_BASE_BYTES, _CAMERA_BYTES = 450e6, 6e6
_HELD_FRAMES, _HELD_S = 4, 12
_ABLAZE_S = 10.0
_RECEIVING_S, _TIMED_S, _LONGEST_S = 6.0, 3.0, 30.0


@dataclass(frozen=True)
class Cost:
    """Of one camera in one mode."""

    cores: dict[str, float]
    """By stage."""
    looks_per_s: float
    decoding_share: float
    """Of the time, waiting for the GPU included."""

    @property
    def total(self) -> float:
        return sum(self.cores.values())


@dataclass(frozen=True)
class Capacity:
    cameras: int
    """Quiet ones, with room for one of them to burn."""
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
    # First, since the thread that sends it could not say what is wrong with the file.
    with open_file(clip, trusted=True):
        receiving, camera_bytes = _receiving_cost(clip)
    # The first round pays for what each library does once.
    _, quiet, burning = (
        _cost(clip, detector, models, pace, nvdec, receiving, w) for w in (False, False, True)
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
    clip: Path,
    detector: Detector,
    models: VerifierModels,
    pace: Pace,
    nvdec: bool,
    receiving: float,
    watching: bool,
) -> Cost:
    """The service's own sampling and judgement, held in one mode."""
    spent_s, passed_s = defaultdict[str, float](float), defaultdict[str, float](float)

    @contextmanager
    def stage(name: str) -> Iterator[None]:
        began_s, began_at = time.process_time(), time.monotonic()
        yield
        passed_s[name] += time.monotonic() - began_at
        spent_s[name] += time.process_time() - began_s

    watch, check = Judge(Rules(), Policy(), str, time.monotonic), TamperCheck(Pace().patrol_s)
    judge_crops = models.verifier.judge if models.verifier else None
    scaler, looks, span_s = VideoReformatter(), 0, 0.0
    with open_file(clip, trusted=True) as stream:
        sampler = Sampler(stream.codec, pace, nvdec=nvdec)
        for packet in stream.packets():
            if packet.time_s > _LONGEST_S:
                break
            span_s = packet.time_s + stream.frame_s
            sampler.buffer.add(packet)
            with stage("decoding"):
                frames = sampler.take(watching).frames if sampler.may_be_due(watching) else ()
            for frame in frames:
                with stage("scaling"):
                    look = Look(frame, watch, detector, scaler)
                with stage("detecting"):
                    found = look.detect(detector, watch.rules.track_score)
                with stage("judging"):
                    look.judge(watch, frame.time_s, found, judge_crops, models.changes)
                    check.observe(frame.time_s, look.grey)
                looks += 1
    if looks < 2:
        raise InputError("the recording must hold several seconds of intact video")
    shares = {name: seconds / span_s for name, seconds in spent_s.items()}
    return Cost({"receiving": receiving} | shares, looks / span_s, passed_s["decoding"] / span_s)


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
