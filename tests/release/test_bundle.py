"""`make bundle`, and its install with no network. The tests' own environment plays the target."""

import json
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from importlib.metadata import distributions, version
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

from tests.conftest import require
from tests.support.service import environment

CHECKOUT = Path(__file__).parents[2]
PART_BYTES = 8_000_000
# They share one bundle.
pytestmark = pytest.mark.xdist_group("bundle")


def make_bundle(*arguments):
    command = [sys.executable, "-m", "bundle", *map(str, arguments)]
    env = environment(PYTHONPATH=str(CHECKOUT / "docker"))
    return subprocess.run(command, env=env, capture_output=True, text=True)


def install(bundle, folder, python=sys.executable, **variables):
    command = [python, bundle / "install.py", folder]
    return subprocess.run(command, env=environment(**variables), capture_output=True, text=True)


def offline(folder, *command):
    """Run it in a network namespace that has nothing but loopback."""
    namespace = ["unshare", "--map-root-user", "--net", "sh", "-c"]
    script = ['ip link set lo up && exec "$@"', "sh", *command]
    env = environment(HOME=str(folder), PYTHONPATH="", CUDA_VISIBLE_DEVICES="")
    done = subprocess.run(namespace + script, cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def manifest(bundle):
    return json.loads((bundle / "bundle.json").read_text())


def wheels(bundle):
    found = (re.match(r"wheels/(\w+)-([^-]+)", name) for name in manifest(bundle)["files"])
    return {wheel[1]: wheel[2] for wheel in found if wheel}


def write_list(path, **changes):
    """This environment's packages. A change is another line, or None for a missing package."""
    lines = {d.name.lower(): f"{d.name}=={d.version}" for d in distributions()} | changes
    path.write_text("\n".join(filter(None, lines.values())))
    return path


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    """Split, with a dataset, for a target that lacks one package and has one that is too old."""
    require(shutil.which("make"), "make")
    folder = tmp_path_factory.mktemp("bundle")
    (folder / "photos/labels").mkdir(parents=True)
    (folder / "elsewhere.txt").write_text("1 0.5 0.5 0.1 0.1\n")
    (folder / "photos/labels/é 1.txt").symlink_to(folder / "elsewhere.txt")
    torch = f"torch=={version('torch').partition('+')[0]}+other"
    have = write_list(
        folder / "have.txt", alembic=None, filelock="filelock==3.0.12", numpy="NumPy", torch=torch
    )
    options = f"--extras train --have {have} --dataset {folder}/photos --out {folder}/out"
    command = ["make", f"--assume-old={sys.prefix}/.bundle", "bundle", f"VENV={sys.prefix}"]
    command.append(f"ARGS={options} --part-mb {PART_BYTES / 1e6}")
    subprocess.run(command, cwd=CHECKOUT, env=environment(MAKEFLAGS=""), check=True)
    return folder / "out"


@pytest.fixture
def copy(bundle, tmp_path):
    return shutil.copytree(bundle, tmp_path / "copy")


def test_it_holds_only_what_the_target_lacks_in_parts_of_the_given_size(bundle):
    assert set(wheels(bundle)) == {"plumewatch", "pip", "alembic", "filelock"}
    assert {"av", "numpy", "torch"} <= set(manifest(bundle)["left_out"])
    needs = {need.name: need.specifier for need in map(Requirement, manifest(bundle)["needs"])}
    # Of Plumewatch, of its extra and of Alembic; not of another extra, nor of the target's torch.
    assert {"av", "torch", "mako", "rasterio", "sympy"} & set(needs) == {"av", "torch", "mako"}
    assert ("19.2" in needs["av"], "20" in needs["av"]) == (True, False)
    # Another build of torch needs other libraries than the index's, and has them already.
    assert [name for name in manifest(bundle)["left_out"] if name.startswith("nvidia")] == []
    *whole, last = (part.stat().st_size for part in sorted(bundle.glob("part-*")))
    assert (set(whole), 0 < last <= PART_BYTES) == ({PART_BYTES}, True)


@pytest.mark.needs("unshare", "ip")
def test_it_installs_and_alerts_on_rtsp_with_no_network(bundle, tmp_path):
    folder = tmp_path / "an install"
    (folder / "lib/left-over").mkdir(parents=True)
    shutil.copy(bundle / "bundle.json", folder)
    (folder / "mine.onnx").touch()
    offline(tmp_path, sys.executable, bundle / "install.py", folder)
    assert ((folder / "mine.onnx").exists(), (folder / "lib/left-over").exists()) == (True, False)
    assert (folder / "dataset/labels/é 1.txt").read_text() == "1 0.5 0.5 0.1 0.1\n"
    code = "for name in 'plumewatch', 'filelock', 'av': print(__import__(name).__file__)"
    places = offline(tmp_path, folder / "bin/python", "-c", code).splitlines()
    assert [Path(place).is_relative_to(folder) for place in places] == [True, True, False]

    assert "finds the sample fire" in offline(tmp_path, folder / "bin/plumewatch", "doctor")
    said = offline(tmp_path, folder / "bin/gpu-check", "cpu:service", "--cameras", "2")
    assert "1 passed, 0 failed, 0 not run" in said
    assert '"alert": "fire"' in (tmp_path / "runs/gpu/figures.jsonl").read_text()


def test_missing_and_damaged_parts_are_named_before_anything_is_installed(copy, tmp_path):
    (copy / "part-0001").unlink()
    data = bytearray((copy / "part-0002").read_bytes())
    data[1000] ^= 1
    (copy / "part-0002").write_bytes(data)
    done = install(copy, tmp_path / "new")
    assert "missing: part-0001; damaged: part-0002" in done.stderr
    assert (done.returncode, (tmp_path / "new").exists()) == (1, False)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"python": "3.99"}, "is for CPython 3.99"),
        ({"machine": "riscv64"}, "on Linux riscv64"),
        ({"glibc": "2.999"}, "needs glibc 2.999"),
        ({"left_out": ["av", "no-such-package"]}, "lacks: no-such-package."),
        ({"needs": ["numpy", "av<1"]}, "this Python's packages do not fit"),
        ({"surplus": 1}, "bundle.json is damaged"),
    ],
)
def test_a_machine_that_does_not_fit_is_told_why(copy, tmp_path, change, words):
    (copy / "bundle.json").write_text(json.dumps(manifest(copy) | change))
    done = install(copy, tmp_path / "new")
    assert (done.returncode, words in done.stderr) == (1, True), done.stderr
    assert list(tmp_path.glob("new/*")) == []


