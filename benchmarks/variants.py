"""The clips as worse cameras would show them, and scenes that the clips lack. All are simulated."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from itertools import cycle, islice, pairwise
from pathlib import Path

import cv2
import numpy as np

from benchmarks.encoding import encode, rates
from plumewatch.cameras.recordings import every_frame
from plumewatch.vision.boxes import Picture
from plumewatch.vision.pictures import read_picture, resize

Change = Callable[[Picture, float], Picture]
SKY_S = 30
SKY_FPS = 8
INSET_MIDDLE = (0.6, 0.62)
# What follows the switch is longer than an alert lasts unseen.
TURNS_GREY_S = 10
_GREY_UNTIL_S = 45
_SLOWER = 30
_SLOW_S = 60
_SLOW_FPS = 4


def rewrite(
    source: Path,
    target: Path,
    change: Change,
    rate_share: float | None = None,
    limit_s: float = np.inf,
) -> None:
    """A clip with every picture changed; `change` also gets its time."""
    fps, bit_rate = rates(source)

    def pictures() -> Iterator[Picture]:
        for frame in every_frame(source):
            if frame.time_s > limit_s:
                return
            yield change(frame.picture(), frame.time_s)

    encode(target, pictures(), fps, round(bit_rate * rate_share) if rate_share else None)


def turn_grey(source: Path, target: Path) -> None:
    """A clip, played again and again, whose camera switches to infrared at `TURNS_GREY_S`."""
    fps, _ = rates(source)
    frames = islice(cycle(every_frame(source)), round(_GREY_UNTIL_S * fps))
    pictures = (
        (unchanged if number < TURNS_GREY_S * fps else infrared)(frame.picture(), 0)
        for number, frame in enumerate(frames)
    )
    encode(target, pictures, fps)


def slow_down(source: Path, target: Path) -> None:
    """A clip's start, as slow as a distant plume is. Each frame fades into the next."""
    steps = round(_SLOWER * _SLOW_FPS / rates(source)[0])
    pictures = (
        cv2.addWeighted(a, 1 - step / steps, b, step / steps, 0)
        for a, b in pairwise(frame.picture() for frame in every_frame(source))
        for step in range(steps)
    )
    encode(target, islice(pictures, _SLOW_S * _SLOW_FPS), Fraction(_SLOW_FPS))


def unchanged(picture: Picture, _: float) -> Picture:
    return picture


def mirrored(picture: Picture, _: float) -> Picture:
    return cv2.flip(picture, 1)


def darkened(picture: Picture, _: float) -> Picture:
    """The picture at half its brightness."""
    return cv2.convertScaleAbs(picture, alpha=0.5)


def infrared(picture: Picture, _: float) -> Picture:
    """The picture in grey, with everything over two thirds of white blown out."""
    grey = cv2.convertScaleAbs(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), alpha=1.5)
    return cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)


def shaken(picture: Picture, time_s: float) -> Picture:
    """The picture from a pole in the wind: moved by up to 1.5% each way, a few times a second."""
    height, width = picture.shape[:2]
    x, y = (
        0.0075 * (np.sin(fast * time_s) + np.sin(slow * time_s))
        for fast, slow in ((17, 5), (13, 7))
    )
    move = np.array([[1, 0, x * width], [0, 1, y * height]])
    return cv2.warpAffine(picture, move, (width, height), borderMode=cv2.BORDER_REPLICATE)


def fogged(picture: Picture, time_s: float) -> Picture:
    """The picture in fog that closes in over 20 s, thickest at the top, in banks that drift."""
    height, width = picture.shape[:2]
    y, x = np.mgrid[0:1:24j, 0:1:24j]
    banks = 1 + 0.25 * np.sin(7 * x + 3 * y - time_s / 3) * np.cos(5 * y + time_s / 7)
    depth = 1.5 * min(time_s / 20, 1) * (1.4 - y) * banks
    clear = cv2.resize(
        np.exp(-depth).astype(np.float32), (width, height), interpolation=cv2.INTER_CUBIC
    )
    air = np.full_like(picture, np.clip(1.5 * picture[::8, ::8].mean(), 50, 210))
    return cv2.blendLinear(picture, air, clear, 1 - clear)


def sky(photo: Path) -> Iterator[Picture]:
    """A photo of clouds that drift by 0.5% of the picture a second, and slowly change shape."""
    picture, rng = resize(read_picture(photo), 432, 768), np.random.default_rng(0)
    rows, columns = np.indices((360, 640), np.float32)
    swell = [
        cv2.resize(
            rng.normal(size=(6, 9)).astype(np.float32), (640, 360), interpolation=cv2.INTER_CUBIC
        )
        for _ in "xy"
    ]
    for number in range(SKY_S * SKY_FPS):
        time_s = number / SKY_FPS
        x, y = columns + 12 + time_s * (3.2 + 0.4 * swell[0]), rows + 36 + time_s * 0.4 * swell[1]
        yield cv2.remap(picture, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


def inset(scene: Picture, width_share: float) -> Change:
    """A change that blends each picture into a still scene, at that share of its width."""

    def change(picture: Picture, _: float) -> Picture:
        width = round(width_share * scene.shape[1])
        height = round(width * picture.shape[0] / picture.shape[1])
        top, left = (
            round(INSET_MIDDLE[1] * scene.shape[0]) - height // 2,
            round(INSET_MIDDLE[0] * scene.shape[1]) - width // 2,
        )
        edges = [np.minimum(np.arange(n), np.arange(n)[::-1]) / (0.08 * n) for n in (height, width)]
        cover = np.minimum.outer(*edges).clip(0, 1)[..., None]
        whole = scene.copy()
        under = whole[top : top + height, left : left + width]
        under[:] = under * (1 - cover) + resize(picture, height, width) * cover
        return whole

    return change
