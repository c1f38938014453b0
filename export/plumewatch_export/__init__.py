"""Exporting a checkpoint as the one-file ONNX model that the service runs."""

# For its settings, which must be made before torch loads.
import plumewatch_models  # noqa: F401
