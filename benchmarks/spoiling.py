"""Ways to spoil a camera's picture, and harmless changes that resemble them.

Each takes a scene's grey looks, which are 2 s apart and play round, and gives the look at a time.
"""

import io
from collections.abc import Callable, Iterable, Sequence
from functools import partial

import av
import cv2
import numpy as np

from plumewatch.vision.boxes import Floats, Picture

LOOK_S = 2.0
Film = Callable[[float], Picture]
Change = Callable[[Sequence[Picture]], Film]
_FPS = 5
_ENCODED_S = 80
# x264's options: a steady quality, a steady bit rate, and one that never repeats itself.
ENCODERS = {
    "fast": {"preset": "veryfast", "crf": "23"},
    "steady rate": {"preset": "veryfast", "tune": "zerolatency", "b": "200k"},
    "thorough": {"preset": "medium", "crf": "26"},
}


def playing(looks: Sequence[Picture]) -> Film:
    return lambda time_s: looks[int(time_s / LOOK_S) % len(looks)]


def noisy(pixels: Floats | Picture, time_s: float, levels: float = 1.0) -> Picture:
    noise = np.random.default_rng(round(10 * time_s) % 2**32).standard_normal(
        pixels.shape, np.float32
    )
    return np.clip(pixels + levels * noise + 0.5, 0, 255).astype(np.uint8)


def with_clock(grey: Picture, time_s: float) -> Picture:
    text = f"2026-05-01 12:{time_s // 60:02.0f}:{int(time_s % 60):02}"
    scale = grey.shape[1] / 384
    origin = (round(6 * scale), round(14 * scale))
    return cv2.putText(grey.copy(), text, origin, 0, 0.35 * scale, (255,), round(scale))


def encoded(
    film: Film, options: dict[str, str], keyframe_gap_s: float = LOOK_S, for_s: int = _ENCODED_S
) -> Film:
    """A film that has been through H.264 at one and a half times its size."""
    height, width = film(0).shape
    file, size = io.BytesIO(), (width * 3 // 4 * 2, height * 3 // 4 * 2)
    with av.open(file, "w", "matroska") as container:
        gap = {"g": str(round(keyframe_gap_s * _FPS)), "sc_threshold": "0", "threads": "1"}
        stream = container.add_stream("h264", _FPS, options | gap)
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = *size, "yuv420p"
        for number in range(for_s * _FPS):
            grey = np.asarray(cv2.resize(film(number / _FPS), size), np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(grey, "gray")))
        container.mux(stream.encode())
    file.seek(0)
    with av.open(file, "r") as container:
        frames: Iterable[av.VideoFrame] = container.decode(video=0)
        looks = [
            frame.reformat(width, height, "gray", interpolation="AREA").to_ndarray().astype("u1")
            for number, frame in enumerate(frames)
            if number % round(LOOK_S * _FPS) == 0
        ]
    return playing(looks)


def frozen(encoder: str, looks: Sequence[Picture]) -> Film:
    return encoded(partial(with_clock, looks[0]), ENCODERS[encoder])


