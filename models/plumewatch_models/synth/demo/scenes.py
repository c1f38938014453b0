"""The two scenes, frame by frame, as RGB in 0..1."""

from collections.abc import Iterator

import cv2
import numpy as np

from plumewatch.vision.boxes import Floats
from plumewatch_models.synth.demo.blaze import burn
from plumewatch_models.synth.demo.scenery import Block, Triple, View

WIDTH = 640
HEIGHT = 360
FPS = 15
IGNITION_S = 3.0

_GRASS = Block((-900, -1, -10), (2000, 0.98, 900), (0.27, 0.38, 0.16))
_TIMBER = (0.66, 0.52, 0.33)


def timber_yard() -> Iterator[Floats]:
    """The frames of 24 s in which a stack of timber catches fire at `IGNITION_S`."""
    stacks = [(-1.5, 19, 1.3), (4.5, 18, 1.1), (10.5, 18.5, 1.6), (1, 25, 2), (13.5, 24, 1.2)]
    blocks = [
        _GRASS,
        Block((-12, -1, 4), (44, 1, 28), (0.42, 0.37, 0.3)),
        *_shed((-4, 0, 32), (17, 5, 12), (0.2, 0.36, 0.3)),
        *_shed((19, 0, 30), (15, 4, 10), (0.6, 0.6, 0.55)),
        *(Block((x, 0, z), (4, high, 1.8), _TIMBER, (0, 4.5, 3)) for x, z, high in stacks),
        Block((17, 0, 17), (2.4, 2.6, 6), (0.13, 0.27, 0.5), (3, 0, 3)),
        *_hedge(70),
    ]
    still, base = _still(blocks), View(WIDTH, HEIGHT).project((6.5, 0.85, 18))
    for frame in range(24 * FPS):
        age_s = frame / FPS - IGNITION_S
        yield burn(still, base, 0.3, age_s) if age_s >= 0 else still


def gate_road() -> Iterator[Floats]:
    """The frames of 12 s of passing vans, one of them red. Nothing burns."""
    blocks = [
        _GRASS,
        Block((-200, -1, 17), (500, 1, 7), (0.25, 0.25, 0.27)),
        *(Block((x, -1, 20.4), (2, 1.005, 0.2), (0.8, 0.8, 0.8)) for x in range(-10, 35, 5)),
        *(Block((x, 0, 26), (0.15, 1.8, 0.15), _TIMBER) for x in range(-8, 36, 3)),
        *(Block((-10, y, 26), (48, 0.14, 0.06), _TIMBER) for y in (0.7, 1.4)),
        *_shed((8, 0, 34), (20, 5, 12), (0.5, 0.27, 0.2)),
        *_hedge(60),
    ]
    still, view, frames = _still(blocks), View(WIDTH, HEIGHT), 12 * FPS
    for frame in range(frames):
        out, back = 50 * (2 * frame / frames % 1) - 16, 34 - 50 * frame / frames
        vans = [*_van(out, 17.8, (0.65, 0.08, 0.07)), *_van(back, 21.4, (0.75, 0.77, 0.8))]
        picture, depth = view.render(vans)
        yield np.where(np.isfinite(depth)[..., None], picture, still)


def _still(blocks: list[Block]) -> Floats:
    """The blocks' picture, drawn large and shrunk to smooth its edges."""
    large = View(2 * WIDTH, 2 * HEIGHT).render(blocks)[0]
    return np.asarray(cv2.resize(large, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA), np.float32)


def _shed(corner: Triple, size: Triple, colour: Triple) -> list[Block]:
    (x, _, z), (width, height, depth) = corner, size
    panes = np.arange(x + 7, x + width - 2, 3.0).tolist()
    return [
        Block(corner, size, colour, (2, 0, 2)),
        Block((x - 0.4, height, z - 0.4), (width + 0.8, 0.3, depth + 0.8), (0.25, 0.23, 0.22)),
        Block((x + 1.5, 0, z - 0.1), (4, 3.4, 0.1), (0.62, 0.63, 0.6), (0, 2.5, 0)),
        *(Block((left, 2.2, z - 0.05), (1.8, 1, 0.1), (0.1, 0.16, 0.22)) for left in panes),
    ]


def _hedge(z: float) -> list[Block]:
    return [Block((-40, 0, z), (160, 2.5, 3), (0.12, 0.22, 0.1))]


def _van(x: float, z: float, colour: Triple) -> list[Block]:
    black = (0.06, 0.06, 0.07)
    return [
        Block((x, 0.35, z), (4.6, 0.8, 1.8), colour),
        Block((x + 0.7, 1.15, z + 0.08), (3.3, 0.55, 1.64), (0.12, 0.18, 0.24), (0.9, 0, 0)),
        Block((x + 0.65, 1.7, z + 0.04), (3.4, 0.1, 1.72), colour),
        *(Block((x + along, 0, z - 0.03), (0.7, 0.65, 1.86), black) for along in (0.5, 3.4)),
    ]
