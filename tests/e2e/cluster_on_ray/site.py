"""A Ray head, nodes in network namespaces of their own, cameras and hubs.

Ray asks cloud metadata addresses when it starts, so none of it runs where there is a route out.
"""

import contextlib
import json
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import psutil
from websockets.exceptions import WebSocketException
from websockets.sync.client import connect

from tests.support.mediamtx import MediaMtx
from tests.support.network import eventually, free_port
from tests.support.publisher import Publisher
from tests.support.service import Service

HEAD = "10.77.0.1"
ADDRESS = f"{HEAD}:6379"
RAY = Path(sys.executable).with_name("ray")
SWITCH = "switch"


def ip(words, *, inside=()):
    return subprocess.run([*inside, "ip", *words.split()], check=True, capture_output=True).stdout


def check_sealed():
    links = {link["ifname"] for link in json.loads(ip("-json link")) if "UP" in link["flags"]}
    assert links <= {"lo", SWITCH}, "run these tests with `make test-cluster`"


class Machine:
    """Its processes share a namespace, which a cable joins to the head's switch."""

    def __init__(self, name, number, folder, stack, *options, address=HEAD):
        self.name, self._folder, self._process = name, folder, None
        self.address, self._inside = address, []
        if number:
            holder = subprocess.Popen(
                ["unshare", "--net", "sh", "-c", "echo; exec sleep infinity"],
                stdout=subprocess.PIPE,
            )
            stack.enter_context(holder)
            stack.callback(holder.kill)
            holder.stdout.readline()
            self.address, self._inside = (
                f"10.77.0.{number + 1}",
                ["nsenter", "-n", "-t", str(holder.pid)],
            )
            ip(f"link add {name} type veth peer name cable netns {holder.pid}")
            stack.callback(ip, f"link delete {name}")
            ip(f"link set {name} master {SWITCH} up")
            for words in (
                f"addr add {self.address}/24 dev cable",
                "link set cable up",
                "link set lo up",
            ):
                ip(words, inside=self._inside)
        self._options = [
            *options,
            f"--node-ip-address={self.address}",
            "--object-store-memory=100000000",
        ]
        stack.callback(self.kill)

    def start(self):
        command = [*self._inside, RAY, "start", "--block", "--disable-usage-stats", *self._options]
        path = self._folder / f"{self.name}.log"
        with path.open("w") as log:
            self._process = psutil.Popen(command, stdout=log, stderr=log)
        # One at a time: they share a folder, and would race for the names of their sockets.
        eventually(lambda: "Ray runtime started" in path.read_text() or not self.is_running)
        assert self.is_running, path.read_text()
        return self

    @property
    def is_running(self):
        return self._process.poll() is None

    def processes(self):
        return [self._process, *self._process.children(recursive=True)] if self.is_running else []

    def worker(self):
        return next(p for p in self.processes() if "WorkerActor" in " ".join(p.cmdline()))

    def kill(self):
        for process in self.processes() if self._process else ():
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        if self._process:
            self._process.wait()

    def plug(self, *, is_in):
        """Its packets are lost without a word, as on a line that is cut far away."""
        ip(f"link set {self.name} {f'master {SWITCH}' if is_in else 'nomaster'}")


def start_head(folder, stack, address, cores):
    # Ray's sockets need a shorter path than pytest's.
    scratch = tempfile.mkdtemp(prefix="ray-")
    stack.callback(shutil.rmtree, scratch, ignore_errors=True)
    options = [
        "--head",
        f"--num-cpus={cores}",
        "--include-dashboard=false",
        f"--temp-dir={scratch}",
    ]
    return Machine("head", 0, folder, stack, *options, address=address).start()


class Subscriber:
    """It follows whichever hub answers, with `since`."""

    def __init__(self, hubs, token):
        self.seen, self._stop = [], threading.Event()
        self._hubs, self._headers = hubs, {"Authorization": f"Bearer {token}"}
        threading.Thread(target=self._run, daemon=True).start()

    def close(self):
        self._stop.set()

    def of(self, kind, **data):
        return [e for e in self.seen if e["type"] == kind and data.items() <= e["data"].items()]

    def _run(self):
        while not self._stop.wait(0.3):
            for port in self._hubs:
                since = max((event.get("seq", 0) for event in self.seen), default=0)
                url = f"ws://127.0.0.1:{port}/api/v1/events?since={since}"
                with (
                    contextlib.suppress(OSError, WebSocketException),
                    connect(url, additional_headers=self._headers, proxy=None) as socket,
                ):
                    while not self._stop.is_set():
                        if (event := json.loads(socket.recv(10)))["type"] != "stats":
                            self.seen.append(event)


class Site:
    def __init__(self, folder, media, postgres, stack):
        self.folder, self.media, self.postgres, self.stack = folder, media, postgres, stack
        ip(f"link add {SWITCH} address 02:77:00:00:00:01 type bridge")
        stack.callback(ip, f"link delete {SWITCH}")
        ip(f"addr add {HEAD}/24 dev {SWITCH}")
        ip(f"link set {SWITCH} up")
        self.head = start_head(folder, stack, HEAD, cores=0)
        self.rtsp = stack.enter_context(MediaMtx(folder, host=HEAD))
        self.ports, self.token, self._count = [], "the-owners-token", 0

    def node(self, name, labels=""):
        self._count += 1
        options = [
            f"--address={ADDRESS}",
            "--num-cpus=1",
            f"--node-name={name}",
            f"--labels={labels}",
        ]
        return Machine(name, self._count, self.folder, self.stack, *options).start()

    def hub(self, name, *options, **variables):
        """It has not been entered. All share one data folder."""
        (self.folder / name).mkdir()
        self.ports.append(free_port())
        shared = ["--ray", ADDRESS, "--data-dir", self.folder / "data", "--port", self.ports[-1]]
        return Service(
            self.folder / name, *shared, *options, PLUMEWATCH_TOKEN=self.token, **variables
        )

    def camera(self, hub, name, clip="gate-road.mp4", **fields):
        publisher = Publisher(self.media / clip, self.rtsp.url(f"locked-{name}"))
        self.stack.enter_context(publisher)
        publisher.id = hub.add(
            publisher.url, name, username="guard", password="p@ss#w0rd&+", **fields
        )
        return publisher

    def subscribe(self):
        return self.stack.enter_context(contextlib.closing(Subscriber(self.ports, self.token)))


def homes(hub):
    """The node of each camera that is watched, by its name."""
    cameras = hub.get("cameras")["items"]
    return {camera["name"]: camera["node"] for camera in cameras if camera["state"] == "online"}


def within(limit_s, what, check, since=None):
    """Wait for it, and print how long it took."""
    since = since or time.monotonic()
    eventually(check, limit_s - (time.monotonic() - since), pause_s=0.25)
    print(f"{what}: {time.monotonic() - since:.1f} s")
