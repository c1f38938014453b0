import io
import logging
import os
import sys
from subprocess import CompletedProcess

import pytest

from plumewatch.cli import main


@pytest.fixture
def invoke(monkeypatch, capsys, caplog):
    """Like `run`, but in this process, which saves a second of imports.

    It is not for `serve`, `doctor` or `scan`, which guard their process's connections for good.
    """
    for name in [name for name in os.environ if name.startswith("PLUMEWATCH_")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr("plumewatch.cli.configure_logging", lambda: None)
    caplog.set_level(logging.INFO, "plumewatch")

    def command(*arguments, typed="", **variables):
        caplog.clear()
        with monkeypatch.context() as patch, pytest.raises(SystemExit) as ended:
            patch.setattr(sys, "argv", ["plumewatch", *map(str, arguments)])
            patch.setattr(sys, "stdin", io.StringIO(typed))
            for name, value in variables.items():
                patch.setenv(name, value)
            main()
        printed = capsys.readouterr()
        errors = printed.err + "".join(f"{message}\n" for message in caplog.messages)
        return CompletedProcess(arguments, ended.value.code, printed.out, errors)

    return command
