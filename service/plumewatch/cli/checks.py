"""The checks of `plumewatch doctor` on the model, disk, service and camera. None changes them."""

import os
import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from plumewatch.cameras.faults import FIXES, Fault
from plumewatch.cameras.probe import probe
from plumewatch.cameras.source import Source
from plumewatch.cli.client import Client
from plumewatch.cli.diagnosis import Diagnosis
from plumewatch.clock import Clock
from plumewatch.errors import DeviceError, PlumewatchError
from plumewatch.hub.monitoring.disk import Disk
from plumewatch.hub.settings import DEFAULTS
from plumewatch.judgement.rules import Rules
from plumewatch.offline.capacity import sample_fire
from plumewatch.vision.boxes import Picture
from plumewatch.vision.detector import Detector, ModelFile
from plumewatch.vision.devices import Device, usable_cores
from plumewatch.vision.tiles import WHOLE
from plumewatch.vision.verifier import cut
from plumewatch.worker.messages import Batching, WorkerConfig
from plumewatch.worker.verifier_files import VerifierFiles
from plumewatch.worker.worker import load_alarm_detector, load_verifier

_TIMED_LOOKS = 5


def model(path: Path, verifier: Path | None, device: Device) -> Iterator[Diagnosis]:
    """Check that the detector, and the verifier if there is one, load and see the sample fire."""
    try:
        config = WorkerConfig(ModelFile.read(path), device, batching=Batching())
        detector = load_alarm_detector(config)
    except DeviceError:
        return
    except PlumewatchError as error:
        fix = "give a file from `plumewatch export`, or leave --model out for the shipped one"
        yield Diagnosis("FAIL", "model", str(error), fix)
        return
    picture = sample_fire()
    found, began_at = detector.detect(picture), time.monotonic()
    for _ in range(_TIMED_LOOKS):
        detector.detect(picture)
    look_ms = 1000 * (time.monotonic() - began_at) / _TIMED_LOOKS
    where = f"{look_ms:.0f} ms a look on {detector.runtime.device}, with {usable_cores()} cores"
    if found:
        yield Diagnosis("ok", "model", f"{path.name} finds the sample fire, in {where}")
    else:
        fix = "compare it with the shipped one by `plumewatch evaluate` and `plumewatch replay`"
        yield Diagnosis("FAIL", "model", f"{path.name} does not find the sample fire", fix)
    if verifier:
        yield _verifier(verifier, detector, cut(picture, found[0].box if found else WHOLE))


def _verifier(path: Path, detector: Detector, crop: Picture) -> Diagnosis:
    loaded, began_at = load_verifier(VerifierFiles.read(path), detector), time.monotonic()
    fix = "install Plumewatch again, or give a file from `plumewatch train-verifier`"
    if loaded.problem or not loaded.verifier:
        return Diagnosis("FAIL", "verifier", str(loaded.problem), fix)
    if loaded.verifier.judge([crop])[0].logit < Rules.accept_logit:
        return Diagnosis("FAIL", "verifier", f"{path.name} rejects the sample fire", fix)
    crop_ms = 1000 * (time.monotonic() - began_at)
    return Diagnosis("ok", "verifier", f"{path.name} accepts the sample fire, in {crop_ms:.0f} ms")


def disk(folder: Path) -> Iterator[Diagnosis]:
    """Check the access to the data folder, or to where it would be made, and its free room."""
    nearest = next(path for path in (folder, *folder.parents) if os.path.exists(path))
    if nearest == folder and not os.access(folder, os.R_OK):
        yield Diagnosis("FAIL", "disk", f"{folder} is another user's", "run this as the service's")
        return
    fix = "free some room, lower --keep-gb, or choose a --data-dir"
    (checked := Disk(nearest, Clock())).check(wait=True)
    if problem := checked.problem if nearest.is_dir() else f"{nearest} is not a folder":
        yield Diagnosis("FAIL", "disk", f"{folder}: {problem}", fix)
        return
    free_gb = shutil.disk_usage(nearest).free / 1e9
    if free_gb < DEFAULTS.keep_gb:
        less = f"{free_gb:.1f} GB free, and evidence may take {DEFAULTS.keep_gb:g} GB"
        yield Diagnosis("note", "disk", f"{folder}: {less}", "lower --keep-gb")
    else:
        yield Diagnosis("ok", "disk", f"{folder}: {free_gb:.0f} GB free")


