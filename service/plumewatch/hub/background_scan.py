"""`plumewatch scan` as a child process that gets only the CPU that the cameras leave."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import psutil

from plumewatch.errors import InputError

_LONGEST_S = 6 * 3600


class BackgroundScan:
    """One scan's child process, which starts when this is made."""

    def __init__(self, scene: Path, options: Mapping[str, Any]) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="plumewatch-")
        self._out = Path(self._scratch.name, "plumes.geojson")
        command = [sys.executable, "-P", "-m", "plumewatch", "scan", str(scene)]
        for name, value in {**options, "out": self._out, "cores": 1}.items():
            text = ",".join(map(str, value)) if isinstance(value, list) else value
            command.append(f"--{name.replace('_', '-')}={text}")
        variables = {k: v for k, v in os.environ.items() if not k.startswith("PLUMEWATCH_")}
        self._child = subprocess.Popen(
            command,
            env=variables | {"TMPDIR": self._scratch.name, "OPENBLAS_NUM_THREADS": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            # Out of Ctrl-C's reach. A session of its own would get an equal share of the CPU.
            process_group=0,
        )
        _put_last(self._child.pid)

    def kill(self) -> None:
        self._child.kill()

    def result(self) -> dict[str, Any]:
        """Wait for its GeoJSON. Raises `InputError` with the cause if there is none."""
        with self._scratch, self._child:
            try:
                lines = self._child.communicate(timeout=_LONGEST_S)[1].splitlines()
            except subprocess.TimeoutExpired:
                self.kill()
                raise InputError(f"it was not done after {_LONGEST_S // 3600} hours") from None
            if status := self._child.returncode:
                told = [line[7:500] for line in lines if line.startswith("error: ")]
                raise InputError(told[-1] if told else f"the scan ended with status {status}")
            geojson: dict[str, Any] = json.loads(self._out.read_text())
            return geojson


def _put_last(pid: int) -> None:
    """Give a process the CPU and the disk last, and have it killed first if memory runs out."""
    with contextlib.suppress(OSError, psutil.Error):
        process = psutil.Process(pid)
        process.nice(19)
        if sys.platform == "linux":
            os.sched_setscheduler(pid, os.SCHED_IDLE, os.sched_param(0))
            Path(f"/proc/{pid}/oom_score_adj").write_text("1000")
            process.ionice(psutil.IOPRIO_CLASS_IDLE)
