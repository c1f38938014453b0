"""Running a command in the test's own process, which spares it the seconds of loading torch."""

import io
import logging
import subprocess
from contextlib import redirect_stderr, redirect_stdout
from unittest.mock import patch

from plumewatch.cli import main
from tests.support.service import environment


def run_here(*arguments: object) -> subprocess.CompletedProcess[str]:
    """The command's status and output. An error that it does not handle reaches the test."""
    command, out, errors = ["plumewatch", *map(str, arguments)], io.StringIO(), io.StringIO()
    handler, status = logging.StreamHandler(errors), 0
    logging.root.addHandler(handler)
    try:
        with (
            patch("sys.argv", command),
            patch.dict("os.environ", environment(), clear=True),
            redirect_stdout(out),
            redirect_stderr(errors),
        ):
            main()
    except SystemExit as ended:
        status = int(ended.code or 0)
    finally:
        logging.root.removeHandler(handler)
    return subprocess.CompletedProcess(command, status, out.getvalue(), errors.getvalue())
