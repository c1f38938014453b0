"""Writing a checkpoint as an ONNX file, which is kept only if it agrees with PyTorch."""

import contextlib
import logging
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

import onnx
import torch

from plumewatch import __version__
from plumewatch.files import write_atomically
from plumewatch.vision.boxes import Picture
from plumewatch.vision.detector import Detector, ModelFile
from plumewatch.vision.devices import Device
from plumewatch.vision.letterbox import STRIDE_PX
from plumewatch.vision.metadata import INPUT_NAME, METADATA_KEY, OUTPUT_NAME, ModelInfo
from plumewatch_export.parity import BATCH_SIZE, Parity, check_parity
from plumewatch_models.checkpoints import Checkpoint, Header
from plumewatch_models.networks.detector import Network, TopCandidates

_OPSET = 18


def export_onnx(checkpoint: Checkpoint, out: Path, pictures: Iterable[Picture]) -> Parity:
    """Export, compare with PyTorch on the pictures, and only then write `out`."""
    network = checkpoint.network()
    model = _trace(network)
    info = _describe(checkpoint.header)
    onnx.helper.set_model_props(model, {METADATA_KEY: info.model_dump_json()})
    onnx.checker.check_model(model)
    file = ModelFile(out.name, model.SerializeToString())
    parity = check_parity(network, Detector(file, Device.CPU, BATCH_SIZE), pictures)
    out.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(out, file.content)
    return parity


def _trace(network: Network) -> onnx.ModelProto:
    example = torch.zeros(2, 4 * STRIDE_PX, 6 * STRIDE_PX, 3, dtype=torch.uint8)
    with _quiet_exporter():
        program = torch.onnx.export(
            TopCandidates(network).eval(),
            (example,),
            input_names=[INPUT_NAME],
            output_names=[OUTPUT_NAME],
            dynamic_shapes=({0: "batch", 1: "height", 2: "width"},),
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


@contextlib.contextmanager
def _quiet_exporter() -> Iterator[None]:
    """PyTorch's exporter warns of its own internals; parity is what shows a bad export."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)


def _describe(header: Header) -> ModelInfo:
    recipe = header.recipe
    return ModelInfo(
        classes=header.classes,
        size_px=recipe.size_px,
        min_score=recipe.min_score,
        nms_iou=recipe.nms_iou,
        provenance={
            "plumewatch": __version__,
            "recipe": recipe.model_dump(mode="json"),
            "pictures": header.pictures,
            "steps": header.steps,
            "trained_s": round(header.trained_s),
        },
    )
