"""The wheel is whole: installed alone, it runs the demo away from the checkout."""

import json
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.network import eventually, free_port
from tests.support.service import environment

CHECKOUT = Path(__file__).parents[2]


def test_the_wheels_demo_alerts_and_its_curl_line_adds_a_camera(tmp_path):
    venv, output = tmp_path / "venv", tmp_path / "output"
    for arguments in (["build", "--wheel", "--outdir", tmp_path, CHECKOUT], ["venv", venv]):
        subprocess.run([sys.executable, "-m", *arguments], check=True, capture_output=True)
    (wheel,) = tmp_path.glob("*.whl")
    subprocess.run([venv / "bin/pip", "install", "--quiet", "--no-compile", wheel], check=True)
    assert not list(venv.glob("lib/*/site-packages/torch"))

    with output.open("w") as file:
        command = [venv / "bin/plumewatch", "demo", "--port", "0"]
        demo = subprocess.Popen(command, cwd=tmp_path, stdout=file, env=environment())
    try:
        eventually(lambda: "ALERT" in output.read_text() or demo.poll() is not None, timeout_s=120)
        assert "ALERT: fire on Timber yard" in output.read_text()
        if not shutil.which("curl"):
            pytest.skip("the demo alerted; trying its curl lines needs curl")
        add, see = re.findall(r"curl .*", output.read_text())[:2]
        add = add.replace("CAMERA-ADDRESS:554", f"127.0.0.1:{free_port()}")
        reply = subprocess.run(add, shell=True, capture_output=True, check=True)
        assert json.loads(reply.stdout)["name"] == "My camera"
        subprocess.run(see, shell=True, cwd=tmp_path, check=True, capture_output=True)
        assert (tmp_path / "alert.jpg").read_bytes().startswith(b"\xff\xd8")
        demo.send_signal(signal.SIGINT)
        assert demo.wait(30) == 0
    finally:
        demo.kill()
    assert "Gate road" not in output.read_text()
