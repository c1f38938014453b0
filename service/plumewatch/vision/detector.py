"""A model file, loaded on a device."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from plumewatch.errors import ModelError, describe_invalid
from plumewatch.vision.boxes import Detection, Floats, Picture
from plumewatch.vision.candidates import to_detections
from plumewatch.vision.devices import Device, choose_runtime, cpu_session
from plumewatch.vision.letterbox import Letterbox, canvas_shapes
from plumewatch.vision.metadata import INPUT_NAME, METADATA_KEY, ModelInfo


@dataclass(frozen=True)
class ModelFile:
    """A model's bytes, read once: replacing the file changes nothing in a running service."""

    name: str
    content: bytes

    @classmethod
    def read(cls, path: Path) -> "ModelFile":
        try:
            return cls(path.name, path.read_bytes())
        except OSError as error:
            raise ModelError(f"model {path}: {error.strerror}") from None


class Detector:
    """Finds smoke and fire in pictures, up to `max_batch` at a time."""

    def __init__(self, model: ModelFile, device: Device = Device.AUTO, max_batch: int = 1) -> None:
        try:
            session = cpu_session(model.content)
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            hint = "; a checkpoint needs plumewatch export" * model.name.endswith(".safetensors")
            cause = " ".join(str(error).rpartition(" : ")[2].split()).rstrip(".")
            raise ModelError(f"{model.name} is damaged or not ONNX ({cause}){hint}") from None
        self.info = _read_info(model.name, session.get_modelmeta().custom_metadata_map)
        shapes = canvas_shapes(self.info.size_px)
        self.runtime = choose_runtime(model.content, session, device, shapes, max_batch)
        try:
            self.detect(np.zeros((*shapes[0], 3), np.uint8))
        except Exception as error:
            raise ModelError(f"{model.name} does not run as its metadata says: {error}") from None

    def fit(self, height: int, width: int) -> Letterbox:
        """How a picture of this shape goes into the network."""
        return Letterbox.fit(height, width, self.info.size_px)

    def infer(self, canvases: Sequence[Picture]) -> Floats:
        """(B, K, 6) candidates for B canvases of one shape."""
        size = next(size for size in self.runtime.batch_sizes if size >= len(canvases))
        batch = np.stack([*canvases, *[canvases[0]] * (size - len(canvases))])
        candidates: Floats = self.runtime.session.run(None, {INPUT_NAME: batch})[0]
        return candidates[: len(canvases)]

    def select(
        self, candidates: Floats, fit: Letterbox, min_score: float | None = None
    ) -> list[Detection]:
        """One picture's detections after NMS, from `min_score` or else the model's own."""
        floor = self.info.min_score if min_score is None else min_score
        return to_detections(candidates, fit, self.info.classes, floor, self.info.nms_iou)

    def detect(self, picture: Picture, min_score: float | None = None) -> list[Detection]:
        """All three steps, for one picture."""
        fit = self.fit(picture.shape[0], picture.shape[1])
        return self.select(self.infer([fit.place(picture)])[0], fit, min_score)


def _read_info(name: str, metadata: dict[str, str]) -> ModelInfo:
    if METADATA_KEY not in metadata:
        raise ModelError(f"{name} has no Plumewatch metadata: make it with plumewatch export")
    try:
        return ModelInfo.model_validate_json(metadata[METADATA_KEY])
    except ValidationError as error:
        cause = describe_invalid(error.errors())
        raise ModelError(f"{name} is damaged, or from a newer version ({cause})") from None
