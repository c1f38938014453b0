"""A model file, loaded on a device."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from plumewatch.errors import ModelError
from plumewatch.vision.boxes import Detection, Floats, Picture
from plumewatch.vision.candidates import to_detections
from plumewatch.vision.devices import Device, choose_runtime, cpu_session
from plumewatch.vision.graphs import Graph
from plumewatch.vision.letterbox import Letterbox
from plumewatch.vision.metadata import METADATA_KEY
from plumewatch.vision.ultralytics import UltralyticsGraph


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
        self._graph = graph = _read_graph(model.name, session)
        self._name, self.info = model.name, graph.info
        try:
            graph.run(session, graph.blank(graph.fixed_batch or 1, graph.shapes[0]))
        except Exception as error:
            raise ModelError(f"{model.name} does not run as its metadata says: {error}") from None
        self.runtime = choose_runtime(model.content, session, device, graph, max_batch)

    def require_photos(self) -> None:
        """Raise unless the model takes what cameras and picture files give."""
        if not self.info.takes_photos:
            wanted = f"{self.info.pixel_type} bands {', '.join(self.info.bands)}"
            raise ModelError(f"{self._name} takes {wanted}, not a camera's pictures")

    def fit(self, height: int, width: int) -> Letterbox:
        """How a picture of this shape goes into the network."""
        return Letterbox.fit(height, width, self._graph.shapes)

    def infer(self, canvases: Sequence[Picture]) -> Floats:
        """(B, K, 6) candidates for B canvases of one shape."""
        sizes, parts = self.runtime.batch_sizes, []
        for first in range(0, len(canvases), sizes[-1]):
            part = canvases[first : first + sizes[-1]]
            size = next(size for size in sizes if size >= len(part))
            batch = np.stack([*part, *[part[0]] * (size - len(part))])
            parts.append(self._graph.run(self.runtime.session, batch)[: len(part)])
        return np.concatenate(parts)

    def select(
        self, candidates: Floats, fit: Letterbox, min_score: float | None = None
    ) -> list[Detection]:
        """One picture's detections after NMS, from `min_score` or else the model's own."""
        floor = self.info.min_score if min_score is None else min_score
        return to_detections(candidates, fit, self.info, floor)

    def detect(self, picture: Picture, min_score: float | None = None) -> list[Detection]:
        """All three steps, for one picture."""
        fit = self.fit(picture.shape[0], picture.shape[1])
        return self.select(self.infer([fit.place(picture)])[0], fit, min_score)


def _read_graph(name: str, session: Any) -> Graph:
    properties = session.get_modelmeta().custom_metadata_map
    if METADATA_KEY in properties:
        return Graph.described_by(properties[METADATA_KEY], name)
    if "names" in properties:
        return UltralyticsGraph(session, properties, name)
    raise ModelError(
        f"{name} has no Plumewatch metadata, and no Ultralytics class names: "
        "make it with plumewatch export"
    )
