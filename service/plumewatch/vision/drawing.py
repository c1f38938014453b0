"""Drawing detections on a picture."""

from collections.abc import Sequence

import cv2
import numpy as np

from plumewatch.vision.boxes import Box, Detection, Picture

_COLOURS = {"fire": (215, 25, 28), "smoke": (20, 95, 200)}
_OTHER_COLOUR = (90, 90, 90)
_WHITE = (255, 255, 255)
_FONT = cv2.FONT_HERSHEY_SIMPLEX


def annotate(picture: Picture, detections: Sequence[Detection]) -> Picture:
    """A copy with each box outlined and named, the best on top."""
    drawn = np.array(picture, order="C")
    height, width = drawn.shape[:2]
    line_px = max(1, round(max(height, width) / 500))
    scale = max(0.45, max(height, width) / 1400)
    tags = []
    for detection in sorted(detections, key=lambda detection: detection.score):
        colour = _COLOURS.get(detection.label, _OTHER_COLOUR)
        # The white rim keeps a red box visible on flames.
        outline(drawn, detection.box, _WHITE, line_px + 3)
        x1, y1 = outline(drawn, detection.box, colour, line_px + 1)
        tags.append((f"{detection.label} {detection.score:.2f}", colour, x1, y1))
    for text, colour, x1, y1 in tags:
        (text_width, text_height), _ = cv2.getTextSize(text, _FONT, scale, line_px)
        margin = 3 * line_px
        tag_width, tag_height = text_width + 2 * margin, text_height + 2 * margin
        left, bottom = max(0, min(x1, width - tag_width)), max(y1, tag_height)
        cv2.rectangle(drawn, (left, bottom - tag_height), (left + tag_width, bottom), colour, -1)
        origin = (left + margin, bottom - margin)
        cv2.putText(drawn, text, origin, _FONT, scale, _WHITE, line_px, cv2.LINE_AA)
    return drawn


def outline(picture: Picture, box: Box, colour: Sequence[int], line_px: int) -> tuple[int, int]:
    """Draw a box in 0..1 on the picture itself, and give its top left pixel."""
    sides = (picture.shape[1] - 1, picture.shape[0] - 1) * 2
    x1, y1, x2, y2 = (round(value * side) for value, side in zip(box, sides, strict=True))
    cv2.rectangle(picture, (x1, y1), (x2, y2), colour, line_px)
    return x1, y1
