"""The crop that shows a person what the verifier has judged."""

from plumewatch.vision import tiles
from plumewatch.vision.boxes import Box, Picture
from plumewatch.vision.drawing import outline
from plumewatch.vision.pictures import encode_jpeg, resize
from plumewatch.vision.verifier import region_of

MOST_CROP_BYTES = 40_000
_SIDE_PX = 256
# A camera's picture fits at the first, and pure noise at the last.
_JPEG_QUALITIES = (85, 60, 30)
_OUTLINES = (((0, 0, 0), 4), ((255, 255, 255), 2))


def crop_jpeg(picture: Picture, box: Box) -> bytes:
    """The verifier's part of an RGB picture with the box outlined, in `MOST_CROP_BYTES` at most."""
    part, region = tiles.crop(picture, region_of(box, *picture.shape[:2]))
    height, width = (
        max(1, round(side * _SIDE_PX / max(part.shape[:2]))) for side in part.shape[:2]
    )
    shown = resize(part, height, width).copy()
    for colour, line_px in _OUTLINES:
        outline(shown, tiles.to_region(box, region), colour, line_px)
    for quality in _JPEG_QUALITIES:
        jpeg = encode_jpeg(shown, quality)
        if len(jpeg) <= MOST_CROP_BYTES:
            break
    return jpeg
