"""Plumes that were recorded on black, laid over quiet scenes with their brightness as opacity."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from itertools import takewhile
from pathlib import Path

import cv2
import numpy as np

from benchmarks.encoding import encode, rates
from plumewatch.cameras.recordings import every_frame
from plumewatch.vision import tiles
from plumewatch.vision.boxes import Box, Floats, Picture

ONSET_S = 4
_RISE_S = 18
_FADE_IN_S = 1
_FPS = 15
# Fixed cameras, by their half: two indoors, three outdoors and one at night in each.
SCENES = (
    (
        "warehouse",
        "office-corridor",
        "campus-changing-light",
        "motorway-cctv",
        "pavement-and-car-park-autumn",
        "infrared-yard",
    ),
    (
        "lobby-man-leaves-a-bag",
        "people-indoors",
        "garden-kiosk",
        "people-in-car-park-cctv",
        "london-traffic-cam-dual-carriageway",
        "sodium-light",
    ),
)
# The part of each recording that its plume fills.
PLUMES: dict[str, Box] = {
    "slow-and-dense": (0.24, 0.36, 0.72, 1.0),
    "laboratory": (0.25, 0.31, 0.8, 0.945),
    "from-the-left": tiles.WHOLE,
}
_SIDE_PX = 360
# Shares of the scene's height: the most that a plume takes, and where its foot may be.
_TALLEST = 0.8
_HIGHEST_FOOT = 0.55
_LOWEST_FOOT = 0.97
# Shares of a plume's picture over which it fades, since that picture cuts it off.
_FOOT = 0.15
_EDGE = 0.1
# Nobody could see smoke against its own grey, so a place must differ by these levels on average.
_LEAST_CONTRAST = 30
_LOTS = 20


@dataclass(frozen=True)
class Look:
    width: float
    """Its greatest width as a share of the scene, unless that would make it too tall."""
    grey: int
    opacity: float = 1.0


KINDS = {
    "large white": Look(0.5, 240),
    "small white": Look(0.25, 240),
    "thin grey": Look(0.5, 170, 0.6),
    "black": Look(0.5, 25),
}


def rising_clip(scene: Path, plume: Path, kind: str, folder: Path) -> tuple[Path, Box]:
    """The clip, and where its plume is."""
    clip, look = folder / f"{scene.stem}-{kind.replace(' ', '-')}.mp4", KINDS[kind]
    place = _place(next(every_frame(scene)).picture(), look, random.Random(clip.stem))
    if not clip.exists():
        encode(clip, _laid_over(scene, _opacities(plume), look, place), Fraction(_FPS))
    return clip, place


def _place(scene: Picture, look: Look, lot: random.Random) -> Box:
    """The plume's square: the first one drawn in which it would show, or else the best."""
    aspect = scene.shape[1] / scene.shape[0]
    tall = min(look.width * aspect, _TALLEST)
    wide, places = tall / aspect, []
    for _ in range(_LOTS):
        left, foot = lot.uniform(0, 1 - wide), lot.uniform(max(tall, _HIGHEST_FOOT), _LOWEST_FOOT)
        places.append((left, foot - tall, left + wide, foot))

    def contrast(place: Box) -> float:
        # A plume spends most of its time in the middle of the lower half.
        under = tiles.crop(tiles.crop(scene, place)[0], (0.25, 0.5, 0.75, 1.0))[0]
        return min(float(np.abs(under.astype(int) - look.grey).mean()), _LEAST_CONTRAST)

    return max(places, key=contrast)


def _laid_over(scene: Path, opacities: Picture, look: Look, region: Box) -> Iterator[Picture]:
    for number, picture in enumerate(_back_and_forth(scene)):
        if (age := number - ONSET_S * _FPS) >= 0:
            under = tiles.crop(picture, region)[0]
            cover = cv2.resize(opacities[age], under.shape[1::-1], interpolation=cv2.INTER_AREA)
            share = cover * np.float32(look.opacity * min(age / (_FADE_IN_S * _FPS), 1) / 255)
            under[:] = cv2.blendLinear(under, np.full_like(under, look.grey), 1 - share, share)
        yield picture


def _back_and_forth(scene: Path) -> Iterator[Picture]:
    """A scene's pictures, turning round at its ends, since a jump would be a change."""
    duration_s, fps = ONSET_S + _RISE_S, rates(scene)[0]
    frames = list(takewhile(lambda frame: frame.time_s <= duration_s, every_frame(scene)))
    frames += frames[-2:0:-1]
    for number in range(duration_s * _FPS):
        yield frames[int(number * fps / _FPS) % len(frames)].picture().copy()


@cache
def _opacities(plume: Path) -> Picture:
    """The whole rise as (frames, rows, columns) in 0..255. A shorter recording is slowed."""
    greys = [
        _upright(plume.stem, cv2.cvtColor(frame.picture(), cv2.COLOR_RGB2GRAY))
        for frame in takewhile(lambda frame: frame.time_s < _RISE_S, every_frame(plume))
    ]
    mask = _mask(fills_its_picture=plume.stem == "from-the-left")
    # One recording is dim throughout, and would never be as dense as its kind.
    mask *= 255 / max(int(grey.max()) for grey in greys)
    opacities = []
    for moment in np.linspace(0, len(greys) - 1, _RISE_S * _FPS, endpoint=False).tolist():
        before, share = int(moment), moment % 1
        grey = cv2.addWeighted(greys[before], 1 - share, greys[before + 1], share, 0)
        opacities.append(np.rint(grey * mask).astype(np.uint8))
    return np.stack(opacities)


def _upright(name: str, grey: Picture) -> Picture:
    """A square that the plume fills, with its source at the lower edge."""
    part = tiles.crop(grey, PLUMES[name])[0]
    if name == "from-the-left":
        part = cv2.rotate(part, cv2.ROTATE_90_COUNTERCLOCKWISE)
    return cv2.resize(part, (_SIDE_PX, _SIDE_PX), interpolation=cv2.INTER_AREA)


def _mask(*, fills_its_picture: bool) -> Floats:
    """What hides the edges of a plume's picture: a soft border, and if need be a soft cone."""
    rise, aside = np.linspace(1, 0, _SIDE_PX)[:, None], np.abs(np.linspace(-1, 1, _SIDE_PX))
    rounded_foot = _eased((rise - 0.55 * aside**2) / _FOOT)
    mask = rounded_foot * _eased(np.minimum(1 - rise, (1 - aside) / 2) / _EDGE)
    if fills_its_picture:
        cone = _eased((1 - aside / (0.25 + 0.75 * np.sqrt(rise))) / 0.7)
        mask = mask * cone * _eased((1 - rise - 0.2 * aside**2) / 0.35)
    return mask.astype(np.float32)


def _eased(share: Floats) -> Floats:
    eased: Floats = (1 - np.cos(np.pi * share.clip(0, 1))) / 2
    return eased
