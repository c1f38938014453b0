"""Deal seeded faults to a running service, and check its promises.

python -m benchmarks.chaos [--faults 250] [--seed 0] [--logs FOLDER]

The data folder is a tmpfs that it mounts, so it needs root, or `unshare -rm` before the command.
It also needs Mosquitto and a C compiler. Runs can go side by side.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.chaos.run import run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=250, help="and each kind at least once")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--logs", type=Path, help="keep the service's log and a timeline here")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        try:
            broken = run(Path(name), options.faults, options.seed)
        finally:
            if options.logs:
                options.logs.mkdir(parents=True, exist_ok=True)
                for log in Path(name).glob("*.log"):
                    shutil.copy(log, options.logs)
    print("\n".join(broken) or "No promise was broken")
    sys.exit(bool(broken))


if __name__ == "__main__":
    main()
