"""What a recipe may say. The defaults here are the only ones."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from plumewatch.vision.letterbox import STRIDE_PX
from plumewatch.vision.metadata import RGB, NmsKind, PixelType


def _ordered(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] > pair[1]:
        raise ValueError("the smaller number comes first")
    return pair


Share = Annotated[float, Field(ge=0, le=1)]
Range = Annotated[tuple[PositiveFloat, PositiveFloat], AfterValidator(_ordered)]
Attention = Literal["none", "se", "cbam"]


class Section(BaseModel):
    """A part of a recipe; a misspelt key is an error."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False
    )


class TimmSpec(Section):
    kind: Literal["timm"] = "timm"
    name: str
    """A timm model that has features at strides 8, 16 and 32."""
    pretrained: bool = True
    """Whether to start from its ImageNet weights, which are downloaded once."""
    drop_last_stage: bool = False
    """Whether to leave out a MobileNet's last, widening stage, which serves only its classifier."""
    frozen: tuple[str, ...] = ()
    """Modules of the timm model that keep their weights. The first layers cost most to train."""


class CspSpec(Section):
    """CSPDarknet, sized by the recipe's `width` and `depth`."""

    kind: Literal["csp"]


class VitSpec(Section):
    kind: Literal["vit"]
    layers: PositiveInt = 12
    dim: PositiveInt = 240
    """Width of a token."""
    heads: PositiveInt = 12
    pretrained: bool = True
    """Whether to start from ImageNet weights, if there are any for this `dim` and `heads`."""

    @model_validator(mode="after")
    def _heads_divide_dim(self) -> Self:
        if self.dim % self.heads:
            raise ValueError("dim must be a multiple of heads")
        return self


class AttentionSpec(Section):
    scales: Attention = "none"
    """The attention on each of the backbone's three outputs."""
    spp: Attention = "none"
    """The attention on the pooled features inside the SPP."""
    ratio: PositiveInt = 16
    """How many times narrower the hidden layer of channel attention is."""


class NeckSpec(Section):
    kind: Literal["pan", "bifpn"] = "pan"
    block: Literal["residual", "csp"] = "residual"
    """YOLOv5's CSP block, or a slim one with a single 3 x 3."""
    widths: tuple[PositiveInt, PositiveInt, PositiveInt] = (48, 80, 128)
    """Channels at strides 8, 16 and 32, before `width`. BiFPN has the first at all three."""
    passes: PositiveInt = 2
    """The number of BiFPN's layers."""
    cot: bool = False
    """Whether contextual transformers replace the blocks' 3 x 3 convolutions."""


class AnchorFreeSpec(Section):
    kind: Literal["anchor-free"] = "anchor-free"


class AnchorSpec(Section):
    kind: Literal["anchors"]
    clustering: Literal["k-means", "k-means++"] = "k-means"
    """How the nine anchors are fitted to the training boxes."""
    refine: bool = False
    """Dynamic anchors: a refinement module moves each anchor, and filters the easy negatives."""
    fusion: bool = True
    """Whether `refine` also hands its features to the detector, from the levels on both sides."""


class LossSpec(Section):
    box: Literal["giou", "diou", "ciou", "focal-eiou"] = "ciou"
    box_weight: PositiveFloat = 2.5
    """Weight of the box loss, against 1 for the class loss."""


class DistilSpec(Section):
    teacher: Path | None = None
    """A checkpoint of any recipe, with the same bands and classes."""
    weight: PositiveFloat = 1.0
    """Weight of the teacher's answers, against 1 for the labels."""


class AugmentSpec(Section):
    mosaic: Share = 0.5
    """Share of samples made of several pictures."""
    mosaic_pictures: Literal[4, 9] = 4
    scale: Range = (0.6, 1.25)
    """Range of a lone picture's size, against the input's."""
    mosaic_scale: Range = (0.35, 0.85)
    """Range of each picture's size in a Mosaic-4. Those of a Mosaic-9 are two thirds of it."""
    stretch: Annotated[float, Field(ge=1)] = 1.4
    """Largest change of aspect ratio, either way."""
    shift: Annotated[float, Field(ge=0, le=0.5)] = 0.0
    """How far a picture may slide out of its place, as a share of the smaller of the two."""
    rotate_deg: Annotated[float, Field(ge=0, le=180)] = 0.0
    mirror: Share = 0.5
    brightness: Share = 0.3
    """Largest change of brightness, either way; `contrast` and `saturation` are the like."""
    contrast: Share = 0.3
    saturation: Share = 0.3
    grey: Share = 0.07
    """Share of pictures without colour. The rest are likewise shares of the samples."""
    blur: Share = 0.12
    noise: Share = 0.0
    cutout: Share = 0.0
    night: Share = 0.0
    infrared: Share = 0.0
    """Share of samples made grey, with blown highlights."""
    h264: Share = 0.0
    """Share of samples put through a real encoder, at a low bit rate."""


class ScheduleSpec(Section):
    epochs: PositiveInt = 30
    batch_size: Annotated[int, Field(ge=2)] = 16
    learning_rate: PositiveFloat = 1.5e-3
    backbone_rate: PositiveFloat = 0.4
    """The backbone's learning rate, against the rest's."""
    weight_decay: NonNegativeFloat = 0.05
    warmup_steps: NonNegativeInt = 100
    hold: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """Share of the run at the full learning rate, before its cosine decay."""
    ema_decay: Share = 0.998
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"
    """The number format. `auto` is mixed on a GPU, and on a CPU with bfloat16 instructions."""
    seed: NonNegativeInt = 0
    cache_gb: NonNegativeFloat = 2.0
    """Memory for decoded pictures; those that do not fit are decoded at each use."""


class Recipe(Section):
    """A detector and the way to train it."""

    description: str = ""
    size_px: Annotated[int, Field(ge=2 * STRIDE_PX, le=2048, multiple_of=STRIDE_PX)] = 320
    """Side of a training sample. Inference uses about as many pixels."""
    bands: Annotated[tuple[str, ...], Field(min_length=1)] = RGB
    """The input's channels, by their names in the dataset."""
    pixel_type: PixelType = "uint8"
    """The type of the input's pixels. uint16 is reflectance times 10,000."""
    width: Annotated[float, Field(gt=0, le=4)] = 1.0
    """The factor on the channels of CSPDarknet and of the neck."""
    depth: Annotated[float, Field(gt=0, le=4)] = 1.0
    """The factor on the number of bottlenecks in each CSP block."""
    activation: Literal["relu", "leaky-relu", "silu", "mish"] = "relu"
    """The activation everywhere but inside a timm or ViT backbone."""
    nms: NmsKind = "plain"
    nms_iou: Share = 0.5
    min_score: Share = 0.25
    """The exported model's default for reporting a box."""
    backbone: Annotated[TimmSpec | CspSpec | VitSpec, Field(discriminator="kind")]
    attention: AttentionSpec = AttentionSpec()
    neck: NeckSpec = NeckSpec()
    head: Annotated[AnchorFreeSpec | AnchorSpec, Field(discriminator="kind")] = AnchorFreeSpec()
    loss: LossSpec = LossSpec()
    distil: DistilSpec = DistilSpec()
    augment: AugmentSpec = AugmentSpec()
    schedule: ScheduleSpec = ScheduleSpec()

    @field_validator("backbone", mode="before")
    @classmethod
    def _timm_unless_said(cls, value: Any) -> Any:
        return {"kind": "timm", **value} if isinstance(value, dict) else value
