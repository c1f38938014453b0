"""Writing the verifier and the change detector as ONNX files that agree with PyTorch."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from pydantic import BaseModel

from plumewatch.errors import ModelError
from plumewatch.files import write_atomically
from plumewatch.vision import changes, verifier
from plumewatch.vision.boxes import Picture
from plumewatch.vision.changes import ChangeDetector, ChangeInfo
from plumewatch.vision.detector import ModelFile
from plumewatch.vision.metadata import METADATA_KEY
from plumewatch.vision.verifier import Verifier, VerifierInfo
from plumewatch_export.onnx_export import any_sides, quiet_exporter, to_onnx
from plumewatch_models.changes.network import ChangeNetwork
from plumewatch_models.verifier.network import VerifierNetwork

# Weights and activations get a scale for each block of this many. With one for a whole layer,
# DINOv2's few huge activations leave the rest no digits, and its features are off by a fifth.
_BLOCK = 64
_INT8_ARITHMETIC = 4
_MEAN_LOGIT_ERROR = 0.2
_PROBABILITY_ERROR = 1e-3


def export_verifier(
    network: VerifierNetwork,
    out: Path,
    crops: Sequence[Picture],
    calibrate: Callable[[Verifier], tuple[float, float, float]],
    provenance: dict[str, Any],
) -> float:
    """Export in 8 bits, and give the mean difference from PyTorch's logits on the crops."""
    network, pixels = network.float().cpu().eval(), torch.from_numpy(np.stack(crops))
    model = to_onnx(network, pixels[:2], verifier.INPUT_NAME, verifier.OUTPUT_NAMES, {0: "batch"})
    with quiet_exporter():
        quantiser = MatMulNBitsQuantizer(
            model, 8, _BLOCK, is_symmetric=True, accuracy_level=_INT8_ARITHMETIC
        )
        quantiser.process()
    model = quantiser.model.model
    info = VerifierInfo(kind="verifier", weights=(1, 0, 0), provenance=provenance)
    loaded = Verifier(_described(model, info, out))
    with torch.inference_mode():
        wanted = network(pixels)[0].numpy()
    got = [(opinion.logit, opinion.flame_logit) for opinion in loaded.judge(crops)]
    error = _checked(np.abs(got - wanted).mean(), _MEAN_LOGIT_ERROR, out)
    info = info.model_copy(update={"weights": calibrate(loaded)})
    write_atomically(out, _described(model, info, out).content)
    return error


def export_changes(
    network: ChangeNetwork, out: Path, pairs: Sequence[Picture], provenance: dict[str, Any]
) -> float:
    """Export, and give the largest difference from PyTorch's probabilities on (6, H, W) pairs."""
    whole, pixels = torch.nn.Sequential(network, torch.nn.Sigmoid()).eval(), np.stack(pairs)
    example = torch.zeros((1, 6, 128, 192), dtype=torch.uint8)
    model = to_onnx(whole, example, changes.INPUT_NAME, [changes.OUTPUT_NAME], any_sides(2, 3))
    file = _described(model, ChangeInfo(kind="changes", provenance=provenance), out)
    loaded = ChangeDetector(file)
    with torch.inference_mode():
        wanted = whole(torch.from_numpy(pixels))[:, 0].numpy()
    got = [loaded.probabilities(*np.dsplit(pair.transpose(1, 2, 0), 2)) for pair in pixels]
    error = _checked(np.abs(got - wanted).max(), _PROBABILITY_ERROR, out)
    write_atomically(out, file.content)
    return error


def _described(model: onnx.ModelProto, info: BaseModel, out: Path) -> ModelFile:
    onnx.helper.set_model_props(model, {METADATA_KEY: info.model_dump_json()})
    return ModelFile(out.name, model.SerializeToString())


def _checked(error: float, allowed: float, out: Path) -> float:
    if not error <= allowed:
        raise ModelError(f"{out} is not written: it differs from PyTorch by {error:.2g}")
    return float(error)
