"""What a model file says about itself."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

METADATA_KEY = "plumewatch"
INPUT_NAME = "pixels"
OUTPUT_NAME = "candidates"

RGB = ("red", "green", "blue")
PixelType = Literal["uint8", "uint16"]
FULL_SCALE: dict[PixelType, int] = {"uint8": 255, "uint16": 10_000}
"""The value of white. Satellites give reflectance times 10,000."""
NmsKind = Literal["plain", "weighted"]
_ALIASES = {"flame": "fire", "flames": "fire"}


def class_name(text: str) -> str:
    """The class that a name means: `Fire`, `FIRE` and `flame` are one, in datasets and models."""
    name = text.strip().lower()
    return _ALIASES.get(name, name)


class ModelInfo(BaseModel):
    """A detector's classes, input and thresholds, as JSON in its metadata under `METADATA_KEY`."""

    model_config = ConfigDict(frozen=True)

    format: Literal[1] = 1
    classes: tuple[str, ...]
    bands: Annotated[tuple[str, ...], Field(min_length=1)] = RGB
    pixel_type: PixelType = "uint8"
    size_px: Annotated[int, Field(ge=32, le=4096)]
    """The side of a square with about as many pixels as an input; see `canvas_shapes`."""
    min_score: Annotated[float, Field(ge=0, le=1)]
    nms: NmsKind = "plain"
    nms_iou: Annotated[float, Field(ge=0, le=1)]
    resolution_m: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    """The side of an input pixel on the ground, in a model for satellite scenes."""
    level: str | None = None
    """The processing level, such as `L2A`, that a model for satellite scenes learnt from."""
    provenance: dict[str, Any] = {}

    @property
    def takes_photos(self) -> bool:
        """Whether its input is what cameras and picture files give."""
        return (self.bands, self.pixel_type) == (RGB, "uint8")
