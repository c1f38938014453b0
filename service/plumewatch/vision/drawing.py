"""Drawing detections on a picture."""

from collections.abc import Sequence

import cv2
import numpy as np

from plumewatch.vision.boxes import Box, Detection, Picture, widened

_COLOURS = {"fire": (215, 25, 28), "smoke": (20, 95, 200)}
_OTHER_COLOUR = (90, 90, 90)
_INCLUDED = (40, 200, 80)
_EXCLUDED = (250, 200, 0)
_ALERT = (255, 0, 255)
_ALERT_MARGIN = 0.02
_WHITE = (255, 255, 255)
_BRIGHT_REFLECTANCE = 3000
_GAMMA = 0.75
_FONT = cv2.FONT_HERSHEY_SIMPLEX

Polygons = Sequence[Sequence[tuple[float, float]]]


def annotate(picture: Picture, detections: Sequence[Detection]) -> Picture:
    """A copy with each box outlined and named, the best on top."""
    drawn = np.array(picture, order="C")
    width, (line_px, scale) = drawn.shape[1], _pen(drawn)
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


def true_colour(reflectance: Picture) -> Picture:
    """Red, green and blue reflectance times 10,000 as a picture, with dark ground brightened."""
    shades = 255 * (1 - np.exp(reflectance / np.float32(-_BRIGHT_REFLECTANCE))) ** _GAMMA
    shown: Picture = shades.astype(np.uint8)
    return shown


def outline(picture: Picture, box: Box, colour: Sequence[int], line_px: int) -> tuple[int, int]:
    """Draw a box in 0..1 on the picture itself, and give its top left pixel."""
    sides = (picture.shape[1] - 1, picture.shape[0] - 1) * 2
    x1, y1, x2, y2 = (round(value * side) for value, side in zip(box, sides, strict=True))
    cv2.rectangle(picture, (x1, y1), (x2, y2), colour, line_px)
    return x1, y1


def draw_zones(picture: Picture, include: Polygons, exclude: Polygons) -> None:
    """Outline polygons in 0..1 on the picture itself: included ones green, excluded ones yellow."""
    for polygons, colour in ((include, _INCLUDED), (exclude, _EXCLUDED)):
        points = [np.multiply(p, picture.shape[1::-1]).astype(np.int32) for p in polygons]
        cv2.polylines(picture, points, True, colour, _pen(picture)[0], cv2.LINE_AA)


def draw_alert(picture: Picture, box: Box) -> None:
    """Mark where an alert was last reported, on the picture itself, clear of its own boxes."""
    outline(picture, widened(box, _ALERT_MARGIN), _ALERT, _pen(picture)[0] + 1)


def draw_banner(picture: Picture, text: str) -> None:
    """Draw a red strip with the text along the bottom of the picture itself."""
    line_px, scale = _pen(picture)
    margin, text_height = 4 * line_px, cv2.getTextSize(text, _FONT, scale, line_px)[0][1]
    picture[-(text_height + 2 * margin) :] = _COLOURS["fire"]
    origin = (margin, len(picture) - margin)
    cv2.putText(picture, text, origin, _FONT, scale, _WHITE, line_px, cv2.LINE_AA)


def _pen(picture: Picture) -> tuple[int, float]:
    """The line width and the font's scale that suit the picture's size."""
    side_px = max(picture.shape[:2])
    return max(1, round(side_px / 500)), max(0.45, side_px / 1400)
