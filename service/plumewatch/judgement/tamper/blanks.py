"""Tests for pictures that show no scene, or only part of one."""

import cv2
import numpy as np
from numpy.typing import NDArray

from plumewatch.judgement.tamper.kinds import TamperKind
from plumewatch.judgement.tamper.signature import SceneSignature, correlation
from plumewatch.vision.boxes import Floats, Picture

# Grey levels that all but a few pixels stay under or over. Those few may be a clock's digits.
_DARK = 16
_BRIGHT = 240
_FLAT = 14
# The most grey levels between neighbours on a card's background.
_EVEN = 3
# The least grey levels across its lettering.
_LETTERING = 32
# An encoder's ripples reach this far around lettering.
_AROUND_LETTERING = np.ones((11, 11), np.uint8)
# The least share of a card that is background.
_BACKGROUND_SHARE = 0.55
# The most shading that a card has, as a share of its lettering.
_SHADING_SHARE = 0.04
# A neon sign that fills the night has more hard edges than this share of the picture.
_MOST_LETTERING = 0.12
# A cell's texture: under the first it is blank whatever it was, and over the second it has detail.
_BLANK = 0.25
_TEXTURED = 0.6
_LOST_SHARE = 0.25
_OTHER_BRIGHTNESS = 2.0
# Shares of the picture. A cover over half leaves less than half blank, since its rim has an edge.
_COVER_SHARE = 0.36
_NEWLY_BLANK_SHARE = 0.18
_FIRST_COVER_SHARE = 0.42
_UNLIT = 40
_DAYLIT = 80
_SAME_LIGHT = 0.1

_Mask = NDArray[np.bool_]


def blankness(grey: Picture) -> TamperKind | None:
    """The kind of fault of a picture that is all black, white or one grey; else None."""
    low, high = np.quantile(cv2.blur(grey, (3, 3))[::3, ::3], (0.03, 0.97))
    if high < _DARK:
        return TamperKind.TOO_DARK
    if low > _BRIGHT:
        return TamperKind.TOO_BRIGHT
    return TamperKind.COVERED if high - low < _FLAT else None


def is_card(grey: Picture, *, is_blank: bool) -> bool:
    """Whether it is a drawn card: even ground and hard edges, with none of light's shading.

    A picture that `is_blank` needs its lettering in the middle, since any may have a clock.
    """
    steps = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    even, hard = steps <= _EVEN, steps >= _LETTERING
    if even.mean() < _BACKGROUND_SHARE or hard.mean() > _MOST_LETTERING:
        return False
    lettering = cv2.dilate(hard.view(np.uint8), _AROUND_LETTERING).view(bool)
    height, width = grey.shape
    if is_blank and not lettering[height // 3 : -height // 3, width // 4 : -width // 4].any():
        return False
    return bool((~even & ~lettering).sum() < _SHADING_SHARE * lettering.sum())


def is_partly_covered(seen: SceneSignature, usual: SceneSignature, *, was_covered: bool) -> bool:
    """Whether a large part at the picture's rim has gone blank, while the rest is as it was.

    What is on the lens is out of focus, and a parked lorry is not. Dusk and fog come slowly
    enough to be learnt, and infrared changes the rest too. Once it `was_covered`, the rest may
    change as it likes.
    """
    if seen.cells is None or usual.cells is None:
        return False
    (texture, light), (usual_texture, usual_light) = seen.cells, usual.cells
    # Against the brightness, so that a part whose lamps are dimmed keeps its texture.
    dimming = np.minimum((light + 8) / (usual_light + 8), 1)
    lost = texture < np.maximum(_LOST_SHARE * usual_texture * dimming, _BLANK)
    cover = _largest(lost | (texture < _TEXTURED) & (texture < _LOST_SHARE * usual_texture))
    rim = np.concatenate([cover[0], cover[-1], cover[:, 0], cover[:, -1]])
    if not _COVER_SHARE <= cover.mean() <= 0.85 or rim.mean() < 0.25:
        return False
    rest = ~_grown(cover)
    if rest.mean() < 0.1:
        return False
    change = seen.lighting(usual)
    # The camera's exposure makes up for a dark cover, or a bright one.
    exposure = np.median(change[rest])
    relit = np.abs(change - exposure) > np.log(_OTHER_BRIGHTNESS)
    newly_blank = cover & (relit | lost & (usual_texture > _TEXTURED))
    if newly_blank.mean() < _NEWLY_BLANK_SHARE:
        return False
    # An infrared lamp leaves the distance black too, at the top, but fades out towards it.
    is_distance = cover[0].mean() > 0.8 and np.median(light[:3]) < _UNLIT
    compared = rest & _grown(~rest) if is_distance else rest
    is_fading = is_distance and (light[cover] > _UNLIT).mean() > 0.1
    return was_covered or bool(
        not is_fading
        and np.median(np.abs(change - exposure)[compared]) < _SAME_LIGHT
        and texture[rest].sum() > usual_texture[rest].sum() / 2
        and abs(exposure) < np.log(_OTHER_BRIGHTNESS)
        and _likeness(np.sqrt(texture[rest]), np.sqrt(usual_texture[rest])) > 0.5
    )


def starts_partly_covered(seen: SceneSignature) -> bool:
    """Whether a view that is not yet known has a blank half that is no sky, floor or night."""
    if seen.cells is None:
        return False
    texture, light = seen.cells
    cover = _largest(texture < _BLANK)
    rest = ~_grown(cover)
    if cover.mean() < _FIRST_COVER_SHARE or rest.mean() < 0.2:
        return False
    is_dark = np.median(light[cover]) < _UNLIT
    rows, columns = (2 * side // 5 for side in cover.shape)
    sides = [cover[:, :columns], cover[:, -columns:], *([cover[-rows:]] if is_dark else [])]
    return bool(
        max(side.mean() for side in sides) > 0.88
        and (texture[rest] > _TEXTURED).mean() > 0.5
        and (not is_dark or np.median(light[rest]) > _DAYLIT)
    )


def _largest(mask: _Mask) -> _Mask:
    """The largest connected part of a mask."""
    count, parts = cv2.connectedComponents(mask.view(np.uint8), connectivity=4)
    return mask if count < 3 else np.equal(parts, np.bincount(parts[mask]).argmax())


def _grown(mask: _Mask) -> _Mask:
    return cv2.dilate(mask.view(np.uint8), np.ones((5, 5), np.uint8)).view(bool)


def _likeness(a: Floats, b: Floats) -> float:
    return correlation(a - a.mean(), b - b.mean())
