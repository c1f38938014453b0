"""What differs between the versions of PyAV that Plumewatch runs on, 18 and 19."""

from typing import Any

import av

_IS_18 = av.__version__.startswith("18.")

ANY_METADATA: dict[str, Any] = {"metadata_errors": "replace"} if _IS_18 else {}
"""Arguments for `av.open`, so that a title which is not UTF-8 does not make a source unreadable.

PyAV 19 tolerates such text by itself, and has no such argument.
"""

SPEAKS_SHA256_DIGEST = not _IS_18
"""Whether FFmpeg can log in to an RTSP camera that asks for a SHA-256 digest."""
