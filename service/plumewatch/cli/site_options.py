"""Options of the commands that open a site's database."""

from pathlib import Path
from typing import Annotated

from plumewatch.cli.common import setting

KeyFile = Annotated[
    Path | None,
    setting("key_file", "The key to the stored passwords.", show_default="secret.key in data-dir"),
]
