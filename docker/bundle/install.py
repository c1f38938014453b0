"""Install Plumewatch from this bundle into a folder, with no network.

Run it with the Python that the bundle was made for. It changes nothing outside that folder.
"""

# It is copied into each bundle. So it uses the standard library alone, and even an old Python gets
# as far as being told that it is the wrong one.
from __future__ import annotations

import argparse
import hashlib
import json
import os
import platform
import shlex
import shutil
import site
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import venv
import zipfile
from importlib.metadata import distributions
from pathlib import Path
from typing import NamedTuple

MANIFEST, WHEELS, GPU_CHECK, DATASET = "bundle.json", "wheels", "gpu-check.pyz", "dataset.zip"
_ENVIRONMENT_FOLDERS = ("bin", "include", "lib", "share")
_NAMES_SHOWN = 8
_CHUNK_BYTES = 1 << 20


class InstallError(Exception):
    """A cause for which the bundle cannot be installed, fit to show."""


class Manifest(NamedTuple):
    python: str
    machine: str
    glibc: str
    extras: list[str]
    left_out: list[str]
    """The packages that the installing Python must have."""
    needs: list[str]
    """What the wheels require of those."""
    files: dict[str, str]
    """The SHA-256 of each, by its path."""
    parts: dict[str, str]
    """The same for the pieces of a tar file that holds those files, if the bundle is split."""

    @classmethod
    def read(cls, bundle: Path) -> Manifest:
        try:
            return cls(**json.loads((bundle / MANIFEST).read_text()))
        except (ValueError, TypeError):
            raise InstallError(f"{bundle / MANIFEST} is damaged") from None


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def check_machine(manifest: Manifest) -> None:
    kind = "free-threaded CPython" if sysconfig.get_config_var("Py_GIL_DISABLED") else None
    python = "{} {}.{}".format(kind or platform.python_implementation(), *sys.version_info)
    here = f"{python} on {platform.system()} {platform.machine()}"
    wanted = f"CPython {manifest.python} on Linux {manifest.machine}"
    if here != wanted:
        raise InstallError(f"this bundle is for {wanted}, and this is {here}")
    library, version = platform.libc_ver()
    if library != "glibc" or _numbers(version) < _numbers(manifest.glibc):
        raise InstallError(f"this bundle needs glibc {manifest.glibc} or later")
    if lacking := [name for name in manifest.left_out if not any(distributions(name=name))]:
        raise InstallError(
            f"this bundle leaves out packages that {sys.executable} lacks: {_some(lacking)}. "
            "Use the Python whose list was given to --have, or make a bundle from this one's"
        )


def check_destination(folder: Path, bundle: Path) -> None:
    if bundle.is_relative_to(folder):
        raise InstallError("install into a folder that does not hold the bundle")
    if Path(sys.prefix).resolve() == folder:
        raise InstallError(f"run this with the machine's own Python, not the one in {folder}")
    if folder.exists() and not _is_an_install(folder) and any(folder.iterdir()):
        raise InstallError(f"{folder} holds something that no bundle installed: give a new folder")


def _is_an_install(folder: Path) -> bool:
    """By what its manifest says, since other programs have files of that name too."""
    try:
        files = Manifest.read(folder).files
    except (InstallError, OSError):
        return False
    ours = isinstance(files, dict) and any(n.startswith(f"{WHEELS}/plumewatch-") for n in files)
    # A bundle has the same manifest.
    return ours and not (folder / "install.py").exists()


def check_hashes(folder: Path, hashes: dict[str, str]) -> None:
    """Name every file that must be copied again."""
    missing = [name for name in hashes if not (folder / name).is_file()]
    damaged = [n for n in hashes if n not in missing and sha256(folder / n) != hashes[n]]
    faults = (("missing", missing), ("damaged", damaged))
    if told := "; ".join(f"{fault}: {_some(names)}" for fault, names in faults if names):
        raise InstallError(f"some files of the bundle must be copied again ({told})")


def join_parts(bundle: Path, manifest: Manifest, contents: Path) -> None:
    with tempfile.TemporaryFile(dir=contents) as whole:
        for name in manifest.parts:
            with (bundle / name).open("rb") as part:
                shutil.copyfileobj(part, whole, _CHUNK_BYTES)
        whole.seek(0)
        (contents / WHEELS).mkdir()
        with tarfile.open(fileobj=whole) as archive:
            for name in manifest.files:
                source = archive.extractfile(f"./{name}")
                assert source is not None
                with (contents / name).open("wb") as file:
                    shutil.copyfileobj(source, file, _CHUNK_BYTES)


