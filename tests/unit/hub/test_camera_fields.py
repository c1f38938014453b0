"""One declaration gives a camera's field everywhere, and a change to one is checked whole."""

import subprocess
import sys
from pathlib import Path

import pytest
from sqlalchemy import text

from plumewatch.errors import InputError
from plumewatch.hub.cameras.rows import stored_settings, without_paths
from plumewatch.hub.schemas.cameras import CameraChange, CameraSettings
from plumewatch.store.forgetting import find_unreadable
from tests.unit.hub.played import Site

_DECLARATIONS = """
    wing: Annotated[str, Field(max_length=5, description="The part of the building.")] = "main"
    night: Schedule | None = None
    second_url: Annotated[Url | None, Trait.SECRET_URL, Trait.RESTARTS] = None
    pin: Annotated[SecretStr | None, Trait.SECRET] = None
"""
# The fields are added to the source text, as a developer would add them, in another process.
_WITH_NEW_FIELDS = f"""
import importlib.util, pathlib, sys
spec = importlib.util.find_spec({CameraSettings.__module__!r})
module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
last = "    schedule: Schedule | None = None"
source = pathlib.Path(spec.origin).read_text()
module.__file__ = f"{{sys.argv[1]}}/changed.py"
pathlib.Path(module.__file__).write_text(source.replace(last, last + {_DECLARATIONS!r}, 1))
importlib.util.spec_from_file_location(spec.name, module.__file__).loader.exec_module(module)
from tests.unit.hub.test_camera_fields import check_new_fields
check_new_fields(pathlib.Path(sys.argv[1]))
"""
_SECOND = "rtsp://guard:hunter2@127.0.0.1:9/sub?password=hunter2"
_NIGHT = {"time_zone": "UTC", "armed": [{"days": ["mon"], "start": "18:00", "end": "06:00"}]}


def test_a_field_takes_one_declaration_and_no_migration(tmp_path):
    with Site(tmp_path) as site:
        site.add("Earlier")
    command = [sys.executable, "-c", _WITH_NEW_FIELDS, tmp_path]
    done = subprocess.run(command, cwd=Path(__file__).parents[3], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "checked\n"), done.stderr


def check_new_fields(folder):
    def change(**fields):
        """The audit's text, and whether the stream was started anew."""
        lease = site.lease(camera_id)
        site.hub.cameras.change(camera_id, CameraChange(**fields), "admin")
        site.step()
        return site.hub.audit(None, 1).items[0].detail, site.lease(camera_id) != lease

    described = CameraChange.model_json_schema()["properties"]["wing"]
    assert described["description"] == "The part of the building."
    with pytest.raises(ValueError, match="at most 5 characters"):
        CameraChange(wing="too long")
    with Site(folder) as site:
        (earlier,) = site.hub.cameras.page(None, 9).items
        assert (earlier.wing, earlier.second_url, earlier.has_pin) == ("main", None, False)
        camera_id = site.add(wing="east", night=_NIGHT, second_url=_SECOND, pin="hunter2")
        site.restart()
        camera = site.hub.cameras.get(camera_id)
        assert (camera.wing, camera.night.time_zone, camera.has_pin) == ("east", "UTC", True)
        assert camera.second_url.startswith("rtsp://127.0.0.1:9/sub?password=")
        assert without_paths(camera).second_url == "rtsp://127.0.0.1:9"
        assert "hunter2" not in camera.model_dump_json()
        with site.hub.journal.read() as session:
            raw = str(session.execute(text("SELECT * FROM cameras")).all())
            assert ("east" in raw, "hunter2" in raw) == (True, False)
            assert not find_unreadable(session.connection()).cameras

        assert change(second_url=camera.second_url, wing=None) == ("nothing", False)
        stored = stored_settings(site.hub.cameras.row(camera_id))
        assert (stored["second_url"], stored["pin"]) == (_SECOND, "hunter2")
        assert change(wing="west", pin=None) == ('wing: "east" → "west"; pin: removed', False)
        assert change(second_url=f"{_SECOND}3") == ("second_url's path: changed", True)
        assert change(second_url=None) == ('second_url: "rtsp://127.0.0.1:9" → null', True)
        with pytest.raises(InputError, match="must start with"):
            change(second_url="ftp://127.0.0.1/a")
    print("checked")


def test_only_the_connection_the_pause_and_the_preset_restart_a_stream(data_dir):
    restarting = {"url": "rtsp://127.0.0.1:9/b", "username": "guard", "password": "secret"}
    restarting |= {"transport": "udp", "verify_tls": False, "preset": "lookout", "paused": True}
    others = {"name": "Bay", "sensitivity": "low", "schedule": _NIGHT, "snooze_s": 60}
    with Site(data_dir) as site:
        camera_id = site.add()
        for name, value in (others | restarting).items():
            before = site.worker.assignments[camera_id]
            site.hub.cameras.change(camera_id, CameraChange(**{name: value}), "admin")
            site.step()
            assert (site.worker.assignments.get(camera_id) is not before) == (name in restarting)


def test_a_change_that_would_silence_a_camera_for_good_is_refused_whole(data_dir):
    for fields, words in (
        ({"snooze_s": 1e9}, "snooze_s"),
        ({"schedule": _NIGHT | {"time_zone": "Berlin"}}, "Europe/Berlin"),
        ({"schedule": _NIGHT | {"armed": []}}, "armed"),
    ):
        with pytest.raises(ValueError, match=words):
            CameraChange(**fields)
    with Site(data_dir) as site:
        cameras = site.hub.cameras
        before = cameras.get(site.add(include=[[[0, 0], [1, 0], [1, 0.5]]]))
        blinding = CameraChange(name="Bay", exclude=[[[0, 0], [1, 0], [1, 0.6], [0, 0.6]]])
        with pytest.raises(InputError, match="nothing to watch"):
            cameras.change(before.id, blinding, "admin")
        assert cameras.get(before.id) == before
