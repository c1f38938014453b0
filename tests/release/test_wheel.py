"""The wheel is whole: installed alone, it does its job away from the checkout."""

import re
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.support.browser import play
from tests.support.mediamtx import PASSWORDS
from tests.support.network import eventually
from tests.support.service import Service, environment

CHECKOUT = Path(__file__).parents[2]

# One process runs them all, so that the wheel is installed once.
pytestmark = pytest.mark.xdist_group("wheel")


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    """A new environment with the wheel alone."""
    folder = tmp_path_factory.mktemp("wheel")
    venv = folder / "venv"
    # uv takes a fraction of pip's time. The Dockerfile's test builds and installs with pip.
    uv = [sys.executable, "-m", "uv", "--quiet", "--no-python-downloads"]
    subprocess.run([*uv, "build", "--wheel", "--out-dir", folder, CHECKOUT], check=True)
    (wheel,) = folder.glob("*.whl")
    subprocess.run([*uv, "venv", "--python", sys.executable, venv], check=True)
    subprocess.run([*uv, "pip", "install", "--python", venv, wheel], check=True)
    assert not list(venv.glob("lib/*/site-packages/torch"))
    return venv


@pytest.mark.needs("chromium")
def test_it_alerts_on_an_rtsp_camera_with_a_clip_that_plays(venv, tmp_path, publish, media):
    service, stream = Service(tmp_path), publish(media / "burning.mp4", "locked")
    service.program = [str(venv / "bin/plumewatch")]
    with service, service.events() as events:
        camera = service.add(stream.url, username="guard", password=PASSWORDS["guard"])
        alert = events.next("alert.opened", camera_id=camera, label="fire")["data"]
        width_px, duration_s = play(service.await_clip(alert["id"]), tmp_path)
    assert (width_px, duration_s >= 10) == (640, True)
    assert "Traceback" not in service.log()


def test_the_wheels_demo_alerts_and_its_link_opens_the_console(venv, tmp_path):
    output = tmp_path / "output"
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
