"""Things that cameras see every day, and detectors take for smoke or fire."""

import cv2
import numpy as np
from numpy.random import Generator

from plumewatch.vision.boxes import Floats, Picture
from plumewatch_models.data.conditions import to_pixels

# Sodium, tungsten, white, a tail light and an indicator.
_LAMP_COLOURS = np.array(
    [(1, 0.55, 0.12), (1, 0.75, 0.4), (0.95, 0.97, 1), (1, 0.12, 0.06), (1, 0.45, 0.05)]
)


def _shine(picture: Picture, light: Floats, colour: Floats) -> Picture:
    """Add (H, W) light. Above 1 it spills into every band, as it does in a sensor."""
    spill = np.maximum(light - 1, 0)[..., None] * 0.35
    return to_pixels(picture + 255 * (light[..., None] * colour.astype(np.float32) + spill))


def _offsets(picture: Picture, place: Floats) -> tuple[Floats, Floats]:
    """Each column's and row's distance from a place in 0..1, in widths of the picture."""
    height, width = picture.shape[:2]
    dx = (np.arange(width, dtype=np.float32) - np.float32(place[0] * width)) / width
    dy = (np.arange(height, dtype=np.float32) - np.float32(place[1] * height)) / width
    return dx[None], dy[:, None]


def lamps(picture: Picture, rng: Generator) -> Picture:
    """A few round or oblong lights with halos, some in pairs like a car's, some with a streak."""
    for _ in range(rng.integers(1, 4)):
        dx, dy = _offsets(picture, rng.uniform(0.05, 0.9, 2))
        radius = float(np.exp(rng.uniform(np.log(0.004), np.log(0.035))))
        squash, power = float(rng.uniform(0.6, 2)), int(rng.choice([2, 2, 6]))
        light = np.zeros(picture.shape[:2], np.float32)
        for apart in (0, rng.uniform(4, 8) * radius)[: rng.integers(1, 3)]:
            x, y = np.abs(dx - apart) / radius, np.abs(dy) * squash / radius
            light += 3.5 / (1 + (x**power + y**power) ** (8 / power))
            light += 0.7 / (1 + 0.25 * (x**2 + y**2))
            if rng.random() < 0.3:
                light += 0.6 * np.exp(-(x**2) * 2 - y / 6)
        picture = _shine(picture, light * rng.uniform(0.5, 1.2), rng.choice(_LAMP_COLOURS))
    return picture


def glare(picture: Picture, rng: Generator) -> Picture:
    """The sun in or near the picture: a veil, rays, and ghosts across the lens."""
    place = rng.uniform((0, -0.1), (1, 0.45))
    dx, dy = _offsets(picture, place)
    distance, angle = np.hypot(dx, dy) / rng.uniform(0.02, 0.07), np.arctan2(dy, dx)
    rays = 1 + 0.25 * np.cos(angle * rng.integers(5, 12) + rng.uniform(0, 7)) * np.cos(3 * angle)
    light = 3 / (1 + distance**6) + rng.uniform(0.5, 1) * rays / (1 + 0.12 * distance**2)
    for along in rng.uniform(0.4, 1.6, rng.integers(0, 4)):
        ghost = np.hypot(*_offsets(picture, place + along * (0.5 - place))) / rng.uniform(
            0.01, 0.05
        )
        light += 0.18 * np.clip(5 * (1 - ghost), 0, 1)
    return _shine(picture, light, rng.choice(_LAMP_COLOURS[:3]))


def web(picture: Picture, rng: Generator) -> Picture:
    """A spider's threads right before the lens, out of focus and lit by the camera's own lamp."""
    height, width = picture.shape[:2]
    threads, hub = np.zeros((height, width), np.float32), rng.uniform(-0.1, 1.1, 2)
    along = np.linspace(0, 1, 20)[:, None]
    for _ in range(rng.integers(1, 8)):
        start = hub if rng.random() < 0.6 else rng.uniform(-0.2, 1.2, 2)
        sag = along * (1 - along) * rng.uniform(-0.4, 0.4, 2)
        points = (start + along * (rng.uniform(-0.4, 1.4, 2) - start) * 1.4 + sag) * (width, height)
        thickness = max(1, round(width * rng.uniform(0.002, 0.025)))
        cv2.polylines(threads, [points.astype(np.int32)], False, rng.uniform(0.3, 1), thickness)
    light = cv2.GaussianBlur(threads, (0, 0), width * rng.uniform(0.002, 0.014))
    return _shine(picture, np.asarray(light, np.float32), np.full(3, rng.uniform(0.5, 1)))


def insects(picture: Picture, rng: Generator) -> Picture:
    """Bright, blurred streaks with wingbeats along them, and discs of dust."""
    height, width = picture.shape[:2]
    marks = np.zeros((height, width), np.float32)
    for _ in range(rng.integers(1, 6)):
        start, flight = rng.random(2) * (width, height), rng.normal(0, 0.07 * width, 2)
        size, brightness = width * rng.uniform(0.004, 0.025), rng.uniform(0.3, 1.6)
        for step in np.linspace(0, 1, 24) if rng.random() < 0.7 else [0.0]:
            radius = max(1, round(size * (1 + 0.4 * np.sin(25 * step))))
            cv2.circle(marks, (start + step * flight).astype(int).tolist(), radius, brightness, -1)
    light = cv2.GaussianBlur(marks, (0, 0), width * rng.uniform(0.002, 0.008))
    return _shine(picture, np.asarray(light, np.float32), np.ones(3))
