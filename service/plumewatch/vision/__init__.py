"""Geometry, NMS and the ONNX Runtime detector. Pictures are RGB arrays, (height, width, 3)."""
