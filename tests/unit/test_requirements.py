"""What pyproject.toml lets pip install."""

import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

CHECKOUT = Path(__file__).parents[2]
PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
EXTRAS = {k: v for k, v in PROJECT["optional-dependencies"].items() if k not in ("dev", "bundle")}
REQUIREMENTS = [
    Requirement(line) for lines in (PROJECT["dependencies"], *EXTRAS.values()) for line in lines
]
# One holds only data, and pydantic pins the other exactly.
NEED_NO_BOUND = {"certifi", "pydantic-core"}


def test_each_library_that_the_source_imports_is_held_below_a_major_version():
    files = [f for name in ("service", "models", "export") for f in (CHECKOUT / name).rglob("*.py")]
    statement = re.compile(r"(?m)^ *(?:from (\w+)[\w.]* import |import (\w+)[\w.]*(?: as \w+)?$)")
    modules = {a or b for file in files for a, b in statement.findall(file.read_text())}
    modules = {m for m in modules - sys.stdlib_module_names if not m.startswith("plumewatch")}
    assert {"av", "cv2", "torch", "ray"} <= modules
    bounded = {
        canonicalize_name(r.name) for r in REQUIREMENTS if "<" in {s.operator for s in r.specifier}
    }
    installed = packages_distributions()
    # An extra that is not installed here cannot be told from its module's name.
    names = [{*map(canonicalize_name, installed[m])} for m in modules if m in installed]
    assert [each for each in names if not each & (bounded | NEED_NO_BOUND)] == []


def test_pyav_18_and_19_are_admitted_and_20_is_not():
    (av,) = (requirement for requirement in REQUIREMENTS if requirement.name == "av")
    assert list(av.specifier.filter(["17.1", "18.1", "19.2", "20.0"])) == ["18.1", "19.2"]


@pytest.mark.parametrize(
    ("system", "machine", "wanted"),
    [
        ("linux", "x86_64", {"onnxruntime-gpu", "tensorrt-cu13-libs"}),
        ("linux", "aarch64", {"onnxruntime"}),
        ("win32", "AMD64", {"onnxruntime"}),
        ("darwin", "arm64", {"onnxruntime"}),
    ],
)
def test_no_set_of_extras_installs_both_wheels_of_onnx_runtime(system, machine, wanted):
    platform = {"sys_platform": system, "platform_machine": machine}
    names = {r.name for r in REQUIREMENTS if not r.marker or r.marker.evaluate(platform)}
    assert {name for name in names if name.startswith(("onnxruntime", "tensorrt"))} == wanted