def card(kind: str, looks: Sequence[Picture]) -> Film:
    height, width = looks[0].shape

    def draw(time_s: float) -> Picture:
        grey = np.full((height, width), 0 if kind == "bouncing" else 45, np.uint8)
        x, y = width // 2 - 95, height // 2
        if kind == "bouncing":
            x, y = (round(abs(time_s * 17 % (2 * n) - n)) for n in (width - 190, height - 40))
        if kind == "logo":
            grey += np.linspace(0, 60, height, dtype=np.uint8)[:, None]
            cv2.circle(grey, (width // 2, height // 4), height // 6, (200,), -1)
        cv2.putText(grey, "NO VIDEO", (x, y + 32), 0, 1.3, (255,), 3)
        return with_clock(grey, time_s)

    return encoded(draw, ENCODERS["fast"])


def covered(side: str, level: int, looks: Sequence[Picture]) -> Film:
    """A film in which something out of focus covers half of the lens."""
    y, x = np.meshgrid(*(np.linspace(0, 1, n) for n in looks[0].shape), indexing="ij")
    depth = {"left": x, "right": 1 - x, "top": y, "bottom": 1 - y, "corner": (x + y) / 2}[side]
    opacity = np.clip((0.5 - depth) / 0.06 + 0.5, 0, 1).astype(np.float32)
    cover, film = (level * (0.8 + 0.4 * y * x)).astype(np.float32), playing(looks)
    return lambda t: noisy(film(t) * (1 - opacity) + cover * opacity, t)


def mostly(spoils: Sequence[Callable[[Picture], Picture]], looks: Sequence[Picture]) -> Film:
    """A film that is spoilt for 28 s of every 30, in each way by turns."""
    film = playing(looks)
    return lambda t: noisy(spoils[int(t / 6) % len(spoils)](film(t)) if t % 30 < 28 else film(t), t)


def black(grey: Picture) -> Picture:
    return grey // 40


def white(grey: Picture) -> Picture:
    return np.asarray(255 - (255 - grey) // 40, np.uint8)


def blurred(grey: Picture) -> Picture:
    return np.asarray(cv2.GaussianBlur(grey, (0, 0), 5), np.uint8)


def aimed(place: Callable[[float], tuple[float, float]], looks: Sequence[Picture]) -> Film:
    """A view of 60 % of the scene, which is mirrored beyond its edges. `place` is in views."""
    film, (height, width) = playing(looks), looks[0].shape

    def view(time_s: float) -> Picture:
        x, y = place(time_s)
        move = np.array([[0.6, 0, 0.6 * x * width], [0, 0.6, 0.6 * y * height]])
        flags, border = cv2.WARP_INVERSE_MAP | cv2.INTER_CUBIC, cv2.BORDER_REFLECT
        grey = cv2.warpAffine(film(time_s), move, (width, height), flags=flags, borderMode=border)
        return with_clock(noisy(np.asarray(grey, np.uint8), time_s), time_s)

    return view


def panning(views_a_second: float, reach: float) -> Change:
    return partial(aimed, lambda t: (reach - abs(t * views_a_second % (2 * reach) - reach), 0.3))


def touring(stops: int, dwell_s: float) -> Change:
    places = [(0.0, 0.3), (0.67, 0.6), (0.4, 0.0)]
    return partial(aimed, lambda t: places[int(t / dwell_s + 1) % stops])


def dusk(looks: Sequence[Picture]) -> Film:
    """A film whose top half goes black in five minutes, while the rest dims."""
    film, rows = playing(looks), np.linspace(-6, 6, len(looks[0]), dtype=np.float32)[:, None]
    night = 0.5 * np.clip(rows, 0, 1)
    return lambda t: noisy(film(t) * (night + (1 - night) * max(1 - t / 300, 0)), t)


def infrared(looks: Sequence[Picture]) -> Film:
    """A film in which a lamp suddenly lights what is near, and the distance is black."""
    film, rows = playing(looks), np.linspace(-0.6, 1.3, len(looks[0]), dtype=np.float32)[:, None]
    return lambda t: noisy(np.sqrt(film(t) / np.float32(255)) * 200 * np.clip(rows, 0.03, 1), t, 2)


def fog(looks: Sequence[Picture]) -> Film:
    """A film in which fog hides the distance, at the top, within five minutes."""
    film, rows = playing(looks), np.linspace(1.3, 0.1, len(looks[0]), dtype=np.float32)[:, None]
    return lambda t: noisy(
        film(t) + (170.0 - film(t)) * np.minimum(rows * min(t / 300, 1), 0.95), t
    )


def lorry(looks: Sequence[Picture]) -> Film:
    """A film with a white lorry, lettered and on wheels, over two fifths of the picture."""
    film, (height, width) = playing(looks), looks[0].shape
    top, bottom, end = height // 5, height * 7 // 8, width * 3 // 5

    def parked(time_s: float) -> Picture:
        grey = film(time_s).copy()
        grey[top:bottom, :end] = 215
        cv2.putText(grey, "FREIGHT", (end // 8, height // 2), 0, width / 384, (60,), 2)
        for x in (end // 5, end * 4 // 5):
            cv2.circle(grey, (x, bottom), height // 10, (25,), -1)
        return noisy(grey, time_s)

    return parked


def still_room(keyframe_gap_s: float, looks: Sequence[Picture]) -> Film:
    """A film in which only a clock and sensor noise move, so the encoder skips most blocks."""
    options = {"preset": "veryfast", "crf": "32"}
    return encoded(lambda t: with_clock(noisy(looks[0], t, 1.5), t), options, keyframe_gap_s)


_SIDES = ("left", "right", "top", "bottom", "corner")
FAULTS: dict[str, Change] = {
    **{f"card, {kind}": partial(card, kind) for kind in ("plain", "logo", "bouncing")},
    **{f"frozen, {encoder}": partial(frozen, encoder) for encoder in ENCODERS},
    **{f"dark cover, {side}": partial(covered, side, 12) for side in _SIDES},
    **{f"pale cover, {side}": partial(covered, side, 150) for side in ("left", "bottom")},
    **{f"mostly {how.__name__}": partial(mostly, [how]) for how in (black, white, blurred)},
    "each by turns": partial(mostly, [black, blurred, white]),
    "slow pan": panning(0.005, 0.6),
    "pan": panning(0.03, 0.6),
    "fast pan": panning(0.12, 3),
    "tour of 2, 10 s": touring(2, 10),
    "tour of 2, 30 s": touring(2, 30),
    "tour of 3, 6 s": touring(3, 6),
}
HARMLESS: dict[str, Change] = {
    "dusk": dusk,
    "infrared": infrared,
    "fog": fog,
    "lorry": lorry,
}
