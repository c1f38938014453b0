"""From a checkpoint to the one-file ONNX model that the service runs."""
