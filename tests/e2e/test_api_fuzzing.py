"""Generated requests to every route. The service's outgoing connections are mocked."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.network import free_port
from tests.support.service import environment


@pytest.mark.parametrize("choice", ["--exclude-method", "--include-method"])
def test_schemathesis_finds_no_500(sealed, tmp_path, choice):
    """Deleting is tried apart, so that the other routes have things to work on."""
    with sealed.events() as events:
        ids = {
            "camera_id": sealed.add("file://burning.mp4"),
            "token_id": sealed.issue("viewer")[0],
        }
        ids["alert_id"] = events.next("alert.opened")["data"]["id"]
    ids["channel_id"] = sealed.channel("webhook", url=f"http://127.0.0.1:{free_port()}")["id"]
    # 503 is a refusal with a reason here, such as a camera without a live picture.
    settings = ["[checks.not_a_server_error]", 'expected-statuses = ["2xx", "3xx", "4xx", "503"]']
    settings += ["[parameters]", *(f'"path.{name}" = "{value}"' for name, value in ids.items())]
    (tmp_path / "schemathesis.toml").write_text("\n".join(settings))
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{sealed.url}/openapi.json"]
    command += ["--header", f"Authorization: Bearer {sealed.token}", choice, "DELETE"]
    command += ["--checks", "not_a_server_error", "--seed", "0", "--max-examples", "25"]
    command += ["--phases", "examples,coverage,fuzzing", "--generation-database", "none"]
    env = environment(NO_PROXY="127.0.0.1")
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, env=env)
    assert done.returncode == 0, done.stdout[-5000:]
    assert "Traceback" not in sealed.log()
