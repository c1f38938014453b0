"""What differs between the versions of PyAV that Plumewatch runs on, 18 and 19."""

from typing import Any

import av

ANY_METADATA: dict[str, Any] = (
    {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
)
"""Arguments for `av.open`, so that a title which is not UTF-8 does not make a source unreadable.

PyAV 19 tolerates such text by itself, and has no such argument.
"""

SPEAKS_SHA_DIGEST = av.library_versions["libavformat"][0] >= 63
"""Whether an RTSP login can use a SHA digest. That came with FFmpeg 9, which PyAV 19 carries."""

USER_AGENT = "Lavf{}.{}.{}".format(*av.library_versions["libavformat"])
"""What FFmpeg calls itself to an RTSP camera, some of which answer each client differently."""