def database(folder: Path, url: str | None, key_file: Path | None) -> Iterator[Diagnosis]:
    """Check that the database is the folder's own and undamaged, and that the key fits it."""
    # Loaded only here, since the database libraries take a while.
    from plumewatch.store.database import parse_url
    from plumewatch.store.folder import POSTGRESQL_MARK, key_path, sqlite_url
    from plumewatch.store.site import check_site

    if not os.access(folder, os.R_OK):
        return
    if not url and (folder / POSTGRESQL_MARK).exists():
        fix = "give --database-url to check it"
        yield Diagnosis("note", "database", "it is in PostgreSQL", fix)
        return
    own = parse_url(url or sqlite_url(folder))
    try:
        check_site(folder, url or own, key_path(folder, key_file))
    except (PlumewatchError, OSError) as error:
        message, _, fix = str(error).partition(". ")
        yield Diagnosis("FAIL", "database", message, fix or "see docs/troubleshooting.md")
        return
    if own.get_backend_name() != "sqlite":
        message = f"{own.database} answers, and no password is out of reach"
        yield Diagnosis("ok", "database", message)
    elif (file := Path(own.database or "").absolute()).is_file():
        try:
            with closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)) as connection:
                verdict = connection.execute("PRAGMA quick_check(1)").fetchone()[0]
        except sqlite3.Error as error:
            verdict = str(error)
        if verdict == "ok":
            yield Diagnosis("ok", "database", f"{file.name} is sound")
        else:
            fix = "serve a copy from `plumewatch backup`, or give a new --data-dir to start anew"
            yield Diagnosis("FAIL", "database", f"{file}: {verdict}", fix)


def service(url: str | None, data_dir: Path) -> Iterator[Diagnosis]:
    """Report what a running service says of itself. Before the first start there need be none."""
    try:
        client = Client(url, data_dir)
        stats, cameras = client.ask("GET", "stats"), list(client.cameras())
    except PlumewatchError as error:
        expected = url or os.path.exists(data_dir.expanduser() / "plumewatch.db")
        fix = "start it, and read its log if it ends" if expected else None
        yield Diagnosis("FAIL" if expected else "note", "service", str(error), fix)
        return
    problems = {*stats["problems"], *(fault["message"] for fault in stats["faults"])}
    for problem in sorted(problems):
        yield Diagnosis("FAIL", "service", problem, "see docs/troubleshooting.md")
    online = sum(camera["state"] == "online" for camera in cameras)
    if not problems:
        yield Diagnosis("ok", "service", f"{client.url} watches {online} of {len(cameras)} cameras")
    if not stats["channels"]:
        fix = "add one in the console, under Set-up"
        yield Diagnosis("note", "service", "it has no channel, so an alarm calls nobody", fix)
    for camera in cameras:
        for fault in () if camera["paused"] else camera["faults"]:
            message = f"{camera['name']}: {fault['message']}"
            yield Diagnosis("FAIL", "camera", message, FIXES.get(fault["reason"]))


def camera(source: Source) -> Iterator[Diagnosis]:
    """Try a camera from this machine, without the service."""
    found = probe(source, None)
    if isinstance(found, Fault):
        yield Diagnosis("FAIL", "camera", found.message, FIXES.get(found.reason))
        return
    message = (
        f"{found.codec}, {found.width} x {found.height}, {found.fps:g} fps; "
        f"decoding takes {found.patrol_core_share:.1%} of a core while it is quiet"
    )
    yield Diagnosis("note" if found.advice else "ok", "camera", message, found.advice)
