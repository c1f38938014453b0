"""Several workers, as with several GPUs, and the commands that measure a machine."""

import json
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from plumewatch.cameras import decoding
from plumewatch.cameras.streams import open_file
from tests.support.hooks import running_first
from tests.support.network import eventually
from tests.support.service import Service, environment, run

FAILING_DEVICE = """
import pathlib, sys
if "spawn_main" in " ".join(sys.orig_argv):
    from plumewatch.vision.lanes import PlainLane
    run, flag = PlainLane.run, pathlib.Path(__file__).with_name("fail")

    def failing(self, canvases):
        if flag.exists():
            flag.unlink()
            raise RuntimeError("CUDA failure 700")
        return run(self, canvases)

    PlainLane.run = failing
    if flag.with_name("stay-down").exists():
        sys.exit()
"""


def workers(service):
    children = psutil.Process(service.process.pid).children()
    return {child.pid for child in children if "spawn_main" in " ".join(child.cmdline())}


def files_read(pid):
    return sum(file.path.endswith(".mp4") for file in psutil.Process(pid).open_files())


def test_a_device_that_fails_costs_only_its_own_workers_cameras(tmp_path, media):
    options, hook = ("--workers", 2, "--media-dir", media), running_first(tmp_path, FAILING_DEVICE)
    with Service(tmp_path, *options, **hook) as service, service.events() as events:
        cameras, before = [service.add("file://burning.mp4") for _ in range(2)], workers(service)
        assert {events.next("alert.opened")["data"]["camera_id"] for _ in cameras} == set(cameras)
        (tmp_path / "hook/fail").touch()
        events.next("service.fault", reason="worker")
        states = [camera["state"] for camera in service.get("cameras")["items"]]
        assert sorted(states) == ["connecting", "online"]
        events.next("service.recovered", reason="worker")
        assert service.get(f"cameras/{cameras[states.index('online')]}")["state"] == "online"
        for camera in cameras:
            service.await_state(camera, "online")
            service.http.get(f"/api/v1/cameras/{camera}/snapshot.jpg").raise_for_status()
        assert (len(workers(service)), len(workers(service) & before)) == (2, 1)
        eventually(lambda: all(c["mode"] == "watch" for c in service.get("stats")["cameras"]))
        assert {c["decoder"] for c in service.get("stats")["cameras"]} == {"software"}

        for flag in ("stay-down", "fail"):
            (tmp_path / "hook" / flag).touch()
        events.next("service.fault", reason="worker")
        for camera in cameras:
            service.await_state(camera, "online")
        assert service.http.get("/readyz").status_code == 503
        (tmp_path / "hook/stay-down").unlink()
        events.next("service.recovered", reason="worker")
        eventually(lambda: [files_read(pid) for pid in workers(service)] == [1, 1])
        assert service.get("stats")["alerts_opened"] == 2


@pytest.mark.parametrize("fails", ["to open", "to decode"])
def test_where_nvdec_fails_software_decodes_and_says_so(media, monkeypatch, fails):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    # FFmpeg itself is asked, and finds no GPU; or a decoder of another codec plays a bad one.
    monkeypatch.setattr(decoding.cuda, "enter_context", lambda: None)
    if fails == "to decode":
        monkeypatch.setattr(
            decoding, "_on_gpu", lambda _: decoding.av.CodecContext.create("png", "r")
        )
    with open_file(media / "burning.mp4", trusted=True) as stream:
        decoder = decoding.Decoder(stream.codec, nvdec=True)
        frames = decoder.decode(next(stream.packets()))
    assert (len(frames), decoder.name, decoder.damaged) == (1, "software", 0)


def test_bench_finds_that_sparse_keyframes_cost_more():
    options = ("bench", "--size", "640x360", "--mbit-s", 1, "--json", "--keyframe-gap-s")
    usual, sparse = (json.loads(run(*options, gap_s).stdout) for gap_s in (2, 10))
    assert usual["cameras"] == min(usual["by_limit"].values()) > 0
    assert sparse["quiet"]["cores"]["decoding"] > 2 * usual["quiet"]["cores"]["decoding"]
    assert usual["burning"]["looks_per_s"] > 5 * usual["quiet"]["looks_per_s"]
    assert "1920x1080" in run("bench", "--size", "1080p").stderr
    absent = run("bench", "absent.mp4").stderr
    assert "absent.mp4" in absent and "Traceback" not in absent, absent


def test_the_gpu_check_goes_on_after_a_step_that_fails(tmp_path):
    command = [sys.executable, "-m", "benchmarks.gpu", "cuda:plume-n", "cpu:plume-n"]
    command += ["cpu:pytorch", "--out", tmp_path / "figures.jsonl"]
    env, checkout = environment(CUDA_VISIBLE_DEVICES="-1"), Path(__file__).parents[2]
    done = subprocess.run(command, cwd=checkout, env=env, capture_output=True, text=True)
    outcomes = done.stdout.splitlines()[-4:-1]
    assert outcomes == [
        "FAILED  cuda:plume-n: exit status 1",
        "passed  cpu:plume-n",
        "passed  cpu:pytorch",
    ], done.stderr
    assert (done.returncode, "pytorch_fps" in done.stdout) == (1, True)
