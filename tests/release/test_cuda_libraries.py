"""NVIDIA's real libraries, which come with torch and load without a GPU."""

import json
import re
import subprocess
import sys
from pathlib import Path

import onnxruntime
import pytest

from plumewatch.vision.cuda_libraries import CAPABILITIES, CUDA_MAJOR, find_cuda_libraries
from tests.conftest import require
from tests.support.service import environment

PACKAGE = Path(onnxruntime.__file__).parent
LOAD_AND_COMPILE = """
import ctypes, json, os
from plumewatch.vision.cuda_libraries import load_cuda_libraries

load_cuda_libraries()
for name in ("libcublasLt.so.13", "libcublas.so.13", "libcurand.so.10", "libcudnn.so.9"):
    ctypes.CDLL(name, os.RTLD_NOLOAD)
nvrtc, program = ctypes.CDLL("libnvrtc.so.13", os.RTLD_NOLOAD), ctypes.c_void_p()
nvrtc.nvrtcCreateProgram(ctypes.byref(program), b"__global__ void k() {}", b"k.cu", 0, None, None)
status = nvrtc.nvrtcCompileProgram(program, 0, None)
loaded = {line.split(maxsplit=5)[-1].strip() for line in open("/proc/self/maps")}
print(json.dumps([status, sorted(loaded)]))
"""


@pytest.fixture(autouse=True)
def _needs_nvidias_wheels():
    require(find_cuda_libraries(), "a CUDA 13 build of torch")


def test_libraries_in_another_folder_than_onnx_runtimes_are_loaded_and_work(tmp_path):
    (tmp_path / "onnxruntime").symlink_to(PACKAGE)
    command, env = [sys.executable, "-c", LOAD_AND_COMPILE], environment(PYTHONPATH=str(tmp_path))
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Failed to load" not in done.stderr
    status, loaded = json.loads(done.stdout)
    assert status == 0
    assert {str(path.resolve()) for path in find_cuda_libraries()} <= set(loaded)


def test_the_wheel_is_built_for_the_cuda_and_each_gpu_that_doctor_names():
    assert onnxruntime.cuda_version.startswith(f"{CUDA_MAJOR}.")
    # It comes with Triton, and so with torch.
    (cuobjdump,) = PACKAGE.parent.glob("triton/backends/nvidia/bin/cuobjdump")
    provider = PACKAGE / "capi/libonnxruntime_providers_cuda.so"
    listed = subprocess.check_output([cuobjdump, "--list-elf", provider], text=True)
    built = {divmod(int(number), 10) for number in re.findall(r"\bsm_(\d+)", listed)}
    assert set(CAPABILITIES) <= built
