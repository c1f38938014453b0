"""What `doctor` says of a GPU machine, with a stand-in for NVIDIA's driver."""

import ctypes
from types import SimpleNamespace

import onnxruntime
import pytest

from plumewatch.assets import SHIPPED_MODEL
from plumewatch.cli import device_checks
from plumewatch.errors import DeviceError
from plumewatch.vision import cuda
from plumewatch.vision.devices import Device


class Driver:
    """Answers as libcuda does: with a status, and through its first argument."""

    def __init__(self, version, *capabilities):
        def answer(find):
            return lambda out, *arguments: setattr(out._obj, "value", find(*arguments))

        self.cuDriverGetVersion = answer(lambda: version)
        self.cuDeviceGetCount = answer(lambda: len(capabilities))
        self.cuDeviceGet = answer(lambda index: index)
        self.cuDeviceGetAttribute = answer(
            lambda kind, gpu: capabilities[gpu][(75, 76).index(kind)]
        )
        self.cuDeviceGetName = lambda out, _, gpu: setattr(out, "value", b"Card %d" % gpu)


@pytest.fixture
def findings(monkeypatch):
    def look(driver, asked=Device.CUDA, error=None, nvdec_problem=None):
        def detector(*_):
            if error:
                raise DeviceError(error)

        monkeypatch.setattr(cuda, "_driver", lambda: driver)
        monkeypatch.setattr(cuda, "nvdec_problem", lambda: nvdec_problem)
        monkeypatch.setattr(device_checks, "Detector", detector)
        return list(device_checks.gpus(SHIPPED_MODEL, asked))

    return look


def test_a_sound_machine_has_each_gpu_named(findings):
    assert [(f.result, f.subject, f.message) for f in findings(Driver(13020, (9, 0), (7, 5)))] == [
        ("ok", "driver", "it runs CUDA up to 13.2"),
        ("ok", "gpu", "Card 0, compute capability 9.0"),
        ("ok", "gpu", "Card 1, compute capability 7.5"),
        ("ok", "cuda", "it runs the model"),
        ("ok", "nvdec", "the driver's video library loads"),
    ]


@pytest.mark.parametrize("asked", [Device.AUTO, Device.CUDA])
def test_an_old_driver_fails_and_the_least_one_is_named(findings, asked):
    (finding,) = findings(Driver(12080, (8, 6)), asked)
    assert (finding.result, finding.subject) == ("FAIL", "driver")
    assert "12.8" in finding.message
    assert "580" in finding.fix


@pytest.mark.parametrize("capability", [(6, 1), (7, 0), (10, 0), (12, 1)])
def test_a_gpu_that_the_wheel_has_no_code_for_is_named_as_the_cause(findings, capability):
    _, gpu, provider, _ = findings(Driver(13000, capability), error="no kernel image")
    assert (gpu.result, provider.result) == ("note", "FAIL")
    assert "is not built" in gpu.message
    assert provider.fix.startswith("use a GPU of capability 7.5,")


def test_missing_libraries_fail_cuda_but_not_the_optional_tensorrt_or_nvdec(findings):
    found = findings(Driver(13000, (8, 9)), Device.AUTO, "no libraries", "libnvcuvid is missing")
    assert [(f.result, f.subject) for f in found[2:]] == [
        ("FAIL", "cuda"),
        ("note", "tensorrt"),
        ("note", "nvdec"),
    ]
    assert "pip install '.[cuda]'" in found[2].fix


def test_another_platform_is_told_that_it_has_no_gpu_path(findings, monkeypatch):
    monkeypatch.setattr(device_checks.platform, "machine", lambda: "aarch64")
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CPUExecutionProvider"])
    (finding,) = findings(Driver(13000, (9, 0)))
    assert (finding.result, finding.message) == ("FAIL", "a GPU needs Linux on x86-64")


@pytest.mark.parametrize(
    ("status", "words"),
    [(100, r"\(CUDA error 100\)"), (803, "no reboot"), (999, "nvidia-modprobe")],
)
def test_a_driver_that_does_not_start_says_why(monkeypatch, tmp_path, status, words):
    monkeypatch.setattr(ctypes, "CDLL", lambda _: SimpleNamespace(cuInit=lambda _: status))
    monkeypatch.setattr(cuda, "_UNIFIED_MEMORY_FILE", str(tmp_path / "absent"))
    with pytest.raises(DeviceError, match=words):
        cuda._driver.__wrapped__()


@pytest.mark.parametrize(("cpu_folder", "result"), [("ours", "FAIL"), ("other", "ok")])
def test_the_two_wheels_clash_only_in_one_folder(monkeypatch, tmp_path, cpu_folder, result):
    for folder, name in (("ours", "onnxruntime_gpu"), (cpu_folder, "onnxruntime")):
        (info := tmp_path / folder / f"{name}-1.32.0.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text(f"Name: {name}\nVersion: 1.32.0\n")
        monkeypatch.syspath_prepend(info.parent)
    monkeypatch.setattr(onnxruntime, "__file__", str(tmp_path / "ours/onnxruntime/__init__.py"))
    assert device_checks.runtime().result == result
