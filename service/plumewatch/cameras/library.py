"""What differs between the versions of PyAV that Plumewatch runs on, 18 and 19."""

import io
from typing import Any

import av
from av.container import InputContainer

SPEAKS_SHA_DIGEST = av.library_versions["libavformat"][0] >= 63
"""Whether an RTSP login can use a SHA digest. That came with FFmpeg 9, which PyAV 19 carries."""

USER_AGENT = "Lavf{}.{}.{}".format(*av.library_versions["libavformat"])
"""What FFmpeg calls itself to an RTSP camera, some of which answer each client differently."""

# PyAV 19 tolerates text that is not UTF-8 by itself, and has no such argument.
_ANY_METADATA: dict[str, Any] = (
    {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
)


def open_input(
    file: str | io.RawIOBase,
    kind: str | None,
    options: dict[str, str],
    timeout_s: float | None = None,
) -> InputContainer:
    """Open a container for reading, even one whose title is not UTF-8."""
    container: InputContainer = av.open(
        file, "r", kind, container_options=options, timeout=(timeout_s, timeout_s), **_ANY_METADATA
    )
    return container
