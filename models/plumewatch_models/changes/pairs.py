"""Training pairs from still photos: a view earlier, and the view now, with or without new smoke."""

import math
from collections.abc import Iterable, Sequence

import cv2
import numpy as np
from numpy.random import Generator

from plumewatch.vision.boxes import Floats, Picture
from plumewatch.vision.changes import CELL_PX
from plumewatch.vision.pictures import resize
from plumewatch_models.changes import disturbances
from plumewatch_models.data import conditions
from plumewatch_models.synth.photos.rising import Plumes

SIDE_PX = 128
_KEPT_PX = 288
_THUMBNAIL_PX = 24
# The edges in two photos' thumbnails correlate this well if one fixed camera took both.
_SAME_VIEW = 0.6
_SAME_PHOTO = 0.995
_SMOKE_SHARE = 0.5
_REAL_PAIR_SHARE = 0.18
_SMOOTH_SHARE = 0.2
# Each happens to one of the two views, in this share of the pairs.
_DISTURBANCES = {
    disturbances.drift: 0.08,
    disturbances.sway: 0.2,
    disturbances.light: 0.22,
    disturbances.shadow: 0.15,
    disturbances.glow: 0.07,
    disturbances.haze: 0.07,
    disturbances.shake: 0.4,
    disturbances.exposure: 0.45,
}


class Pairs:
    """An endless supply of training pairs, made from photos that show no smoke."""

    def __init__(self, photos: Iterable[Picture], plumes: Plumes) -> None:
        self._photos = [resize(photo, _KEPT_PX, _KEPT_PX) for photo in photos]
        self._plumes, self.same_view = plumes, _same_views(self._photos)
        """The numbers of photos from one camera, in which real people, cars and weather change."""
        roughness = [cv2.Laplacian(photo[::2, ::2, 1], cv2.CV_16S).std() for photo in self._photos]
        # Mostly skies and fog, whose drifting is the change that looks most like smoke.
        self._smooth = np.argsort(roughness)[: max(1, len(roughness) // 6)]

    def make(self, rng: Generator) -> tuple[Picture, Floats]:
        """(6, H, W) bytes, now and then earlier, and the share of each cell that shows smoke."""
        now, earlier = self._views(rng)
        visible = np.zeros(now.shape[:2], np.float32)
        if rng.random() < _SMOKE_SHARE:
            size_px = math.exp(rng.uniform(math.log(20), math.log(1.7 * SIDE_PX)))
            laid = self._plumes.lay(now, size_px, rng)
            now, visible = laid.picture, laid.visible.astype(np.float32)
        if rng.random() < 0.8:
            now, earlier = _recorded(now, rng), _recorded(earlier, rng)
        cells = cv2.resize(visible, [SIDE_PX // CELL_PX] * 2, interpolation=cv2.INTER_AREA)
        return np.dstack([now, earlier]).transpose(2, 0, 1), np.asarray(cells, np.float32)

    def _views(self, rng: Generator) -> tuple[Picture, Picture]:
        kind, numbers = rng.random(), [int(rng.integers(len(self._photos)))] * 2
        if is_real := kind < _REAL_PAIR_SHARE and len(self.same_view):
            numbers = rng.choice(self.same_view).tolist()
        elif is_smooth := kind > 1 - _SMOOTH_SHARE:
            numbers = [int(rng.choice(self._smooth))] * 2
        views = self._windows(numbers, rng)
        if not is_real and is_smooth and rng.random() < 0.7:
            views[0] = disturbances.drift(views[0], rng)
        for side in range(2):
            if not is_real and rng.random() < 0.33:
                other = self._windows([int(rng.integers(len(self._photos)))], rng)[0]
                views[side] = disturbances.things(views[side], other, rng)
        for disturb, share in _DISTURBANCES.items():
            if rng.random() < share:
                side = int(rng.integers(2))
                views[side] = disturb(views[side], rng)
        first = int(rng.integers(2))
        return views[first], views[1 - first]

    def _windows(self, numbers: Sequence[int], rng: Generator) -> list[Picture]:
        """The same part of each photo, in the same light."""
        width, height = rng.integers(64, _KEPT_PX) * rng.uniform(0.75, 1, 2)
        x, y = (rng.random(2) * (_KEPT_PX - width, _KEPT_PX - height)).astype(int)
        parts = [self._photos[n][y : y + int(height), x : x + int(width)] for n in numbers]
        step, gain, is_grey = (
            rng.choice((-1, 1)),
            min(rng.uniform(0.25, 2.5), 1),
            rng.random() < 0.1,
        )
        views = [cv2.resize(p, (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_AREA) for p in parts]
        return [
            cv2.convertScaleAbs((view[..., [1, 1, 1]] if is_grey else view)[:, ::step], alpha=gain)
            for view in views
        ]


def _recorded(picture: Picture, rng: Generator) -> Picture:
    """The picture with a sensor's noise and an encoder's losses."""
    noisy = conditions.grain(picture, 5 * rng.random() ** 2, rng)
    coded = cv2.imencode(".jpg", noisy, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(35, 98))])[1]
    return np.asarray(cv2.imdecode(coded, cv2.IMREAD_COLOR))


def _same_views(photos: Sequence[Picture]) -> Picture:
    """(N, 2) numbers of each photo and its most alike other one, if they share their view."""
    greys = (resize(p, _THUMBNAIL_PX, _THUMBNAIL_PX)[..., 1].astype(np.float32) for p in photos)
    edges = np.stack([(grey - cv2.blur(grey, (3, 3))).ravel() for grey in greys])
    edges /= np.linalg.norm(edges, axis=1, keepdims=True) + 1e-6
    alike = edges @ edges.T
    alike[alike > _SAME_PHOTO] = 0
    pairs = np.stack([np.arange(len(photos)), alike.argmax(1)], 1)
    found: Picture = pairs[alike.max(1) > _SAME_VIEW]
    return found
