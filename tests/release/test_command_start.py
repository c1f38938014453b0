"""The command starts wherever it is put."""

import subprocess
import sys
import sysconfig
from pathlib import Path

from tests.support.service import environment, run

CHECKOUT = Path(__file__).parents[2]


def test_the_training_commands_exist_in_a_checkout_that_is_not_installed(tmp_path):
    for path in Path(sysconfig.get_path("purelib")).iterdir():
        if "plumewatch" not in path.name:
            (tmp_path / path.name).symlink_to(path)
    folders = [*(str(CHECKOUT / name) for name in ("service", "models", "export")), str(tmp_path)]
    command = [sys.executable, "-S", "-m", "plumewatch", "train", "--help"]
    env = environment(PYTHONPATH=":".join(folders))
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert (done.returncode, "Train a detector" in done.stdout) == (0, True), done.stderr


def test_the_port_variable_of_a_kubernetes_service_is_not_taken_for_a_setting(tmp_path):
    # These two clash, which ends the command as soon as its options have been read.
    options = ("serve", "--data-dir", tmp_path, "--ray", "127.0.0.1:1", "--workers", 1)
    assert "not --workers" in run(*options, PLUMEWATCH_PORT="tcp://10.0.0.11:8000").stderr
    assert "'--port'" in run(*options, PLUMEWATCH_PORT="eighty").stderr
