"""Files that ship inside the package."""

from pathlib import Path

SHIPPED_MODEL = Path(__file__).with_name("plume-n.onnx")
SHIPPED_FP16_MODEL = Path(__file__).with_name("plume-n-fp16.onnx")
"""The same weights. A GPU runs this in the other's place."""
SHIPPED_VERIFIER = Path(__file__).with_name("plume-v.onnx")
SHIPPED_CHANGE_MODEL = Path(__file__).with_name("plume-c.onnx")
SCENE_MODEL = Path(__file__).with_name("plume-s2.onnx")
SCENE_MODEL_NOTICE = (
    "The model was trained on synthetic smoke and checked on one real plume: look at each result."
)
DEMO_FOOTAGE = Path(__file__).with_name("demo")
SAMPLE_FIRE = DEMO_FOOTAGE / "timber-yard.mp4"
"""Calm for 3 s, and ablaze from 6 s."""
SAMPLE_QUIET = DEMO_FOOTAGE / "gate-road.mp4"
