"""`make gpu-check`, as far as a machine with no GPU can go. The bundle's test runs its service."""

import json
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from benchmarks.gpu import steps
from benchmarks.gpu.cameras import rtsp_cameras
from plumewatch.assets import SAMPLE_FIRE
from plumewatch.cameras.address import Address
from plumewatch.cameras.decoding import Decoder
from plumewatch.cameras.recordings import every_frame
from plumewatch.cameras.rtsp import open_rtsp
from plumewatch.cameras.source import Source
from plumewatch.errors import DeviceError
from tests.support.network import eventually
from tests.support.service import environment

CHECKOUT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "benchmarks.gpu"]


def gpu_check(folder, *arguments, **variables):
    command = [*COMMAND, "--out", folder / "figures.jsonl", *arguments]
    env = environment(CUDA_VISIBLE_DEVICES="", **variables)
    return subprocess.run(command, cwd=CHECKOUT, env=env, capture_output=True, text=True)


def figures(folder):
    return [json.loads(line) for line in (folder / "figures.jsonl").read_text().splitlines()]


def outcomes(folder):
    return {line["step"]: line["outcome"] for line in figures(folder) if "outcome" in line}


@pytest.mark.needs("make")
def test_make_keeps_the_callers_python_path_and_cuda_comes_first(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('kept')")
    command = ["make", "--silent", "gpu-check", f"VENV={sys.prefix}", "ARGS=--list"]
    env = environment(PYTHONPATH=str(tmp_path), MAKEFLAGS="")
    said = subprocess.check_output(command, cwd=CHECKOUT, env=env, text=True)
    assert said.split()[:3] == ["kept", "cuda:plume-n", "cuda:service"]


def test_a_missing_gpu_fails_with_its_cause_in_the_file(tmp_path):
    assert gpu_check(tmp_path, "cuda:plume-n").returncode == 1
    assert outcomes(tmp_path) == {"cuda:plume-n": "FAILED"}
    assert "--device cuda cannot be used" in figures(tmp_path)[1]["error"]


def test_a_step_that_lacks_an_optional_part_does_not_pass(tmp_path):
    # The loader stops at the first file of this name, and so finds no TensorRT on any machine.
    (tmp_path / "libnvinfer.so.10").touch()
    (tmp_path / "tensorrt_libs.py").touch()
    hidden = {"LD_LIBRARY_PATH": str(tmp_path), "PYTHONPATH": str(tmp_path)}
    done = gpu_check(tmp_path, "tensorrt:plume-n", **hidden)
    assert (done.returncode, outcomes(tmp_path)) == (3, {"tensorrt:plume-n": "NOT RUN"})
    assert "0 passed, 0 failed, 1 not run" in done.stdout


def test_nvdec_is_not_tried_without_its_library(monkeypatch):
    monkeypatch.setattr(steps.cuda, "nvdec_problem", lambda: "libnvcuvid.so.1 is missing")
    nvdec, service = steps.choose(["cuda:nvdec", "cuda:service"])
    assert (nvdec.missing(), service.missing()) == ("libnvcuvid.so.1 is missing", None)


def test_the_nvdec_step_fails_if_software_has_decoded(monkeypatch, tmp_path):
    from benchmarks.gpu import nvdec
    from benchmarks.gpu.figures import Figures

    def no_gpu():
        raise DeviceError("no GPU")

    monkeypatch.setattr(steps.cuda, "enter_context", no_gpu)
    monkeypatch.setattr(nvdec, "write_sample", lambda _, path: path.symlink_to(SAMPLE_FIRE))
    with pytest.raises(AssertionError, match="h264 was decoded in software"):
        nvdec.check_nvdec(Figures(tmp_path / "figures.jsonl", "nvdec"))
    assert [line["decoder"] for line in figures(tmp_path)] == ["software"] * 2


def test_the_time_budget_ends_a_step_and_starts_no_other(tmp_path):
    done = gpu_check(tmp_path, "cpu:service", "cpu:plume-n", "--minutes", "0.02")
    assert (done.returncode, set(outcomes(tmp_path).values())) == (3, {"NOT RUN"})
    assert [line["taken_s"] < 10 for line in figures(tmp_path) if "outcome" in line] == [True] * 2


def test_a_run_that_is_ended_keeps_its_figures_and_leaves_no_process(tmp_path):
    command = [*COMMAND, "--out", tmp_path / "figures.jsonl", "cpu:service"]
    with subprocess.Popen(command, cwd=CHECKOUT, env=environment()) as process:
        eventually(lambda: (tmp_path / "figures.jsonl").exists() and len(figures(tmp_path)) > 1)
        children = psutil.Process(process.pid).children(recursive=True)
        process.terminate()
    assert (len(children), psutil.wait_procs(children, 10)[1]) == (1, [])
    assert figures(tmp_path)[1]["expected_decoder"] == "software"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [(["cuda:nothing"], "no step 'cuda:nothing'"), (["--minutes", "nan"], "more than 0")],
)
def test_bad_arguments_are_named(tmp_path, arguments, words):
    done = gpu_check(tmp_path, *arguments)
    assert (done.returncode, words in done.stderr) == (2, True)


def test_its_cameras_send_the_recordings_own_pictures():
    with (
        rtsp_cameras(fire=SAMPLE_FIRE) as urls,
        open_rtsp(Source(Address.parse(urls["fire"])), 30) as stream,
    ):
        decoder = Decoder(stream.codec)
        frames = (frame for packet in stream.packets() for frame in decoder.decode(packet))
        for _, got, wanted in zip(range(10), frames, every_frame(SAMPLE_FIRE), strict=False):
            assert (got.picture() == wanted.picture()).all()
    assert (decoder.intact, decoder.damaged) == (10, 0)