def check_versions(wheels: list[Path], needs: list[str]) -> None:
    failure = "this Python's packages do not fit: make a bundle from their list, with --have"
    # A dry run changes nothing, but a system's Python refuses even that without the last option.
    options = ("--no-deps", "--dry-run", "--break-system-packages")
    _pip(sys.executable, wheels, failure, *options, *needs, python_path=_python_path())


def install(contents: Path, manifest: Manifest, wheels: list[Path], folder: Path) -> None:
    """Make a new environment. Of an earlier install, it keeps only what the user has added."""
    for name in _ENVIRONMENT_FOLDERS + ("dataset",) * (DATASET in manifest.files):
        # Of a link, only the link goes: what it leads to lies outside the install.
        if (folder / name).is_symlink() or (folder / name).is_file():
            (folder / name).unlink()
        elif (folder / name).exists():
            shutil.rmtree(folder / name)
    (folder / MANIFEST).write_text(json.dumps(manifest._asdict(), indent=1) + "\n")
    venv.create(folder, symlinks=True)
    python = folder / "bin/python"
    # Through PYTHONPATH, pip would take a package of the machine's for one that it has installed.
    _pip(str(python), wheels, "pip failed", "--no-deps", *map(str, wheels), python_path=[])
    if manifest.left_out:
        # They come after the bundle's own, so the GPU wheel of ONNX Runtime hides a CPU wheel.
        # A venv's own option for this would miss them if this Python is itself in a venv.
        folders = [*[site.getusersitepackages()] * bool(site.ENABLE_USER_SITE)]
        folders = [name for name in folders + site.getsitepackages() if os.path.isdir(name)]
        lines = "".join(f"import sys; sys.path.append({name!a})\n" for name in _python_path())
        lines += "".join(f"import site; site.addsitedir({name!a})\n" for name in folders)
        (folder / f"lib/python{manifest.python}/site-packages/machine.pth").write_text(lines)
    shutil.copyfile(contents / GPU_CHECK, folder / "lib" / GPU_CHECK)
    command = shlex.join([str(python), str(folder / "lib" / GPU_CHECK)])
    (folder / "bin/gpu-check").write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    (folder / "bin/gpu-check").chmod(0o755)
    if DATASET in manifest.files:
        with zipfile.ZipFile(contents / DATASET) as archive:
            archive.extractall(folder / "dataset")


def _python_path() -> list[str]:
    """The folders of PYTHONPATH, in a form that holds in any working directory."""
    names = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    return [os.path.abspath(name) for name in names if os.path.exists(name)]


def _pip(
    python: str, wheels: list[Path], failure: str, *arguments: str, python_path: list[str]
) -> None:
    """Run the bundle's own pip, which takes no setting of this machine's."""
    pip = next(path for path in wheels if path.name.startswith("pip-"))
    variables = {"PYTHONPATH": os.pathsep.join(python_path), "PIP_CONFIG_FILE": os.devnull}
    options = ("--isolated", "--quiet", "--no-index", "--no-cache-dir", "--root-user-action=ignore")
    done = subprocess.run(
        [python, pip / "pip", "install", *options, "--disable-pip-version-check", *arguments],
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise InstallError(f"{failure}\n{done.stderr.strip()}")


def _numbers(version: str) -> list[int]:
    return [int(number) for number in version.split(".")[:2]]


def _some(names: list[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + f" and {more} more" * (more > 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="new, empty, or installed from a bundle before")
    folder, bundle = parser.parse_args().folder.resolve(), Path(__file__).resolve().parent
    # The service may run as another user.
    os.umask(0o022)
    try:
        manifest = Manifest.read(bundle)
        check_machine(manifest)
        check_destination(folder, bundle)
        check_hashes(bundle, manifest.parts or manifest.files)
        folder.mkdir(parents=True, exist_ok=True)
        # Not in /tmp, which may be memory. All checks come before an earlier install is touched.
        with tempfile.TemporaryDirectory(dir=folder) as work:
            contents = Path(work) if manifest.parts else bundle
            if manifest.parts:
                join_parts(bundle, manifest, contents)
            wheels = [contents / name for name in manifest.files if name.endswith(".whl")]
            if manifest.needs:
                check_versions(wheels, manifest.needs)
            install(contents, manifest, wheels, folder)
    except (InstallError, OSError) as error:
        sys.exit(f"error: {error}")
    print(f"Installed. Check it with: {shlex.quote(str(folder / 'bin/plumewatch'))} doctor")


if __name__ == "__main__":
    main()
