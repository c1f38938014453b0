"""ONNX files that were exported by Ultralytics' YOLOv5, YOLOv8, YOLO11 and their successors."""

import ast
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, PositiveInt, ValidationError

from plumewatch.errors import ModelError, describe_invalid
from plumewatch.vision.boxes import Floats, Picture
from plumewatch.vision.graphs import Graph
from plumewatch.vision.letterbox import STRIDE_PX, canvas_shapes
from plumewatch.vision.metadata import ModelInfo, class_name

# Their exports state no thresholds. These are the ones that Plumewatch's recipes have.
_MIN_SCORE = 0.25
_NMS_IOU = 0.5
_TOP_CANDIDATES = 300


class _Metadata(BaseModel):
    names: dict[int, str] | list[str]
    task: Literal["detect"] = "detect"
    channels: Literal[3] = 3
    stride: PositiveInt = STRIDE_PX
    imgsz: tuple[PositiveInt, PositiveInt] = (640, 640)


class UltralyticsGraph(Graph):
    """An Ultralytics graph: floats in, channels first; every cell's guess or a final list out."""

    def __init__(self, session: Any, properties: Mapping[str, str], name: str) -> None:
        try:
            fields = {k: _literal(v) for k, v in properties.items() if k in _Metadata.model_fields}
            metadata = _Metadata.model_validate(fields)
        except ValidationError as error:
            cause = describe_invalid(error.errors())
            raise ModelError(
                f"{name} is not an Ultralytics detector of RGB pictures ({cause})"
            ) from None
        listed = metadata.names
        names = dict(enumerate(listed)) if isinstance(listed, list) else listed
        classes = tuple(class_name(names.get(index, "")) for index in range(len(names)))

        (source, *_), (result, *_) = session.get_inputs(), session.get_outputs()
        if len(source.shape) != 4 or len(result.shape) != 3:
            raise ModelError(f"{name} does not take pictures and give boxes")
        batch, _, *sides = (side if isinstance(side, int) else None for side in source.shape)
        height, width = (side or usual for side, usual in zip(sides, metadata.imgsz, strict=True))
        size_px = max(STRIDE_PX, round((height * width) ** 0.5))
        free = not any(sides) and metadata.stride == STRIDE_PX
        info = ModelInfo(classes=classes, size_px=size_px, min_score=_MIN_SCORE, nms_iou=_NMS_IOU)
        super().__init__(info, canvas_shapes(size_px) if free else [(height, width)])
        self.input_name, self.fixed_batch = source.name, batch
        self._dtype = np.float16 if "float16" in source.type else np.float32
        self.precision = "fp16" if self._dtype is np.float16 else "fp32"
        # Six columns are finished boxes, or YOLOv5's with one class. Only YOLOv5 states no task.
        self._finished = "task" in properties
        # Their label numbers, as ours: two of their names may mean one of our classes.
        self._numbers = np.array([classes.index(label) for label in classes], np.float32)

    def feed(self, canvases: Picture) -> Picture:
        return np.ascontiguousarray(canvases.transpose(0, 3, 1, 2) / np.float32(255), self._dtype)

    def candidates(self, output: Floats) -> Floats:
        output, classes = output.astype(np.float32), len(self.info.classes)
        if self._finished and output.shape[2] == 6:
            return np.dstack([output[..., :5], self._numbers[output[..., 5].astype(int)]])
        if output.shape[1] == 4 + classes:
            rows = output.transpose(0, 2, 1)
            scores = rows[..., 4:]
        elif output.shape[2] == 5 + classes:
            rows, scores = output, output[..., 4:5] * output[..., 5:]
        else:
            raise ValueError(f"an output of {output.shape} does not suit {classes} classes")
        flat = scores.reshape(len(scores), -1)
        count = min(_TOP_CANDIDATES, flat.shape[1])
        best = np.argpartition(-flat, count - 1, axis=1)[:, :count]
        boxes = np.take_along_axis(rows[..., :4], best[..., None] // classes, 1)
        middles, halves = boxes[..., :2], boxes[..., 2:] / 2
        chosen = np.take_along_axis(flat, best, 1), self._numbers[best % classes]
        return np.dstack([middles - halves, middles + halves, *chosen])


def _literal(text: str) -> Any:
    """A value of their metadata, which is a Python literal unless it is a plain word."""
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return text
