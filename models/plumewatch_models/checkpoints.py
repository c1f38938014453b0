"""Checkpoints: safetensors files that carry their own recipe. Nothing is ever unpickled."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from plumewatch import __version__
from plumewatch.errors import ModelError, describe_invalid
from plumewatch.files import write_atomically
from plumewatch.vision.metadata import ModelInfo
from plumewatch_models.networks.detector import Network
from plumewatch_models.recipes.schema import Recipe

_HEADER_KEY = "plumewatch"
SHIPPED_WEIGHTS = Path(__file__).parent / "weights/plume-n.safetensors"


class Header(BaseModel):
    """What a checkpoint is, and how far its run had come."""

    format: Literal[1] = 1
    recipe: Recipe
    classes: tuple[str, ...]
    pictures: int
    """The size of the training split."""
    data_sha256: str
    """The fingerprint of the `train` and `val` splits."""
    resolution_m: float | None = None
    level: str | None = None
    """The ground resolution and the processing level, as in `ModelInfo`."""
    steps: int = 0
    trained_s: float = 0.0
    cpu_s: float = 0.0
    """CPU time over all cores. Unlike `trained_s`, it does not grow while the machine is busy."""
    earlier_cpu_s: float = 0.0
    """The CPU time of all the runs that this one was fine-tuned from."""
    best_map50: float | None = None
    """The run's best mAP50 on `val` so far."""

    def describe(self) -> ModelInfo:
        """What its export says about itself."""
        recipe = self.recipe
        return ModelInfo(
            classes=self.classes,
            bands=recipe.bands,
            pixel_type=recipe.pixel_type,
            size_px=recipe.size_px,
            min_score=recipe.min_score,
            nms=recipe.nms,
            nms_iou=recipe.nms_iou,
            resolution_m=self.resolution_m,
            level=self.level,
            provenance={
                "plumewatch": __version__,
                # The teacher's path would tell of the machine that trained it.
                "recipe": recipe.model_dump(mode="json", exclude={"distil": {"teacher"}}),
                "pictures": self.pictures,
                "steps": self.steps,
                "cpu_s": round(self.earlier_cpu_s + self.cpu_s),
            },
        )


@dataclass(frozen=True)
class Checkpoint:
    """Named groups of tensors. `model` is the one to use; the others let a run resume."""

    header: Header
    groups: Mapping[str, Mapping[str, Tensor]]

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        """Read a file; the name `shipped` stands for the shipped detector's."""
        path = SHIPPED_WEIGHTS if path == Path("shipped") else path
        groups: dict[str, dict[str, Tensor]] = {}
        try:
            with safe_open(path, "pt") as file:
                header = Header.model_validate_json((file.metadata() or {})[_HEADER_KEY])
                for key in file.keys():  # noqa: SIM118 (not iterable)
                    group, _, name = key.partition("/")
                    groups.setdefault(group, {})[name] = file.get_tensor(key)
        except (OSError, SafetensorError) as error:
            raise ModelError(f"{path} cannot be read as a safetensors file: {error}") from None
        except KeyError:
            raise ModelError(f"{path} was not written by plumewatch train") from None
        except ValidationError as error:
            cause = describe_invalid(error.errors())
            raise ModelError(f"{path} is damaged, or from a newer version ({cause})") from None
        return cls(header, groups)

    def save(self, path: Path) -> None:
        tensors = {
            f"{group}/{name}": tensor.detach().cpu().contiguous()
            for group, members in self.groups.items()
            for name, tensor in members.items()
        }
        write_atomically(path, save(tensors, {_HEADER_KEY: self.header.model_dump_json()}))

    def network(self) -> Network:
        """The trained network, ready for inference."""
        network = Network(self.header.recipe, len(self.header.classes))
        try:
            network.load_state_dict(self.groups.get("model", {}))
        except RuntimeError:
            raise ModelError("the checkpoint's weights do not fit its own recipe") from None
        return network.eval()
