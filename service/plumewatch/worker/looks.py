"""How often a camera is looked at, and the canvases that one look at a frame needs."""

import math
from collections.abc import Sequence

import cv2
from av.video.reformatter import VideoReformatter

from plumewatch.cameras.decoding import Frame
from plumewatch.cameras.sampler import Pace
from plumewatch.judgement.cues import Crop
from plumewatch.judgement.judge import Judge
from plumewatch.judgement.policy import Preset
from plumewatch.vision import tiles
from plumewatch.vision.boxes import Box, Detection, Picture
from plumewatch.vision.detector import Detector
from plumewatch.vision.pictures import resize

_LOOKOUT_PACE = Pace(patrol_s=30.0, watch_s=None, frame_gap_s=150.0)
# Under the usual keyframe gap, so the frames between are decoded too. Only a GPU can afford that.
GPU_PATROL_S = 1.0
# A crop is this many times its candidate's size, which is about how photographers frame a fire.
_CROP_SIZES = 5.0
_SMALLEST_CROP = 0.2
_LARGEST_CROP = 0.5
# Pixels that are blown up more than this are a blur, and a blur looks like smoke.
_MOST_ENLARGEMENT = 2.2
_MOST_TILES_ACROSS = 5
# The cues for tiles need the detail that tiles see.
_TILED_PICTURE_PX = 1024


def pace_of(preset: Preset, patrol_s: float | None = None, *, nvdec: bool = False) -> Pace:
    """How often a camera of this preset is looked at. `patrol_s` is the user's own choice."""
    if preset is Preset.LOOKOUT:
        return _LOOKOUT_PACE
    patrol_s = patrol_s or (GPU_PATROL_S if nvdec else Pace.patrol_s)
    return Pace(patrol_s, min(patrol_s, Pace.watch_s or patrol_s))


class Look:
    """A frame made ready for the detector: all of it, then a crop or tiles if the judge asks."""

    def __init__(
        self,
        frame: Frame,
        keyframe: int | None,
        judge: Judge,
        detector: Detector,
        scaler: VideoReformatter,
    ) -> None:
        """`keyframe` numbers the one that the frame was decoded from."""
        self.frame, self.keyframe = frame, keyframe
        self._nms_iou, self._is_tiled = detector.info.nms_iou, judge.rules.tiles
        self.fit = fit = detector.fit(*frame.shape)
        """How each part lies on its canvas. With one for all, they share a batch."""
        small = frame.scaled(fit.height, fit.width, scaler)
        self._regions, self.canvases = [tiles.WHOLE], [fit.place(small)]
        reduction = frame.shape[1] / fit.width
        if self._is_tiled:
            regions = _tiles(reduction)
        else:
            regions = _crops(judge.pick_for_crop(frame.time_s, small), reduction)
        self.crop: Crop | None = None
        picture = frame.picture() if regions else small
        for region in regions:
            pixels, exact = tiles.crop(picture, region)
            self._regions.append(exact)
            self.canvases.append(fit.place(pixels))
            if not self._is_tiled:
                grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if reduction > 1 else None
                self.crop = Crop(exact, grey)
        if self._is_tiled:
            scale = min(1.0, _TILED_PICTURE_PX / max(frame.shape))
            height, width = (max(1, round(side * scale)) for side in frame.shape)
            small = frame.scaled(height, width, scaler)
        self._small = small
        self.grey: Picture = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)

    def picture_for_changes(self) -> Picture:
        """The frame in RGB, at the size at which the change detector compares it."""
        if not self._is_tiled:
            return self._small
        # A distant plume is a cell or two of a small picture, too few for the change detector.
        shape = self._small.shape
        return resize(self._small, *(round(n * _TILED_PICTURE_PX / max(shape)) for n in shape[:2]))

    def merge(self, by_part: Sequence[list[Detection]]) -> list[Detection]:
        """The detections of all parts as one list, in the whole picture's coordinates."""
        if len(by_part) == 1:
            return by_part[0]
        return tiles.merge(zip(self._regions, by_part, strict=True), self._nms_iou)


def _tiles(reduction: float) -> list[Box]:
    """The tiles of a picture that is shrunk `reduction` times for the network."""
    across = min(math.ceil(reduction), _MOST_TILES_ACROSS)
    return tiles.tile_grid(across) if across > 1 else []


def _crops(box: Box | None, reduction: float) -> list[Box]:
    """The region around a candidate, or none if it would show little more than the whole does."""
    if box is None:
        return []
    wanted = min(
        max(_CROP_SIZES * max(box[2] - box[0], box[3] - box[1]), _SMALLEST_CROP), _LARGEST_CROP
    )
    side = max(wanted, 1 / (reduction * _MOST_ENLARGEMENT))
    return [tiles.region_around(box, side)] if side < 1.25 * _LARGEST_CROP else []
