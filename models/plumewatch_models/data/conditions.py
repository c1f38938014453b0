"""What weather, darkness and cameras do to an 8-bit RGB picture. Nothing in it moves."""

import av
import cv2
import numpy as np
from numpy.random import Generator

from plumewatch.vision.boxes import Floats, Picture

LUMA = np.array([0.299, 0.587, 0.114], np.float32)
# A sensor without its infrared filter is most sensitive at the red end.
_INFRARED_MIX = np.array([[0.5, 0.38, 0.12]] * 3, np.float32)
_LEVELS = np.linspace(0, 1, 256)


def to_pixels(picture: Floats) -> Picture:
    """Values in 0..255 as 8 bits."""
    return np.asarray(np.clip(picture + 0.5, 0, 255), np.uint8)


def blotches(shape: tuple[int, ...], cells: int, rng: Generator) -> Floats:
    """A smooth (H, W) field of about unit deviation, with `cells` hills across it."""
    coarse = rng.normal(size=(cells, cells)).astype(np.float32)
    return np.asarray(cv2.resize(coarse, shape[1::-1], interpolation=cv2.INTER_CUBIC), np.float32)


def grain(picture: Picture, deviation: float, rng: Generator) -> Picture:
    """The picture with sensor noise, in any bands and any whole-number type."""
    noisy = picture + deviation * rng.standard_normal((*picture.shape[:2], 1), np.float32)
    grainy: Picture = np.clip(noisy + 0.5, 0, np.iinfo(picture.dtype).max).astype(picture.dtype)
    return grainy


def night(picture: Picture, rng: Generator) -> Picture:
    """The picture by night: dark but for what shines, noisy, and tinted by a lamp or the moon."""
    floor, knee = rng.uniform(0.15, 0.5), rng.uniform(3, 6)
    gains = (floor + (1 - floor) * _LEVELS**knee).astype(np.float32)
    # By the brightest band, so that a flame keeps its colour.
    gain = cv2.LUT(picture.max(2), gains)[..., None]
    warmth = rng.uniform(-0.1, 0.3) * (1 - gain) * np.array([1, 0, -1.5], np.float32)
    return grain(to_pixels(picture * gain * (1 + warmth)), rng.uniform(1, 5), rng)


def infrared(picture: Picture, rng: Generator) -> Picture:
    """The picture in infrared: grey, brightest in the camera's beam, with highlights blown."""
    height, width = picture.shape[:2]
    rows, columns = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    beam = 1 - rng.uniform(0, 0.3) * (rows**2 + columns**2).astype(np.float32)
    curve = to_pixels(255 * (_LEVELS * rng.uniform(1.1, 1.7)) ** rng.uniform(1, 1.8))
    grey = cv2.LUT(cv2.transform(picture, _INFRARED_MIX), curve)
    bloom = cv2.GaussianBlur(cv2.threshold(grey, 245, 255, cv2.THRESH_BINARY)[1], (0, 0), 2)
    lit = np.maximum(grey * beam[..., None], bloom * np.float32(rng.uniform(0.6, 1.4)))
    return grain(to_pixels(lit), rng.uniform(0, 5), rng)


def fog(picture: Picture, rng: Generator) -> Picture:
    """The picture under a veil that thickens towards its top, where things are farther away."""
    distance = np.linspace(1.4, 0.5, picture.shape[0])[:, None] + 0.1 * blotches(
        picture.shape, 3, rng
    )
    clear = np.exp(-rng.uniform(0.5, 1.3) * distance)[..., None]
    air = np.clip(picture.mean() * 1.5, 50, 215) * np.array([0.98, 1.0, 1.03])
    return to_pixels(cv2.GaussianBlur(picture, (0, 0), 0.7) * clear + air * (1 - clear))


def rain(picture: Picture, rng: Generator) -> Picture:
    """A duller picture behind slanting streaks."""
    height, width = picture.shape[:2]
    streaks = np.zeros((height, width), np.uint8)
    fall = np.array([rng.uniform(-0.35, 0.35), 1]) * height * rng.uniform(0.03, 0.08)
    for start in rng.uniform(-0.1, 1.1, (int(rng.integers(250, 700)), 2)) * (width, height):
        top, bottom = np.array([start, start + fall * rng.uniform(0.5, 1.5)]).astype(int).tolist()
        cv2.line(
            streaks, top, bottom, int(rng.integers(30, 120)), max(1, height // 500), cv2.LINE_AA
        )
    cover = cv2.GaussianBlur(streaks, (0, 0), 0.6)[..., None] / 255
    dull = 0.75 * cv2.GaussianBlur(picture, (0, 0), 0.6) + 0.2 * picture.mean()
    return to_pixels(dull * (1 - cover) + 225 * cover)


def h264(picture: Picture, quantiser: int) -> Picture:
    """The picture as a keyframe; a quantiser of 25 is a good stream, and 42 a starved one."""
    height, width = picture.shape[:2]
    even = np.pad(picture, ((0, height % 2), (0, width % 2), (0, 0)), "edge")
    encoder, decoder = av.CodecContext.create("h264", "w"), av.CodecContext.create("h264", "r")
    encoder.height, encoder.width, encoder.pix_fmt = *even.shape[:2], "yuv420p"
    encoder.thread_count = decoder.thread_count = 1
    encoder.options = {"qp": str(quantiser), "preset": "superfast", "tune": "zerolatency"}
    source = av.VideoFrame.from_ndarray(even, "rgb24").reformat(format="yuv420p", threads=1)
    packets = [*encoder.encode(source), *encoder.encode(None), None]
    frame = next(frame for packet in packets for frame in decoder.decode(packet))
    return frame.reformat(format="rgb24", threads=1).to_ndarray()[:height, :width].copy()
