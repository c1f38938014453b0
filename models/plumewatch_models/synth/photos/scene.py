"""One synthetic picture: a background, perhaps a fire, perhaps a look-alike."""

import cv2
import numpy as np
from numpy.random import Generator

from plumewatch.vision.boxes import Box, Floats, Picture
from plumewatch_models.data import conditions
from plumewatch_models.synth.photos import lookalikes
from plumewatch_models.synth.photos.sprites import Sprite
from plumewatch_models.synth.photos.stock import Stock

CLASSES = ("smoke", "fire")
# Shares of the scenes: smoke alone, flames alone, flames under their smoke, and nothing.
_KINDS = {("smoke",): 0.25, ("fire",): 0.3, ("smoke", "fire"): 0.2, (): 0.25}
# The least, the most common and the largest share of the picture's width.
_WIDTHS = {"smoke": (0.02, 0.25, 0.6), "fire": (0.02, 0.05, 0.4)}
# Mean change in grey levels within its box. Anything fainter would teach the detector to guess.
_LEAST_CONTRAST = {"smoke": 13, "fire": 17}
_LOOKALIKES = {"lamps": 0.45, "glare": 0.13, "fog": 0.1, "rain": 0.1, "web": 0.11, "insects": 0.11}
_PAINTERS = {
    "lamps": lookalikes.lamps,
    "glare": lookalikes.glare,
    "rain": conditions.rain,
    "web": lookalikes.web,
    "insects": lookalikes.insects,
}
_TRIES = 6
_FIRELIGHT = np.array([1.0, 0.5, 0.15], np.float32)


def make_scene(background: Picture, stock: Stock, rng: Generator) -> tuple[Picture, Floats]:
    """The picture, and its (M, 5) `[x1, y1, x2, y2, class]` in 0..1."""
    labels = list(_KINDS)[rng.choice(len(_KINDS), p=list(_KINDS.values()))]
    # Look-alikes come with and without a fire, so that neither gives the other away.
    lookalike = rng.choice(list(_LOOKALIKES), p=list(_LOOKALIKES.values()))
    if labels and rng.random() > 0.3:
        lookalike = None
    if rng.random() < (0.6 if lookalike in ("lamps", "web", "insects") else 0.12):
        background = conditions.night(background, rng)
    # These come first, since they could hide a fire that has passed as visible.
    if lookalike == "fog":
        background = conditions.fog(background, rng)
    elif lookalike in ("web", "insects"):
        background = conditions.infrared(background, rng)
    canvas = Canvas(background, rng)
    for _ in range(_TRIES if labels else 0):
        if canvas.ignite(labels, stock):
            break
    picture = conditions.to_pixels(canvas.pixels)
    if paint := _PAINTERS.get(str(lookalike)):
        picture = paint(picture, rng)
    return picture, np.array(canvas.objects, np.float32).reshape(-1, 5)


