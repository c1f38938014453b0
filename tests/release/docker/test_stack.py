"""`docker compose --profile demo up` without an engine, and without Grafana.

The Dockerfile's steps and each service's command run as they are written, each as its own user.
Only paths and ports are moved, into a folder and onto loopback. The image's version of Python comes
from conda-forge.
"""

import asyncio
import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest
import rattler
import yaml

from tests.conftest import require
from tests.support.network import eventually, free_port, is_listening
from tests.support.service import environment
from tests.support.tools import fetch

CHECKOUT = Path(__file__).parents[3]
SYSTEM_PATH = "/usr/bin:/bin"
NOBODY, GRAFANA = 65534, 472
FOLDERS = "src/plumewatch|opt/plumewatch|var/lib/plumewatch|secrets|etc/prometheus|prometheus"
FILES = r"footage|cameras\.csv|mediamtx\.yml"


class Stack(ExitStack):
    def __init__(self, root, services):
        super().__init__()
        self.root, self.services = root, services
        self.port, self.rtsp_port = free_port(), free_port()
        self.path = f"{root}/python/bin:{SYSTEM_PATH}"
        self.image = {"ENV": {"PATH": self.path}}

    def moved(self, text):
        text = re.sub(rf"(?<![\w/])/({FOLDERS}|{FILES})", rf"{self.root}/\1", text)
        text = re.sub(r"(plumewatch|127\.0\.0\.1):8000", f"127.0.0.1:{self.port}", text)
        text = re.sub(r"(mediamtx)?:8554", f"127.0.0.1:{self.rtsp_port}", text)
        return text.replace("0.0.0.0", "127.0.0.1")

    def build(self, *stages):
        text, stage = (CHECKOUT / "docker/Dockerfile").read_text().replace("\\\n", " "), None
        for word, rest in re.findall(r"^([A-Z]+) (.*)", self.moved(text), re.MULTILINE):
            stage = rest.split()[-1] if word == "FROM" else stage
            if stage not in stages:
                continue
            if word == "FROM" and (python := re.match(r"python:([\d.]+)", rest)):
                asyncio.run(self._install_python(python[1]))
            elif word == "COPY" and rest.startswith(". "):
                self._copy_context(Path(rest[2:]))
            elif word == "RUN":
                # This machine's users and packages are left alone; numbers work without a name.
                script = re.sub("^useradd [^&]*|^apt-get .*", "true ", rest)
                subprocess.run(["sh", "-c", script], env=environment(PATH=self.path), check=True)
            elif word == "ENV":
                pairs = shlex.split(rest.replace("$PATH", self.path))
                self.image["ENV"] |= dict(pair.split("=", 1) for pair in pairs)
            else:
                self.image[word] = json.loads(rest[rest.index("[") :]) if "[" in rest else rest

    def up(self, name, program=(), user=None, more=()):
        """A service of our own image, or with `program` one of another's."""
        service, image = self.services[name], self.image
        for volume in service["volumes"]:
            source, target = Path(volume["source"]), Path(self.moved(volume["target"]))
            if volume["type"] == "bind":
                self._copy_moved(source, target)
            elif not target.exists():
                target.mkdir()
                shutil.chown(target, user)
        command = [*(program or service.get("entrypoint") or image["ENTRYPOINT"])]
        command += map(self.moved, service.get("command") or ([] if program else image["CMD"]))
        variables = {
            key: self.moved(value) for key, value in service.get("environment", {}).items()
        }
        groups = [*map(int, service.get("group_add", []))]
        return self.start([*map(self.moved, command), *more], variables, user, groups)

    def start(self, command, variables=(), user=None, groups=()):
        user = user or int(self.image["USER"].partition(":")[0])
        assert user != 0
        env = self.image["ENV"] | {"PLUMEWATCH_PORT": str(self.port)} | dict(variables)
        process = subprocess.Popen(
            command, cwd=self.root, env=env, user=user, group=user, extra_groups=groups
        )
        self.callback(process.wait)
        self.callback(process.terminate)
        return process

    async def _install_python(self, version):
        if not (self.root / "python").exists():
            system = rattler.VirtualPackage.detect()
            wanted = [f"python {version}.*", "python-gil"]
            packages = await rattler.solve(["conda-forge"], wanted, virtual_packages=system)
            await rattler.install(packages, self.root / "python", show_progress=False)

    def _copy_context(self, target):
        for name in re.findall(r"^!(.*)", (CHECKOUT / ".dockerignore").read_text(), re.MULTILINE):
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            copy = shutil.copytree if (CHECKOUT / name).is_dir() else shutil.copy
            copy(CHECKOUT / name, target / name)

    def _copy_moved(self, source, target):
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            for file in source.iterdir():
                self._copy_moved(file, target / file.name)
        elif source.suffix == ".mp4":
            shutil.copy(source, target)
        else:
            target.write_text(self.moved(source.read_text()))


