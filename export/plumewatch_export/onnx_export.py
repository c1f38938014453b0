"""Writing a checkpoint as an ONNX file, which is kept only if it agrees with PyTorch."""

import contextlib
import copy
import logging
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import onnx
import torch
from torch.export import Dim

from plumewatch.files import write_atomically
from plumewatch.vision.boxes import Picture
from plumewatch.vision.detector import Detector, ModelFile
from plumewatch.vision.devices import Device
from plumewatch.vision.letterbox import STRIDE_PX
from plumewatch.vision.metadata import INPUT_NAME, METADATA_KEY, OUTPUT_NAME, ModelInfo
from plumewatch_export.int8 import quantise
from plumewatch_export.parity import BATCH_SIZE, Parity, check_parity
from plumewatch_export.precision import Precision
from plumewatch_models.checkpoints import Checkpoint
from plumewatch_models.networks.detector import Network, TopCandidates
from plumewatch_models.networks.predictions import Output

_OPSET = 18


def export_onnx(
    checkpoint: Checkpoint,
    out: Path,
    pictures: Iterable[Picture],
    precision: Precision = Precision.FP32,
    calibration: Iterable[Picture] = (),
) -> Parity:
    """Export, compare with PyTorch on the pictures, and only then write `out`."""
    network, info = checkpoint.network(), checkpoint.header.describe()
    info = info.model_copy(update={"provenance": info.provenance | {"precision": precision}})
    model = trace(network, info, precision)
    if precision is Precision.INT8:
        outputs = [name for name, part in network.named_modules() if isinstance(part, Output)]
        with quiet_exporter():
            model = quantise(
                model, info, calibration, [f"network.{name}.weight" for name in outputs]
            )
    onnx.helper.set_model_props(model, {METADATA_KEY: info.model_dump_json()})
    onnx.checker.check_model(model)
    file = ModelFile(out.name, model.SerializeToString())
    parity = check_parity(network, Detector(file, Device.CPU, BATCH_SIZE), pictures, precision)
    out.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(out, file.content)
    return parity


def trace(network: Network, info: ModelInfo, precision: Precision) -> onnx.ModelProto:
    """The network's graph. In FP16 its heads still decode their boxes in FP32."""
    if precision is Precision.FP16:
        network = copy.deepcopy(network).half()
    shape = (2, 4 * STRIDE_PX, 6 * STRIDE_PX, len(info.bands))
    example = torch.zeros(shape, dtype=getattr(torch, info.pixel_type))
    model = to_onnx(
        TopCandidates(network), example, INPUT_NAME, [OUTPUT_NAME], {0: "batch", **any_sides(1, 2)}
    )
    _cast_first(model.graph)
    return model


def any_sides(*axes: int) -> dict[int, Any]:
    """Dynamic shapes that let the height's and the width's axis be any multiple of the stride."""
    named = zip(axes, ("rows", "columns"), strict=True)
    return {axis: STRIDE_PX * Dim(name, min=2, max=512) for axis, name in named}


def to_onnx(
    network: torch.nn.Module,
    example: torch.Tensor,
    input_name: str,
    output_names: Sequence[str],
    free_axes: dict[int, Any],
) -> onnx.ModelProto:
    """The graph of a network with one input."""
    with quiet_exporter(), torch.no_grad():
        program = torch.onnx.export(
            network.eval(),
            (example,),
            input_names=[input_name],
            output_names=output_names,
            dynamic_shapes=(free_axes,),
            opset_version=_OPSET,
            verbose=False,
        )
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    # The exporter notes each node's Python stack, with the paths of the machine that ran it.
    graph = model.graph
    for parts in (graph.node, graph.value_info, graph.initializer, graph.input, graph.output):
        for part in parts:
            part.ClearField("metadata_props")
    graph.ClearField("metadata_props")
    return model


def _cast_first(graph: onnx.GraphProto) -> None:
    """Take the input's shape after its cast: TensorRT lets nothing but a cast read uint8."""
    nodes = list(graph.node)
    cast = next(node for node in nodes if node.op_type == "Cast" and node.input[0] == INPUT_NAME)
    for node in nodes:
        if node.op_type == "Shape" and node.input[0] == INPUT_NAME:
            node.input[0] = cast.output[0]
    ordered = [copy.deepcopy(node) for node in sorted(nodes, key=lambda node: node is not cast)]
    graph.ClearField("node")
    graph.node.extend(ordered)


@contextlib.contextmanager
def quiet_exporter() -> Iterator[None]:
    """Silence the exporter's warnings about its internals. Parity is what shows a bad export."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)
