"""Graphs with the inputs, outputs and metadata of Ultralytics' exports, that find a red picture."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from plumewatch.errors import ModelError
from plumewatch.vision.detector import Detector, ModelFile
from plumewatch.vision.devices import Device

THREE = "{0: 'person', 1: 'Fire', 2: 'SMOKE'}"
# The box (16, 8, 48, 40) as fire, among cells that see nothing.
V8 = np.pad([[32, 24, 32, 32, 0.1, 0.8, 0]], ((0, 20), (0, 0))).T
V5 = np.pad([[32, 24, 32, 32, 0.8, 1]], ((0, 20), (0, 0)))
FINISHED = np.pad([[16, 8, 48, 40, 0.8, 1]], ((0, 20), (0, 0)))


def export(output, shape=(1, 3, 64, 64), **metadata):
    """The output is scaled by the middle pixel's red, which is 1 only if the input is right."""
    constants = {"rows": output[None].astype(np.float32), "from": [0, 32, 32], "to": [1, 33, 33]}
    constants |= {"axes": [1, 2, 3], "last": [3]}
    nodes = [
        helper.make_node("Slice", ["images", "from", "to", "axes"], ["pixel"]),
        helper.make_node("Squeeze", ["pixel", "last"], ["red"]),
        helper.make_node("Mul", ["red", "rows"], ["output0"]),
    ]
    graph = helper.make_graph(
        nodes,
        "export",
        [helper.make_tensor_value_info("images", TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info("output0", TensorProto.FLOAT, (shape[0], *output.shape))],
        [numpy_helper.from_array(np.array(value), name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    onnx.helper.set_model_props(model, {"stride": "32", "imgsz": "[64, 64]"} | metadata)
    return ModelFile("theirs.onnx", model.SerializeToString())


@pytest.mark.parametrize(
    "model",
    [
        export(V8, names=THREE, task="detect"),
        export(V8, ("batch", 3, "height", "width"), names=THREE),
        export(V8, (2, 3, 64, 64), names=THREE),
        export(V5, names="['flame']"),
        export(FINISHED, names=THREE, task="detect"),
        export(FINISHED * (1, 1, 1, 1, 1, 0), names="{0: 'fire'}", task="detect"),
    ],
)
def test_each_layout_gives_the_same_detection_at_any_batch_size(model):
    detector = Detector(model, Device.CPU, max_batch=8)
    fit, red = detector.fit(128, 128), np.full((128, 128, 3), (255, 0, 0), np.uint8)
    batch = detector.infer([fit.place(picture) for picture in (red, red[..., ::-1], red)])
    found = [[(d.label, d.score, d.box) for d in detector.select(rows, fit)] for rows in batch]
    fire = [("fire", 0.8, (0.25, 0.125, 0.75, 0.625))]
    assert found == [fire, [], fire]


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (export(V8, names=THREE, task="segment"), "not an Ultralytics detector.*task"),
        (export(V8, names="__import__('os')"), "not an Ultralytics detector.*names"),
        (export(FINISHED, names=THREE), "does not suit 3 classes"),
    ],
)
def test_what_is_not_understood_is_refused(model, words):
    with pytest.raises(ModelError, match=words):
        Detector(model, Device.CPU)
