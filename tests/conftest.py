import os
import shutil
import subprocess
from contextlib import ExitStack
from itertools import count

import pytest
from hypothesis import settings

from plumewatch.assets import SHIPPED_MODEL
from plumewatch.vision.detector import Detector, ModelFile
from plumewatch.vision.devices import Device
from tests.support.footage import ROAD, SHARED_DATA, YARD, write_clip, yard_pictures
from tests.support.hooks import NO_CONNECTIONS, running_first
from tests.support.mediamtx import MediaMtx
from tests.support.postgres import Postgres, programs
from tests.support.publisher import Publisher
from tests.support.service import Service

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

_path_numbers = count()


def require(present, what):
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


@pytest.fixture(scope="session")
def shared_data():
    require(SHARED_DATA.is_dir(), "the photos and clips in ../shared/data")
    return SHARED_DATA


@pytest.fixture(autouse=True)
def _needs(request):
    for mark in request.node.iter_markers("needs"):
        for program in mark.args:
            require(shutil.which(program), program)


@pytest.fixture(scope="session")
def needs_mount(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mount")
    mounted = subprocess.run(["mount", "-t", "tmpfs", "tmpfs", folder], capture_output=True)
    require(mounted.returncode == 0, "the right to mount a tmpfs")
    subprocess.run(["umount", folder], check=True)


@pytest.fixture(scope="session")
def postgres():
    require(programs(), "PostgreSQL's server")
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    """An empty database of each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/hub.db"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture(scope="session")
def detector():
    return Detector(ModelFile.read(SHIPPED_MODEL), Device.CPU, max_batch=8)


@pytest.fixture(scope="session")
def fire_picture():
    return yard_pictures(10, 1)[0]


@pytest.fixture(scope="session")
def media(tmp_path_factory):
    """A folder of clips: the demo's, and the yard `burning` throughout or `calm` throughout."""
    folder = tmp_path_factory.mktemp("media")
    burning = yard_pictures(10, 4)
    write_clip(folder / "burning.mp4", burning)
    write_clip(folder / "burning-h265.mp4", burning, "hevc", b_frames=2)
    write_clip(folder / "calm.mp4", yard_pictures(0, 2))
    for clip in (YARD, ROAD):
        shutil.copy(clip, folder)
    return folder


@pytest.fixture(scope="session")
def rtsp(tmp_path_factory):
    with MediaMtx(tmp_path_factory.mktemp("mediamtx")) as server:
        yield server


@pytest.fixture
def publish(rtsp):
    """Turns a clip into a camera until the test ends."""
    with ExitStack() as stack:

        def start(clip, access="open"):
            return stack.enter_context(Publisher(clip, rtsp.url(f"{access}{next(_path_numbers)}")))

        yield start


@pytest.fixture
def service(tmp_path_factory, media):
    """A running service with no cameras. Nothing in a test may make it log a traceback."""
    with Service(tmp_path_factory.mktemp("service"), "--media-dir", media) as service:
        yield service
        assert "Traceback" not in service.log()


@pytest.fixture
def sealed(tmp_path, media):
    """A service whose outgoing connections are mocked."""
    with Service(
        tmp_path, "--media-dir", media, **running_first(tmp_path, NO_CONNECTIONS)
    ) as service:
        yield service
