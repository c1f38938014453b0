"""The wheel is whole: installed alone, it runs the demo away from the checkout."""

import re
import signal
import subprocess
import sys
from pathlib import Path

import httpx

from tests.support.network import eventually
from tests.support.service import environment

CHECKOUT = Path(__file__).parents[2]


def test_the_wheels_demo_alerts_and_its_link_opens_the_console(tmp_path):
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
        url, code = re.search(r"(http://\S+/)#code=(\S+)", output.read_text()).groups()
        with httpx.Client(base_url=url, trust_env=False) as browser:
            browser.post("api/v1/session", headers={"Authorization": f"Bearer {code}"})
            assert len(browser.get("api/v1/cameras").json()["items"]) == 2
            console = CHECKOUT / "service/plumewatch/console"
            for file in filter(Path.is_file, console.rglob("*")):
                served = browser.get(f"console/{file.relative_to(console)}")
                assert served.content == file.read_bytes()
        demo.send_signal(signal.SIGINT)
        assert demo.wait(30) == 0
    finally:
        demo.kill()
    assert "Gate road" not in output.read_text()
