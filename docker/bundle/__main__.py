"""Write a folder that installs Plumewatch on a Linux machine with no network."""

import argparse
import json
import math
import platform
import re
import shutil
import sys
import tempfile
import tomllib
from pathlib import Path

from packaging.specifiers import SpecifierSet

from bundle import BundleError, install, wheels
from bundle.archives import split, write_dataset
from bundle.gpu_check import write_gpu_check
from bundle.needs import needs_from_target
from bundle.target import GLIBC_MINOR, Target, read_packages

CHECKOUT = Path(__file__).parents[2]
_MACHINES = ("x86_64", "aarch64")
_GPU_EXTRAS, _TENSORRT = {"cuda", "tensorrt"}, "tensorrt-cu13-libs"


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser("make bundle ARGS=", description=__doc__)
    add, here = parser.add_argument, "{}.{}".format(*sys.version_info)
    add("--python", default=here, help="the target's, such as 3.12 (default: %(default)s)")
    add("--machine", choices=_MACHINES, default=platform.machine(), help="the target's `uname -m`")
    add("--extras", default="", help="such as cuda,train")
    add("--have", type=Path, help="the target's `pip list --format=freeze`, to leave those out")
    add("--wheels", type=Path, action="append", default=[], help="a folder of further wheels")
    add("--dataset", type=Path, help="a folder to take along")
    add("--part-mb", type=float, help="split it into parts of this many million bytes")
    add("--out", type=Path, default=Path("dist/bundle"), help="(default: %(default)s)")
    options = parser.parse_args()
    options.extras = sorted(set(re.findall(r"[^,\s]+", options.extras.lower())))
    return options


def check(options: argparse.Namespace, target: Target) -> None:
    """Refuse what is wrong before anything is downloaded."""
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    pythons, extras = SpecifierSet(project["requires-python"]), project["optional-dependencies"]
    if not re.fullmatch(r"3\.[0-9]+", target.python) or target.python not in pythons:
        raise BundleError(f"--python must look like 3.12, and be {pythons}")
    if target.machine not in _MACHINES:
        raise BundleError(f"give the target's --machine: {' or '.join(_MACHINES)}")
    if unknown := set(options.extras) - set(extras):
        raise BundleError(f"there is no extra {min(unknown)!r}, only {', '.join(extras)}")
    if target.machine != "x86_64" and _GPU_EXTRAS & set(options.extras):
        raise BundleError("the extras cuda and tensorrt are for x86_64 alone")
    for folder in (*options.wheels, *filter(None, [options.dataset])):
        if not folder.is_dir() or not any(folder.iterdir()):
            raise BundleError(f"{folder} is not a folder with files in it")
    has_tensorrt = any(any(f.glob("tensorrt_cu13_libs-*.whl")) for f in options.wheels)
    if "tensorrt" in options.extras and not has_tensorrt:
        raise BundleError(
            "TensorRT's wheel comes from NVIDIA's own index. Fetch it with "
            f"`pip wheel --no-deps -w trt '{_TENSORRT}>=10,<11'`, and add --wheels trt"
        )
    if options.part_mb is not None and not 1 <= options.part_mb < math.inf:
        raise BundleError("--part-mb must be 1 or more")
    if options.dataset and options.out.resolve().is_relative_to(options.dataset.resolve()):
        raise BundleError("--out must not lie inside --dataset")
    if options.out.exists() and not _is_replaceable(options.out):
        raise BundleError(f"{options.out} holds something else than a bundle: give another --out")


def _is_replaceable(out: Path) -> bool:
    """Whether it is empty, or holds an earlier bundle and nothing else."""
    found = {path.relative_to(out).as_posix() for path in out.rglob("*") if not path.is_dir()}
    if install.MANIFEST not in found:
        return out.is_dir() and not found
    manifest = install.Manifest.read(out)
    return found <= {install.MANIFEST, "install.py", *manifest.files, *manifest.parts}


def write(options: argparse.Namespace, target: Target, folder: Path) -> install.Manifest:
    """Fill a new folder."""
    contents = folder.with_name("contents") if options.part_mb else folder
    wheel = wheels.build_wheel(CHECKOUT, contents / install.WHEELS)
    versions = wheels.resolve(wheel, options.extras, target, options.wheels)
    left_out = sorted(name for name in versions if target.has(name, versions[name]))
    wanted = {name: version for name, version in versions.items() if name not in left_out}
    for name in sorted(wanted.keys() & target.packages.keys()):
        print(f"The bundle replaces the target's {name} {target.packages[name]} by {wanted[name]}.")
    print(f"Downloading {len(wanted)} packages; the target has {len(left_out)} more.", flush=True)
    wheels.download(wanted, target, options.wheels, wheel.parent)
    write_gpu_check(CHECKOUT, contents / install.GPU_CHECK)
    if options.dataset:
        write_dataset(options.dataset, contents / install.DATASET)
    files = sorted(path for path in contents.rglob("*") if path.is_file())
    folder.mkdir(exist_ok=True)
    parts = split(contents, round(options.part_mb * 1e6), folder) if options.part_mb else []
    manifest = install.Manifest(
        python=target.python,
        machine=target.machine,
        glibc=f"2.{GLIBC_MINOR}",
        extras=options.extras,
        left_out=left_out,
        needs=needs_from_target(wheel.parent.iterdir(), options.extras, target),
        files={path.relative_to(contents).as_posix(): install.sha256(path) for path in files},
        parts={path.name: install.sha256(path) for path in parts},
    )
    (folder / install.MANIFEST).write_text(json.dumps(manifest._asdict(), indent=1) + "\n")
    shutil.copyfile(install.__file__, folder / "install.py")
    return manifest


def main() -> None:
    options = parse()
    try:
        packages = read_packages(options.have) if options.have else {}
        target = Target(options.python, options.machine, packages)
        check(options, target)
        out = options.out.resolve()
        out.parent.mkdir(parents=True, exist_ok=True)
        # Beside the old bundle, which stays until the new one is whole.
        with tempfile.TemporaryDirectory(dir=out.parent, prefix=".bundle-") as work:
            manifest = write(options, target, Path(work, "new"))
            if out.exists():
                shutil.rmtree(out)
            Path(work, "new").rename(out)
    except (BundleError, install.InstallError, OSError) as error:
        sys.exit(f"error: {error}")
    size_mb = sum(path.stat().st_size for path in out.rglob("*") if path.is_file()) / 1e6
    parts = f" in {len(manifest.parts)} parts" if manifest.parts else ""
    print(
        f"{options.out}: {size_mb:.0f} MB{parts}, for Python {target.python} on {target.machine}."
    )
    print(f"Copy it over, and run there: python{target.python} {out.name}/install.py FOLDER")


if __name__ == "__main__":
    main()
