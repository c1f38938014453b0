"""Playing a clip in Chromium."""

import re
import subprocess
from pathlib import Path

_PAGE = """<video src="clip.mp4" muted autoplay onerror="document.title = 'failed'"
onloadeddata="document.title = `${this.videoWidth} px for ${Math.round(this.duration)} s`">
</video>"""


def play(mp4: bytes, folder: Path) -> tuple[int, int]:
    """The clip's width in pixels and its duration in whole seconds, once a frame is decoded."""
    (folder / "clip.mp4").write_bytes(mp4)
    (folder / "page.html").write_text(_PAGE)
    command = ["chromium", "--headless", "--no-sandbox", f"--user-data-dir={folder / 'browser'}"]
    command += ["--host-resolver-rules=MAP * ~NOTFOUND", "--dump-dom"]
    command += [(folder / "page.html").as_uri()]
    page = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    played = re.search(r"(\d+) px for (\d+) s", page)
    assert played, page
    return int(played[1]), int(played[2])
