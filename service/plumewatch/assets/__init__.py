"""Files that ship inside the package."""

from pathlib import Path

SHIPPED_MODEL = Path(__file__).with_name("plume-n.onnx")
DEMO_FOOTAGE = Path(__file__).with_name("demo")