class Canvas:
    """A background, with what was measured of its light, sharpness and noise."""

    def __init__(self, background: Picture, rng: Generator) -> None:
        self.pixels: Floats = background.astype(np.float32)
        self.objects: list[tuple[float, ...]] = []
        self._rng = rng
        self._grey = grey = self.pixels @ conditions.LUMA
        fine, coarse = (np.abs(grey - cv2.GaussianBlur(grey, (0, 0), s)) for s in (0.8, 2.5))
        # Flat places show the noise. Edges show the blur: a soft one loses little to a slight blur.
        self._noise = min(3 * float(np.quantile(fine, 0.25)), 5.0)
        crispness = np.quantile(fine, 0.98) / max(float(np.quantile(coarse, 0.98)), 1e-3)
        self._blur_px = float(np.interp(crispness, (0.15, 0.5), (1.6, 0.35)))
        bright = self.pixels[grey >= np.quantile(grey, 0.6)].mean(0) + 1
        self._daylight = float(np.clip(bright.mean() / 175, 0.22, 1.05))
        self._cast = np.sqrt(bright / bright.mean())
        self._is_grey = float(np.ptp(self.pixels[::8, ::8], axis=2).mean()) < 2

    def ignite(self, labels: tuple[str, ...], stock: Stock) -> bool:
        """Try to paint a fire at one place. Nothing changes unless all of it can be seen there."""
        rng, before = self._rng, self.pixels.copy()
        foot, width = self._choose_foot(), self.pixels.shape[1]
        share = np.exp(rng.triangular(*np.log(_WIDTHS[labels[-1]])))
        boxes = []
        if "smoke" in labels:
            own = min(share * rng.uniform(2, 6), _WIDTHS["smoke"][2]) if "fire" in labels else share
            plume = stock.plume(rng).at_width(own * width, rng.uniform(0.8, 1.3))
            lit = plume.layers * np.append(self._daylight * self._cast, 1).astype(np.float32)
            boxes.append(
                self._lay(Sprite(lit), foot - (0, 0.3 * share * width * (len(labels) - 1)), "smoke")
            )
        if "fire" in labels:
            flame = stock.flame(rng).at_width(share * width, rng.uniform(0.85, 1.3))
            boxes.append(self._lay(self._expose(flame), foot, "fire"))
        if not all(boxes):
            self.pixels = before
            return False
        self.objects = [
            (*box, CLASSES.index(label)) for box, label in zip(boxes, labels, strict=True) if box
        ]
        return True

    def _choose_foot(self) -> Floats:
        """A place on the ground: of a few, the first that is not in a smooth, bright sky."""
        height, width = self._grey.shape
        for x, y in (
            self._rng.uniform((0.06, 0.25), (0.94, 0.96), (8, 2)) * (width, height)
        ).astype(int):
            around = self._grey[
                max(y - height // 30, 0) : y + height // 30 + 1,
                max(x - width // 20, 0) : x + width // 20 + 1,
            ]
            if y > 0.8 * height or around.std() > 9 or around.mean() < 90:
                break
        return np.array([x, y], float)

    def _expose(self, flame: Sprite) -> Sprite:
        """The flame as the light shows it: blown out at night, and pale and thin in the sun."""
        colour, cover = flame.layers[..., :3], flame.layers[..., 3:]
        gain = 1 + self._rng.uniform(0, 0.9) * (1.15 - self._daylight)
        pallor = self._rng.uniform(0, 0.55) * self._daylight * self._rng.integers(2)
        colour = np.minimum(colour * gain, 255 * cover) * (1 - pallor) + 240 * cover * pallor
        # In the sun only its brightest strands hide what is behind it.
        strands = (flame.layers[..., 1:2] / 255) ** (3 * pallor) * np.float32(1 - 0.4 * pallor)
        return Sprite(np.dstack([colour, cover]) * strands)

    def _lay(self, sprite: Sprite, foot: Floats, label: str) -> Box | None:
        """Paint a sprite. Gives its box in 0..1, unless it is faint or mostly outside."""
        height, width = self._grey.shape
        x, y = (foot - sprite.foot()).round().astype(int)
        move = np.array([[1, 0, x], [0, 1, y]], np.float32)
        placed = cv2.warpAffine(sprite.layers, move, (width, height), flags=cv2.INTER_NEAREST)
        placed = cv2.GaussianBlur(placed, (0, 0), self._blur_px)
        colour, cover = placed[..., :3], placed[..., 3:]
        whole = np.add(sprite.box(), (x, y, x, y))
        x1, y1, x2, y2 = whole.clip(0, (width, height, width, height)).tolist()
        if (x2 - x1) * (y2 - y1) < 0.5 * (whole[2:] - whole[:2]).prod():
            return None
        under = self.pixels
        if label == "fire":
            small = cv2.resize(cover, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
            halo = cv2.resize(cv2.GaussianBlur(small, (0, 0), (x2 - x1) / 7 + 0.3), (width, height))
            strength = self._rng.uniform(0.3, 1) * (1.25 - self._daylight)
            under = under + strength * halo[..., None] * _FIRELIGHT * (220 + 2 * under)
        # The noise that the sprite hides comes back on top of it.
        grain = self._noise * self._rng.standard_normal((height, width, 1), np.float32) * cover
        painted = under * (1 - cover) + colour + grain
        if self._is_grey:
            painted = (painted @ conditions.LUMA)[..., None].repeat(3, 2)
        contrast = np.abs(painted - self.pixels)[y1:y2, x1:x2].max(2).mean()
        self.pixels = painted
        return (
            (x1 / width, y1 / height, x2 / width, y2 / height)
            if contrast >= _LEAST_CONTRAST[label]
            else None
        )
