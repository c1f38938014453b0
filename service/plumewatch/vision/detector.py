"""A model file, loaded on a device."""

import queue
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from plumewatch.assets import SHIPPED_FP16_MODEL, SHIPPED_MODEL
from plumewatch.errors import DeviceError, ModelError
from plumewatch.vision import cuda
from plumewatch.vision.boxes import Detection, Floats, Picture
from plumewatch.vision.candidates import to_detections
from plumewatch.vision.devices import (
    Device,
    Runtime,
    cause_of,
    cpu_runtime,
    cpu_session,
    gpu_runtime,
)
from plumewatch.vision.graphs import Graph
from plumewatch.vision.lanes import Lane
from plumewatch.vision.letterbox import Letterbox
from plumewatch.vision.metadata import METADATA_KEY
from plumewatch.vision.ultralytics import UltralyticsGraph

# While one has the GPU, the other does its NMS, and copies its next batch up.
_GPU_LANES = 2


@dataclass(frozen=True)
class ModelFile:
    """A model's bytes, read once: replacing the file changes nothing in a running service."""

    name: str
    content: bytes
    for_gpu: "ModelFile | None" = None

    @classmethod
    def read(cls, path: Path) -> "ModelFile":
        try:
            twin = cls.read(SHIPPED_FP16_MODEL) if path == SHIPPED_MODEL else None
            return cls(path.name, path.read_bytes(), twin)
        except OSError as error:
            raise ModelError(f"model {path}: {error.strerror}") from None


class Detector:
    """Finds smoke and fire in pictures, up to `max_batch` at a time."""

    def __init__(
        self,
        model: ModelFile,
        device: Device = Device.AUTO,
        max_batch: int = 1,
        cores: int | None = None,
    ) -> None:
        """Load a model. With `cores`, it is made for several threads that call `infer` at once."""
        session, self._graph = _open(model)
        self.name, self.info = model.name, self._graph.info
        self.runtime = self._choose(model, session, device, max_batch, cores)
        # The lane that was used last is the one whose memory is warm.
        self._idle: queue.LifoQueue[Lane] = queue.LifoQueue()
        for lane in self.runtime.lanes:
            self._idle.put(lane)

    def _choose(
        self, model: ModelFile, session: Any, asked: Device, max_batch: int, cores: int | None
    ) -> Runtime:
        """The device that was asked for, or for `auto` the fastest that works."""
        gpus = {Device.AUTO: [Device.TENSORRT, Device.CUDA], Device.CPU: []}.get(asked, [asked])
        obstacles: dict[str, None] = {}

        def reason() -> str:
            text = f"auto: {'; '.join(obstacles) or 'the fastest device'}"
            return text if asked is Device.AUTO else "asked for"

        for device in gpus:
            try:
                cuda.find_gpu()
                twin, lanes = model.for_gpu or model, _GPU_LANES if cores else 1
                graph = _open(twin)[1] if model.for_gpu else self._graph
                runtime = gpu_runtime(twin.content, graph, device, max_batch, lanes, reason())
                self.name = twin.name
                return runtime
            except DeviceError as error:
                if asked is not Device.AUTO:
                    raise DeviceError(f"--device {asked} cannot be used: {error}") from None
                obstacles[str(error)] = None
        return cpu_runtime(model.content, session, self._graph, max_batch, cores, reason())

    def require_photos(self) -> None:
        """Raise unless the model takes what cameras and picture files give."""
        if not self.info.takes_photos:
            wanted = f"{self.info.pixel_type} bands {', '.join(self.info.bands)}"
            raise ModelError(f"{self.name} takes {wanted}, not a camera's pictures")

    def fit(self, height: int, width: int) -> Letterbox:
        """How a picture of this shape goes into the network."""
        return Letterbox.fit(height, width, self._graph.shapes)

    def infer(self, canvases: Sequence[Picture]) -> Floats:
        """(B, K, 6) candidates for B canvases of one shape."""
        most, lane = self.runtime.max_batch, self._idle.get()
        try:
            parts = [lane.run(canvases[n : n + most]) for n in range(0, len(canvases), most)]
        finally:
            self._idle.put(lane)
        return np.concatenate(parts)

    def blank(self, fit: Letterbox) -> Picture:
        """A black canvas."""
        canvas: Picture = self._graph.blank(1, fit.canvas)[0]
        return canvas

    def select(
        self, candidates: Floats, fit: Letterbox, min_score: float | None = None
    ) -> list[Detection]:
        """One picture's detections after NMS, from `min_score` or else the model's own."""
        floor = self.info.min_score if min_score is None else min_score
        return to_detections(candidates, fit, self.info, floor)

    def detect(self, picture: Picture, min_score: float | None = None) -> list[Detection]:
        """One picture's detections: `fit`, `infer` and `select` in one call."""
        fit = self.fit(picture.shape[0], picture.shape[1])
        return self.select(self.infer([fit.place(picture)])[0], fit, min_score)


def _open(model: ModelFile) -> tuple[Any, Graph]:
    """A session on the CPU that has run once, and how to feed it."""
    try:
        session = cpu_session(model.content)
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        hint = "; a checkpoint needs plumewatch export" * model.name.endswith(".safetensors")
        cause = cause_of(error).rstrip(".")
        raise ModelError(f"{model.name} is damaged or not ONNX ({cause}){hint}") from None
    graph = _read_graph(model.name, session)
    try:
        graph.run(session, graph.blank(graph.fixed_batch or 1, graph.shapes[0]))
    except Exception as error:
        raise ModelError(f"{model.name} does not run as its metadata says: {error}") from None
    return session, graph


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