@pytest.fixture
def stack(compose):
    require(os.geteuid() == 0, "root, to run as other users")
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        with Stack(Path(name), compose("--profile", "demo")) as stack:
            yield stack


def dashboard_queries():
    folder = CHECKOUT / "docker/grafana"
    (source,) = yaml.safe_load((folder / "datasources/prometheus.yml").read_text())["datasources"]
    panels = json.loads((folder / "dashboards/plumewatch.json").read_text())["panels"]
    assert {panel["datasource"]["uid"] for panel in panels} == {source["uid"]}
    return [t["expr"].replace("$__rate_interval", "20s") for p in panels for t in p["targets"]]


@pytest.mark.needs("prometheus", "ffmpeg")
def test_the_demo_stack_alarms_and_every_dashboard_query_has_data(stack):
    stack.build("build", "base", "cpu")
    shutil.rmtree(stack.root / "src")
    # Older ones cannot answer a camera that asks for a SHA-256 digest.
    assert stack.start(["python", "-c", "import av; assert av.__version__ >= '19'"]).wait() == 0
    files = [Path(stack.moved(name)) for name in stack.services["secrets"]["command"]]
    made = []
    for _ in range(2):
        assert stack.up("secrets").wait() == 0
        made += [file.read_text().strip() for file in files]
    assert (len(set(made)), made[:2]) == (2, made[2:])
    groups = [*map(int, stack.services["grafana"]["group_add"])]
    readers = [stack.start(["test", "-r", files[1]], (), GRAFANA, g) for g in (groups, [])]
    assert [reader.wait() for reader in readers] == [0, 1]

    def is_healthy():
        return stack.start(stack.image["HEALTHCHECK"]).wait() == 0

    assert not is_healthy()
    service = stack.up("plumewatch")
    eventually(is_healthy, pause_s=1)
    port = free_port()
    stack.up("prometheus", ["prometheus"], NOBODY, [f"--web.listen-address=127.0.0.1:{port}"])
    eventually(lambda: is_listening(port))

    def query(expression):
        url = f"http://127.0.0.1:{port}/api/v1/query"
        reply = httpx.get(url, params={"query": expression}, trust_env=False)
        series = reply.json()["data"]["result"] if reply.status_code != 503 else []
        return [one for one in series if one["value"][1] != "NaN"]

    eventually(lambda: query("up == 1"), pause_s=0.5)
    server = shutil.copy(fetch("mediamtx"), stack.root)
    stack.up("mediamtx", [server], NOBODY)
    assert stack.up("demo-cameras").wait() == 0
    token = (stack.root / "var/lib/plumewatch/token").read_text().strip()
    with httpx.Client(base_url=f"http://127.0.0.1:{stack.port}/api/v1", trust_env=False) as api:
        assert api.get("stats", headers={"Authorization": f"Bearer {made[0]}"}).status_code == 403
        api.headers["Authorization"], nowhere = f"Bearer {token}", f"127.0.0.1:{free_port()}"
        api.post("cameras", json={"name": "Dead", "url": f"rtsp://{nowhere}/"})
        api.post("channels", json={"name": "Dead", "kind": "webhook", "url": f"http://{nowhere}"})
    eventually(lambda: len(query('ALERTS{alertstate="firing"}')) >= 3, 120, pause_s=1)
    firing = {(s["metric"]["alertname"], s["metric"].get("name")) for s in query("ALERTS")}
    assert firing >= {
        ("PlumewatchFire", "Timber yard (sample)"),
        ("PlumewatchCameraBlind", "Dead"),
        ("PlumewatchDeliveryFailing", "Dead"),
    }
    assert [expression for expression in dashboard_queries() if not query(expression)] == []
    service.terminate()
    assert service.wait(10) == 0
