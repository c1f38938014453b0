"""Programs from conda-forge, in `.tools`. `python -m tests.support.tools` fetches them."""

import asyncio
from pathlib import Path

import rattler

_PREFIX = Path(__file__).parents[2] / ".tools"
_PACKAGES = {"mediamtx": "mediamtx 1.17.*", "docker-compose": "docker-compose >=2.30"}


def fetch(program: str) -> Path:
    async def install() -> None:
        packages = await rattler.solve(
            ["conda-forge"], [*_PACKAGES.values()], virtual_packages=rattler.VirtualPackage.detect()
        )
        await rattler.install(packages, _PREFIX, show_progress=False)

    path = _PREFIX / "bin" / program
    if not path.exists():
        asyncio.run(install())
    return path


if __name__ == "__main__":
    for name in _PACKAGES:
        fetch(name)
