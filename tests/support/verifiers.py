"""Made-up verifiers: a tiny ONNX file with one opinion of everything."""

import json
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper, parser

from plumewatch.vision.metadata import METADATA_KEY
from plumewatch.vision.verifier import CROP_PX

ACCEPTS, REJECTS = 6.0, -6.0
_GRAPH = f"""
<ir_version: 8, opset_import: ["" : 17]>
verifier (uint8[N, {CROP_PX}, {CROP_PX}, 3] crops) => (float[N, 2] logits, float[N, 3] features) {{
    pixels = Cast <to = 1> (crops)
    colours = ReduceMean <axes = [1, 2], keepdims = 0> (pixels)
    raised = Add(colours, one)
    features = LpNormalization <axis = 1, p = 2> (raised)
    spread = MatMul(colours, slope)
    logits = Add(spread, logit)
}}
"""


def write_verifier(folder: Path, logit: float, *, overflows: bool = False) -> Path:
    """Its features are a crop's mean colour. One that `overflows` works on black crops alone."""
    model = parser.parse_model(_GRAPH)
    slope = np.full((3, 2), 3e38 if overflows else 0)
    for name, value in {"one": 1, "slope": slope, "logit": logit}.items():
        model.graph.initializer.append(numpy_helper.from_array(np.array(value, np.float32), name))
    info = {"kind": "verifier", "weights": [1, 1, 0]}
    onnx.helper.set_model_props(model, {METADATA_KEY: json.dumps(info)})
    onnx.save(model, path := folder / f"verifier{logit:+g}{'-overflowing' * overflows}.onnx")
    return path
