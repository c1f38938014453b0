"""What a recipe may say. The defaults here are the only ones."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveFloat, PositiveInt

from plumewatch.vision.letterbox import STRIDE_PX

Share = Annotated[float, Field(ge=0, le=1)]


class Section(BaseModel):
    """A part of a recipe; a misspelt key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)


class BackboneSpec(Section):
    kind: Literal["timm"] = "timm"
    name: str
    """A timm model that has features at strides 8, 16 and 32."""
    pretrained: bool = True
    """Start from its ImageNet weights, which are downloaded once."""
    drop_last_stage: bool = False
    """Leave out a MobileNet's last, widening stage, which serves only its classifier."""
    frozen: tuple[str, ...] = ()
    """Modules of the timm model that keep their weights. The first layers cost most to train."""


class NeckSpec(Section):
    kind: Literal["pan"] = "pan"
    widths: tuple[PositiveInt, PositiveInt, PositiveInt] = (48, 80, 128)
    """Channels at strides 8, 16 and 32."""


class HeadSpec(Section):
    kind: Literal["anchor-free"] = "anchor-free"


class LossSpec(Section):
    box: Literal["giou", "ciou"] = "ciou"
    box_weight: PositiveFloat = 2.5
    """Weight of the box loss, against 1 for the class loss."""


class AugmentSpec(Section):
    mosaic: Share = 0.5
    """Share of samples made of four pictures."""
    scale: tuple[PositiveFloat, PositiveFloat] = (0.6, 1.25)
    """Range of a lone picture's size, against the input's."""
    mosaic_scale: tuple[PositiveFloat, PositiveFloat] = (0.35, 0.85)
    """The same for each picture of a mosaic."""
    stretch: Annotated[float, Field(ge=1)] = 1.4
    """Largest change of aspect ratio, either way."""
    mirror: Share = 0.5
    colour: Share = 0.3
    """Largest change of brightness, contrast and saturation."""
    grey: Share = 0.07
    """Share of pictures without colour, as an infrared camera shows them."""
    blur: Share = 0.12


class ScheduleSpec(Section):
    epochs: PositiveInt = 30
    batch_size: Annotated[int, Field(ge=2)] = 16
    learning_rate: PositiveFloat = 1.5e-3
    backbone_rate: PositiveFloat = 0.4
    """The backbone's learning rate, against the rest's."""
    weight_decay: Annotated[float, Field(ge=0)] = 0.05
    warmup_steps: NonNegativeInt = 100
    ema_decay: Share = 0.998
    seed: NonNegativeInt = 0
    cache_gb: Annotated[float, Field(ge=0)] = 2.0
    """Memory for decoded pictures; those that do not fit are decoded at each use."""


class Recipe(Section):
    """A detector and the way to train it."""

    description: str = ""
    size_px: Annotated[int, Field(ge=2 * STRIDE_PX, le=2048, multiple_of=STRIDE_PX)] = 320
    """Side of a training sample. Inference uses about as many pixels."""
    nms_iou: Share = 0.5
    min_score: Share = 0.25
    """The exported model's default for reporting a box."""
    backbone: BackboneSpec
    neck: NeckSpec = NeckSpec()
    head: HeadSpec = HeadSpec()
    loss: LossSpec = LossSpec()
    augment: AugmentSpec = AugmentSpec()
    schedule: ScheduleSpec = ScheduleSpec()
