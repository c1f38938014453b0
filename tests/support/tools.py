"""Programs from conda-forge, in `.tools`.

`python -m tests.support.tools` fetches what the tests run, and with `python 3.14` that Python.
"""

import asyncio
import sys
from pathlib import Path

import rattler

_PREFIX = Path(__file__).parents[2] / ".tools"
_PACKAGES = {"mediamtx": "mediamtx 1.17.*", "docker-compose": "docker-compose >=2.30"}


def fetch(program: str) -> Path:
    return _fetch(program, [*_PACKAGES.values()], _PREFIX)


def fetch_python(version: str) -> Path:
    """The usual build, since few libraries have wheels for the free-threaded one."""
    return _fetch("python", [f"python {version}.*", "python-gil"], _PREFIX / f"python-{version}")


def _fetch(program: str, wanted: list[str], prefix: Path) -> Path:
    async def install() -> None:
        system = rattler.VirtualPackage.detect()
        packages = await rattler.solve(["conda-forge"], wanted, virtual_packages=system)
        await rattler.install(packages, prefix, show_progress=False)

    path = prefix / "bin" / program
    if not path.exists():
        asyncio.run(install())
    return path


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["python", version]:
            fetch_python(version)
        case _:
            for name in _PACKAGES:
                fetch(name)