def test_neither_script_replaces_a_folder_of_other_things(bundle, copy, tmp_path):
    (tmp_path / "mine/lib").mkdir(parents=True)
    for folder in (tmp_path / "mine/lib", copy):
        (folder / "notes.txt").touch()
    assert "give a new folder" in install(bundle, tmp_path / "mine").stderr
    for folder in (tmp_path / "mine", copy):
        assert "give another --out" in make_bundle("--out", folder).stderr
    assert len(list(tmp_path.rglob("notes.txt"))) == 2


def test_another_programs_bundle_json_does_not_make_a_folder_ours(bundle, tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/notes.txt").touch()
    for text in ("", "[]", '{"name": "other"}', json.dumps(manifest(bundle) | {"files": {}})):
        (tmp_path / "bundle.json").write_text(text)
        assert "give a new folder" in install(bundle, tmp_path).stderr
    assert (tmp_path / "lib/notes.txt").exists()


def test_it_installs_with_packages_from_pythonpath_and_over_a_linked_dataset(bundle, tmp_path):
    bare, folder, photos = (tmp_path / name for name in ("bare", "install", "photos"))
    venv.create(bare, symlinks=True)
    folder.mkdir()
    photos.mkdir()
    shutil.copy(bundle / "bundle.json", folder)
    (photos / "mine.jpg").touch()
    (folder / "dataset").symlink_to(photos)
    done = install(bundle, folder, bare / "bin/python", PYTHONPATH=sysconfig.get_path("purelib"))
    assert done.returncode == 0, done.stderr
    assert [path.name for path in photos.iterdir()] == ["mine.jpg"]
    assert (folder / "dataset/labels").is_dir()
    code = "for name in 'filelock', 'av': print(__import__(name).__file__)"
    command, env = [folder / "bin/python", "-c", code], environment(PYTHONPATH="")
    places = subprocess.check_output(command, env=env, text=True).splitlines()
    assert [Path(place).is_relative_to(folder) for place in places] == [True, False]


def write_wheel(folder, name, release, *needs):
    """One that has nothing but its requirements."""
    path, info = folder / f"{name}-{release}-py3-none-any.whl", f"{name}-{release}.dist-info"
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {release}"]
    lines += [f"Requires-Dist: {need}" for need in needs]
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(f"{info}/METADATA", "\n".join(lines))
    return path


@pytest.mark.parametrize(
    ("own", "chosen"),
    [
        ("2.11.0", ("2.11.0", "0.26.0")),
        ("2.11.0+cpu", ("2.11.0", "0.26.0")),
        ("2.10.0", ("2.12.0", "0.27.0")),
    ],
)
def test_the_targets_torch_is_kept_if_it_is_admitted(tmp_path, monkeypatch, own, chosen):
    monkeypatch.syspath_prepend(CHECKOUT / "docker")
    from bundle.target import Target
    from bundle.wheels import resolve

    (tmp_path / "index").mkdir()
    monkeypatch.setenv("UV_DEFAULT_INDEX", (tmp_path / "index").as_uri())
    for torch, vision in ("2.10.0", "0.25.0"), ("2.11.0", "0.26.0"), ("2.12.0", "0.27.0"):
        write_wheel(tmp_path, "torch", torch)
        write_wheel(tmp_path, "torchvision", vision, f"torch=={torch}")
    wheel = write_wheel(tmp_path, "plumewatch", "1", "torchvision", "torch>=2.11")
    found = resolve(wheel, [], Target("3.12", "x86_64", {"torch": Version(own)}), [tmp_path])
    assert (found["torch"], found["torchvision"]) == chosen


def test_a_whole_bundle_for_another_python_and_machine_replaces_the_last(copy, tmp_path):
    # By name alone, since the other Python may have no wheel of this one's versions.
    names = {d.name.lower(): d.name for d in distributions()}
    have = write_list(tmp_path / "have.txt", **names | {"psutil": "psutil==5.9.0", "pyyaml": None})
    have.write_text(f"{have.read_text()}\nonnxruntime  # the CPU wheel\n")
    done = make_bundle("--python", "3.13", "--machine", "aarch64", "--have", have, "--out", copy)
    assert done.returncode == 0, done.stderr
    assert re.findall(r"replaces the target's (.*) by", done.stdout) == ["psutil 5.9.0"]
    assert sorted(path.name for path in copy.iterdir()) == [
        "bundle.json",
        "gpu-check.pyz",
        "install.py",
        "wheels",
    ]
    assert len(list(copy.glob("wheels/psutil-*aarch64*.whl"))) == 1
    assert {"onnxruntime", "onnxruntime-gpu"} & set(manifest(copy)["left_out"]) == {"onnxruntime"}
    (wheel,) = copy.glob("wheels/plumewatch-*.whl")
    assert "plumewatch/assets/plume-n.onnx" in zipfile.ZipFile(wheel).namelist()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--python", "3.10"], "be >=3.11"),
        (["--python", "python3.12"], "must look like 3.12"),
        (["--extras", "cuda,trian"], "no extra 'trian'"),
        (["--extras", "cuda", "--machine", "aarch64"], "x86_64 alone"),
        (["--extras", "tensorrt", "--machine", "x86_64"], "add --wheels"),
        (["--dataset", "nowhere"], "nowhere is not a folder"),
        (["--part-mb", "nan"], "1 or more"),
        (["--have", __file__], "line 1 of"),
    ],
)
def test_bad_options_are_named(tmp_path, arguments, words):
    done = make_bundle(*arguments, "--out", tmp_path / "out")
    assert (done.returncode, words in done.stderr) == (1, True), done.stderr
    assert list(tmp_path.iterdir()) == []
