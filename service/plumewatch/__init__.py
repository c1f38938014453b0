"""Real-time smoke and fire detection for ordinary cameras."""

import os

__version__ = "0.1.0"

# OpenCV reads this once, when it loads. It leaves the wording of errors to us.
os.environ.setdefault("OPENCV_LOG_LEVEL", "OFF")
