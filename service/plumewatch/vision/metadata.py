"""What a model file says about itself."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

METADATA_KEY = "plumewatch"
INPUT_NAME = "pixels"
OUTPUT_NAME = "candidates"


class ModelInfo(BaseModel):
    """Stored as JSON in the ONNX file's metadata, under `METADATA_KEY`."""

    model_config = ConfigDict(frozen=True)

    format: Literal[1] = 1
    classes: tuple[str, ...]
    bands: tuple[Literal["red"], Literal["green"], Literal["blue"]] = ("red", "green", "blue")
    pixel_type: Literal["uint8"] = "uint8"
    size_px: Annotated[int, Field(ge=32, le=4096)]
    """An input has about this many pixels squared; see `canvas_shapes`."""
    min_score: Annotated[float, Field(ge=0, le=1)]
    nms_iou: Annotated[float, Field(ge=0, le=1)]
    provenance: dict[str, Any] = {}
