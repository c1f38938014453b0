"""Real-time smoke and fire detection for ordinary cameras."""

import os

__version__ = "0.1.0"

MAX_PICTURE_PIXELS = 64_000_000

# OpenCV reads these once, when it loads. The first makes it refuse a picture by its header,
# before it takes any memory; the second leaves the wording of errors to us.
os.environ.setdefault("OPENCV_IO_MAX_IMAGE_PIXELS", str(MAX_PICTURE_PIXELS))
os.environ.setdefault("OPENCV_LOG_LEVEL", "OFF")
