"""One look at a frame: the canvases that it needs, and what their detections come to."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
from av.video.reformatter import VideoReformatter

from plumewatch.cameras.decoding import Frame
from plumewatch.cameras.sampler import Pace
from plumewatch.judgement.cues import Crop
from plumewatch.judgement.episodes import Finding
from plumewatch.judgement.judge import Judge
from plumewatch.judgement.policy import Preset
from plumewatch.judgement.tracks import Proposal
from plumewatch.judgement.verification import Question
from plumewatch.vision import tiles
from plumewatch.vision.boxes import Box, Detection, Picture
from plumewatch.vision.changes import ChangeDetector
from plumewatch.vision.detector import Detector
from plumewatch.vision.letterbox import Letterbox
from plumewatch.vision.opinions import JudgeCrops, Opinion
from plumewatch.vision.pictures import resize
from plumewatch.vision.verifier import cut

log = logging.getLogger(__name__)

_LOOKOUT_PACE = Pace(patrol_s=30.0, watch_s=None, frame_gap_s=150.0)
# Under the usual keyframe gap, so the frames between are decoded too. Only a GPU can afford that.
GPU_PATROL_S = 1.0
# A crop is this many times its candidate's size, which is about how photographers frame a fire.
_CROP_SIZES = 5.0
_SMALLEST_CROP, _LARGEST_CROP = 0.2, 0.5
# Pixels that are blown up more than this are a blur, and a blur looks like smoke.
_MOST_ENLARGEMENT = 2.2
_MOST_TILES_ACROSS = 5
# The cues for tiles need the detail that tiles see.
_TILED_VIEW_PX = 1024


def pace_of(preset: Preset, patrol_s: float | None = None, *, nvdec: bool = False) -> Pace:
    """`patrol_s` is the user's own choice for a site's cameras."""
    if preset is Preset.LOOKOUT:
        return _LOOKOUT_PACE
    patrol_s = patrol_s or (GPU_PATROL_S if nvdec else Pace.patrol_s)
    return Pace(patrol_s, min(patrol_s, Pace.watch_s or patrol_s))


@dataclass(frozen=True)
class Part:
    region: Box
    fit: Letterbox
    canvas: Picture


class Look:
    """Its `parts` are the whole picture, then a crop or the tiles if the watch wants any."""

    def __init__(
        self, frame: Frame, watch: Judge, detector: Detector, scaler: VideoReformatter
    ) -> None:
        self.frame, self._nms_iou = frame, detector.info.nms_iou
        fit = detector.fit(*frame.shape)
        view = frame.scaled(fit.height, fit.width, scaler)
        self.parts = [Part(tiles.WHOLE, fit, fit.place(view))]
        reduction = frame.shape[1] / fit.width
        if watch.rules.tiles:
            regions = _tiles(reduction)
        else:
            regions = _crops(watch.pick_for_crop(frame.time_s, view), reduction)
        self.crop: Crop | None = None
        picture = frame.picture() if regions else view
        for region in regions:
            pixels, exact = tiles.crop(picture, region)
            # The whole's fit, so that all parts share a batch whatever their rounding.
            self.parts.append(Part(exact, fit, fit.place(pixels)))
            if not watch.rules.tiles:
                grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if reduction > 1 else None
                self.crop = Crop(exact, grey)
        if watch.rules.tiles:
            scale = min(1.0, _TILED_VIEW_PX / max(frame.shape))
            height, width = (max(1, round(side * scale)) for side in frame.shape)
            view = frame.scaled(height, width, scaler)
        self._view = view
        self.grey: Picture = cv2.cvtColor(view, cv2.COLOR_RGB2GRAY)

    def detect(self, detector: Detector, min_score: float) -> list[Detection]:
        """Analyse it at once, with no batcher in between."""
        rows = zip(detector.infer([part.canvas for part in self.parts]), self.parts, strict=True)
        return self.detections([detector.select(r, part.fit, min_score) for r, part in rows])

    def judge(
        self,
        watch: Judge,
        time_s: float,
        detections: Sequence[Detection],
        judge_crops: JudgeCrops | None = None,
        changes: ChangeDetector | None = None,
    ) -> list[Finding]:
        """Show it to the watch, with what has changed and a way to ask the verifier."""
        if judge_crops is None:
            return watch.observe(time_s, detections, self.grey, self.crop)
        view = self._view
        if watch.rules.tiles:
            # A distant plume is a cell or two of a small picture, too few for the change detector.
            view = resize(
                view, *(round(n * _TILED_VIEW_PX / max(view.shape)) for n in view.shape[:2])
            )
        earlier, proposals = watch.background.follow(time_s, view), []
        if changes and earlier is not None and watch.filter.wants_smoke:
            try:
                changed = changes.detect(view, earlier)
            except Exception:  # ONNX Runtime's errors share no narrower base.
                log.exception("A look goes on without the change detector")
            else:
                floor = watch.rules.change_score
                proposals = [Proposal(d.label, d.score, d.box) for d in changed if d.score >= floor]

        def ask(questions: Sequence[Question]) -> list[Opinion] | None:
            try:
                wants_now = earlier is None or not all(q.is_earlier for q in questions)
                now = self.frame.picture() if wants_now else view
                then = now if earlier is None else earlier
                return judge_crops([cut(then if q.is_earlier else now, q.box) for q in questions])
            except Exception:
                log.exception("A look goes on without the verifier")
                return None

        return watch.observe(time_s, [*detections, *proposals], self.grey, self.crop, ask)

    def detections(self, by_part: Sequence[list[Detection]]) -> list[Detection]:
        """One list from those of the parts."""
        if len(by_part) == 1:
            return by_part[0]
        return tiles.merge(zip((p.region for p in self.parts), by_part, strict=True), self._nms_iou)


def _tiles(reduction: float) -> list[Box]:
    """`reduction` is how many times the whole picture is shrunk for the network."""
    across = min(math.ceil(reduction), _MOST_TILES_ACROSS)
    return tiles.tile_grid(across) if across > 1 else []


def _crops(box: Box | None, reduction: float) -> list[Box]:
    if box is None:
        return []
    wanted = min(
        max(_CROP_SIZES * max(box[2] - box[0], box[3] - box[1]), _SMALLEST_CROP), _LARGEST_CROP
    )
    side = max(wanted, 1 / (reduction * _MOST_ENLARGEMENT))
    return [tiles.region_around(box, side)] if side < 1.25 * _LARGEST_CROP else []
