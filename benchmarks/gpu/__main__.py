"""Check and time the GPU paths, with no network. The most valuable steps come first.

The exit status is 0 if every step passed, 1 if one failed, and 3 if none failed but some did not
run. The steps of the device `cpu` rehearse all this without a GPU.
"""

import argparse
import contextlib
import math
import os
import platform
import signal
import subprocess
import sys
import time
import traceback
from collections import Counter
from datetime import UTC, datetime
from importlib.metadata import distributions
from pathlib import Path

import onnxruntime

from benchmarks.gpu.figures import Figures
from benchmarks.gpu.steps import Step, choose
from plumewatch import __version__
from plumewatch.errors import DeviceError, InputError, PlumewatchError
from plumewatch.logs import configure_logging
from plumewatch.vision import cuda
from plumewatch.vision.devices import usable_cores

PASSED = "passed"
FAILED = "FAILED"
NOT_RUN = "NOT RUN"
_INCOMPLETE = 3
# So that a step that hangs leaves time for the others. TensorRT's first engine takes minutes.
_STEP_LIMIT_S = 480
_LONGEST_ERROR = 1000


def describe_machine(figures: Figures) -> None:
    try:
        gpu = cuda.find_gpu()
    except DeviceError as error:
        gpu = str(error)
    libraries = ("av", "torch", "nvidia-cudnn-cu13", "tensorrt-cu13-libs")
    figures.add(
        began=datetime.now(UTC).isoformat(timespec="seconds"),
        gpu=gpu,
        nvdec=cuda.nvdec_problem() or "its library loads",
        cores=usable_cores(),
        python=platform.python_version(),
        plumewatch=__version__,
        onnxruntime=onnxruntime.__version__,
        **{name: next((d.version for d in distributions(name=name)), None) for name in libraries},
    )


def run_here(step: Step, figures: Figures, cameras: int) -> int:
    """The exit status of a step's own process."""
    configure_logging()
    if missing := step.missing():
        figures.add(missing=missing)
        return _INCOMPLETE
    try:
        step.run(figures, cameras)
    except Exception as error:
        if not isinstance(error, PlumewatchError):
            traceback.print_exc()
        figures.add(error=f"{type(error).__name__}: {str(error)[-_LONGEST_ERROR:]}")
        return 1
    return 0


def run_apart(step: Step, options: argparse.Namespace, left_s: float) -> tuple[str, str]:
    """A step's outcome and its cause. It has a process of its own, since a driver may crash it."""
    if left_s <= 0:
        return NOT_RUN, "the time was up"
    command = [sys.executable, "-m", "benchmarks.gpu", "--here", str(step)]
    command += ["--out", str(options.out), "--cameras", str(options.cameras)]
    # The checkout, or the archive that a bundle has installed.
    path = filter(None, [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")])
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(path)}
    child = subprocess.Popen(command, env=variables, start_new_session=True)
    try:
        status = child.wait(min(left_s, _STEP_LIMIT_S))
    except subprocess.TimeoutExpired:
        if left_s < _STEP_LIMIT_S:
            return NOT_RUN, "the time was up before it had finished"
        return FAILED, f"it had not finished after {_STEP_LIMIT_S} s"
    finally:
        # With any service that it has started, which would keep the GPU from the next step.
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()
    outcomes = {0: (PASSED, ""), _INCOMPLETE: (NOT_RUN, "a part that it needs is missing")}
    return outcomes.get(status, (FAILED, f"exit status {status}"))


def run_all(steps: list[Step], options: argparse.Namespace) -> int:
    # A step's process group does not get this one's signals, so `run_apart` must end it.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    end_at, counts, lines = time.monotonic() + 60 * options.minutes, Counter[str](), []
    describe_machine(Figures(options.out, "machine"))
    for step in steps:
        print(f"\n{step}", flush=True)
        began_at = time.monotonic()
        outcome, cause = run_apart(step, options, end_at - began_at)
        taken_s = round(time.monotonic() - began_at, 1)
        told = {"outcome": outcome, "cause": cause} if cause else {"outcome": outcome}
        Figures(options.out, str(step)).add(**told, taken_s=taken_s)
        counts[outcome] += 1
        lines.append(f"{outcome:8}{step}" + f": {cause}" * bool(cause))
    summary = f"{counts[PASSED]} passed, {counts[FAILED]} failed, {counts[NOT_RUN]} not run"
    print("", *lines, f"{summary}. The figures are in {options.out}.", sep="\n")
    return 1 if counts[FAILED] else _INCOMPLETE if counts[NOT_RUN] else 0


def main() -> None:
    parser = argparse.ArgumentParser("gpu-check", description=__doc__)
    add = parser.add_argument
    add("steps", nargs="*", help="such as cuda:service, or cuda for all of that device's")
    add("--list", action="store_true", help="name the steps, and run none")
    add("--minutes", type=float, default=30, help="for all steps together (default: %(default)s)")
    add("--out", type=Path, default=Path("runs/gpu/figures.jsonl"), help="the file to add to")
    add("--cameras", type=int, default=16, help="for the service (default: %(default)s)")
    add("--here", action="store_true", help="run one step in this process, with no time limit")
    options = parser.parse_intermixed_args()
    try:
        steps = choose(options.steps)
        if not 0 < options.minutes < math.inf:
            raise InputError("--minutes must be more than 0")
        if options.cameras < 2:
            raise InputError("--cameras must be 2 or more: one burns, and the others are quiet")
        if options.here and len(steps) != 1:
            raise InputError("--here takes one step")
        if options.list:
            print(*steps, sep="\n")
            return
        options.out.parent.mkdir(parents=True, exist_ok=True)
        options.out.open("a").close()
    except (InputError, OSError) as error:
        parser.error(str(error))
    if options.here:
        sys.exit(run_here(steps[0], Figures(options.out, str(steps[0])), options.cameras))
    sys.exit(run_all(steps, options))


if __name__ == "__main__":
    main()
