"""Choosing the wheels for a target, and fetching them.

uv chooses, since pip would read each requirement's markers for this Python and not the target's.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from bundle import BundleError
from bundle.needs import read_requirements
from bundle.target import GLIBC_MINOR, Target

_UV = ("uv", "--quiet", "--no-python-downloads")


def build_wheel(checkout: Path, folder: Path) -> Path:
    """Plumewatch's own, as the only file of a new folder."""
    options = ("--wheel", "--no-create-gitignore", "--python", sys.executable, "--out-dir", folder)
    _run("Plumewatch's wheel cannot be built", *_UV, "build", *options, checkout)
    (wheel,) = folder.iterdir()
    return wheel


def resolve(wheel: Path, extras: list[str], target: Target, more: list[Path]) -> dict[str, str]:
    """The version of each package that the wheel needs: the target's own wherever that fits."""
    with tempfile.TemporaryDirectory() as folder:
        wanted, pins, settings = (Path(folder, name) for name in ("in.txt", "out.txt", "uv.toml"))
        wanted.write_text(f"plumewatch[{','.join(extras)}] @ {wheel.absolute().as_uri()}\n")
        # uv keeps each version that its output file holds already, unless a requirement forbids it.
        pins.write_text("".join(f"{n}=={v.public}\n" for n, v in target.packages.items() if v))
        settings.write_text(_unknown_builds(target))
        torch, constraints = _torch_to_keep(wheel, target), Path(folder, "constraints.txt")
        constraints.write_text(torch)
        beside = f" beside its {torch} (list `torch` alone if the index lacks that version)"
        _run(
            f"no set of wheels fits Python {target.python} on {target.machine}"
            + beside * bool(torch),
            *(*_UV, "pip", "compile", wanted, "--output-file", pins, "--config-file", settings),
            *("--python", sys.executable, "--python-version", target.python),
            *("--python-platform", f"{target.machine}-manylinux_2_{GLIBC_MINOR}"),
            *("--only-binary", ":all:", "--no-header", "--no-annotate"),
            *("--constraints", constraints.as_uri()),
            *(f"--find-links={path}" for path in more),
        )
        found = (line.partition("==") for line in pins.read_text().splitlines())
        return {name: version for name, _, version in found if version}


def download(versions: dict[str, str], target: Target, more: list[Path], folder: Path) -> None:
    """These packages, and the pip that installs them, since the target's Python may have none."""
    _run(
        "a wheel cannot be downloaded",
        *("pip", "download", "--quiet", "--no-deps", "--only-binary=:all:", "--dest", folder),
        *("--implementation", "cp", "--python-version", target.python),
        *(f"--platform={tag}" for tag in target.platform_tags),
        *(f"--find-links={path}" for path in more),
        *(f"{name}=={version}" for name, version in versions.items()),
        "pip",
    )


def _torch_to_keep(wheel: Path, target: Target) -> str:
    """A constraint to the target's torch, or nothing if the wheel does not admit that version.

    A preference is too weak. uv would take the newest torchvision, and with it a newer torch, which
    weighs gigabytes and hides the target's.
    """
    own = target.packages.get("torch")
    ours = [need.specifier for need in read_requirements(wheel) if need.name == "torch"]
    if own and all(versions.contains(own, prereleases=True) for versions in ours):
        return f"torch=={own.public}"
    return ""


def _unknown_builds(target: Target) -> str:
    """uv's settings for the target's packages that the index cannot describe.

    A build such as torch 2.11.0+cpu needs other packages than the index's 2.11.0. Whatever it needs
    is on the target already, as for a package whose version is not given.
    """
    tables = []
    for name, version in target.packages.items():
        if version is None or version.local:
            only = f'version = "{version.public}"\n' if version else ""
            tables.append(f'[[dependency-metadata]]\nname = "{name}"\n{only}')
    return "".join(tables)


def _run(failure: str, *arguments: str | Path) -> None:
    done = subprocess.run([sys.executable, "-m", *arguments], capture_output=True, text=True)
    if done.returncode:
        raise BundleError(f"{failure}:\n{done.stderr.strip()}")
