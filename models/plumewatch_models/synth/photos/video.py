"""Real smoke, cut from a fixed camera's video by what it does to the clear first frame."""

from collections.abc import Iterator
from pathlib import Path

import av
import av.error
import cv2
import numpy as np

from plumewatch.errors import InputError
from plumewatch.vision.boxes import Floats
from plumewatch_models.synth.photos.sprites import Sprite

_WIDTH_PX = 480
_INTERVAL_S = 0.5
_MAX_SPRITES = 200
# Grey levels. Less is noise, or a change of exposure.
_LEAST_CHANGE = 8
# Shares of the picture. More than the most is a camera that moved, or smoke without an outline.
_LEAST_AREA = 0.005
_MOST_AREA = 0.6


def cut_smoke(path: Path) -> list[Sprite]:
    """Plumes from all through the video. Anything else that moves in it would be cut too."""
    frames = _frames(path)
    clear, sprites, stride = next(frames, None), [], 1
    for number, frame in enumerate(frames):
        if clear is not None and number % stride == 0 and (sprite := _matte(frame, clear)):
            sprites.append(sprite)
        if len(sprites) > _MAX_SPRITES:
            sprites, stride = sprites[::2], 2 * stride
    if not sprites:
        raise InputError(
            f"{path}: no smoke was found; the camera must be fixed, and the first frame clear"
        )
    return sprites


def _frames(path: Path) -> Iterator[Floats]:
    try:
        with path.open("rb") as file, av.open(file, "r") as container:
            due_s, size = -np.inf, None
            for number, frame in enumerate(container.decode(video=0)):
                time_s = number / 25 if frame.time is None else frame.time
                size = size or (_WIDTH_PX, round(_WIDTH_PX * frame.height / frame.width))
                if time_s >= due_s:
                    due_s = time_s + _INTERVAL_S
                    picture = frame.reformat(*size, "rgb24", interpolation="AREA").to_ndarray()
                    yield np.rot90(picture, round(frame.rotation / 90)).astype(
                        np.float32, order="C"
                    )
    except (av.error.FFmpegError, IndexError):
        raise InputError(f"{path} is damaged, or not a video") from None


def _matte(frame: Floats, clear: Floats) -> Sprite | None:
    change = frame - clear
    change -= np.median(change, axis=(0, 1))
    strength = cv2.GaussianBlur(np.abs(change).mean(2), (0, 0), 2)
    count, parts, facts, _ = cv2.connectedComponentsWithStats(
        (strength > _LEAST_CHANGE).astype(np.uint8)
    )
    if count < 2:
        return None
    largest = 1 + facts[1:, cv2.CC_STAT_AREA].argmax()
    if not _LEAST_AREA < facts[largest, cv2.CC_STAT_AREA] / strength.size < _MOST_AREA:
        return None
    plume = parts == largest
    # Where it hides most, smoke shows nearly its own colour. Elsewhere, its cover is how far each
    # pixel has gone from the ground's colour towards that one.
    tone = frame[plume & (strength >= np.quantile(strength[plume], 0.95))].mean(0)
    towards = tone - clear
    moved, way = (cv2.GaussianBlur((a * towards).sum(2), (0, 0), 1.5) for a in (change, towards))
    region = cv2.GaussianBlur(
        cv2.dilate(plume.astype(np.float32), np.ones((9, 9), np.uint8)), (0, 0), 4
    )
    cover = np.clip(moved / (way + 3 * _LEAST_CHANGE**2), 0, 1) * region
    colour = tone + (frame - tone) * cover[..., None] ** 2
    rows, columns = np.nonzero(region > 0.01)
    return Sprite(
        Sprite.of(colour, cover)
        .layers[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
        .copy()
    )
