"""Fill each file that is named with a random secret, unless it holds one already."""

import secrets
import sys
from pathlib import Path

from plumewatch.files import write_atomically

for path in map(Path, sys.argv[1:]):
    if not (path.exists() and path.read_bytes().strip()):
        # Prometheus and Grafana run as other users, and read it as members of our group.
        write_atomically(path, secrets.token_urlsafe(32).encode(), 0o640)
