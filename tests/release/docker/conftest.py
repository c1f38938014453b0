import json
import subprocess
from pathlib import Path

import pytest

from tests.support.service import environment
from tests.support.tools import fetch

CHECKOUT = Path(__file__).parents[3]


@pytest.fixture(scope="session")
def compose():
    """The services as Compose resolves them, with no .env."""

    def config(*options):
        command = [fetch("docker-compose"), "--env-file", "/dev/null", *options, "config"]
        done = subprocess.run(
            [*command, "--format", "json"], cwd=CHECKOUT, env=environment(), capture_output=True
        )
        assert (done.returncode, done.stderr) == (0, b"")
        return json.loads(done.stdout)["services"]

    return config
