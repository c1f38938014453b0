"""Calibrated INT8, as quantise and dequantise nodes that ONNX Runtime and TensorRT both read."""

import tempfile
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

import onnx
from onnxruntime import quantization

from plumewatch.vision.boxes import Picture
from plumewatch.vision.letterbox import Letterbox
from plumewatch.vision.metadata import INPUT_NAME, ModelInfo

_LAYERS = ["Conv", "MatMul"]
_LEAST_INPUTS = 16


class _Pictures(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, pictures: Iterable[Picture], size_px: int) -> None:
        square = [(size_px, size_px)]
        self._feeds: Iterator[dict[str, Picture]] = (
            {INPUT_NAME: Letterbox.fit(p.shape[0], p.shape[1], square).place(p)[None]}
            for p in pictures
        )

    def get_next(self) -> dict[str, Picture] | None:
        return next(self._feeds, None)


def quantise(
    model: onnx.ModelProto, info: ModelInfo, pictures: Iterable[Picture], exact: Collection[str]
) -> onnx.ModelProto:
    """Quantise convolutions and linear layers, but for those whose weights are named in `exact`.

    Those with few inputs stay too: the first and the depthwise ones lose most and save least.
    """
    shapes = {tensor.name: tensor.dims for tensor in model.graph.initializer}
    wide = {name for name, shape in shapes.items() if len(shape) > 1 and shape[1] >= _LEAST_INPUTS}
    layers = [
        node.name
        for node in model.graph.node
        if node.op_type in _LAYERS and node.input[1] in wide and node.input[1] not in exact
    ]
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "fp32.onnx"), Path(folder, "int8.onnx")
        onnx.save(model, source)
        quantization.quantize_static(
            source,
            target,
            _Pictures(pictures, info.size_px),
            quant_format=quantization.QuantFormat.QDQ,
            op_types_to_quantize=_LAYERS,
            nodes_to_quantize=layers,
            per_channel=True,
            # Without VNNI, a processor's sums of full 8-bit products overflow.
            reduce_range=True,
            activation_type=quantization.QuantType.QInt8,
            weight_type=quantization.QuantType.QInt8,
            extra_options={
                # TensorRT takes neither a zero point nor a quantised bias.
                "ActivationSymmetric": True,
                "QuantizeBias": False,
                # The mean of the pictures' ranges, so that one outlier does not coarsen the rest.
                "CalibMovingAverage": True,
                "OpTypesToExcludeOutputQuantization": _LAYERS,
            },
        )
        return onnx.load(target)
