"""The machine that a bundle is for."""

import re
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import InvalidName, canonicalize_name
from packaging.version import InvalidVersion, Version

from bundle import BundleError

GLIBC_MINOR = 28
"""PyAV and ONNX Runtime have no wheels for an older C library than 2.28."""


@dataclass(frozen=True)
class Target:
    python: str
    """Such as 3.12."""
    machine: str
    """As `uname -m` prints it."""
    packages: dict[str, Version | None]
    """Those that it has already, with their versions where those are known."""

    @property
    def platform_tags(self) -> list[str]:
        """Each one that it can run, since pip does not count down from the newest."""
        kinds = [*(f"manylinux_2_{minor}" for minor in range(GLIBC_MINOR, 4, -1)), "manylinux2014"]
        return [f"{kind}_{self.machine}" for kind in kinds]

    @property
    def markers(self) -> dict[str, str]:
        """The values by which a requirement says where it applies."""
        return {
            "implementation_name": "cpython",
            "os_name": "posix",
            "platform_machine": self.machine,
            "platform_python_implementation": "CPython",
            "platform_system": "Linux",
            "python_full_version": f"{self.python}.0",
            "python_version": self.python,
            "sys_platform": "linux",
        }

    def has(self, name: str, version: str) -> bool:
        """Whether its own copy will do. A build such as 2.11.0+cu130 counts as 2.11.0."""
        if name not in self.packages:
            return False
        own = self.packages[name]
        return own is None or Version(own.public) == Version(Version(version).public)


def read_packages(path: Path) -> dict[str, Version | None]:
    """A list from `pip list --format=freeze`. A line may also be a name alone."""
    packages: dict[str, Version | None] = {}
    for number, line in enumerate(path.read_text("utf-8-sig", "replace").splitlines(), 1):
        if not (text := re.sub(r"#.*", "", line).strip()):
            continue
        name, _, version = (part.strip() for part in text.partition("=="))
        try:
            packages[canonicalize_name(name, validate=True)] = Version(version) if version else None
        except InvalidVersion:
            # Systems have a few such packages. None of them can meet a requirement.
            continue
        except InvalidName:
            raise BundleError(
                f"line {number} of {path} is neither NAME==VERSION nor NAME: "
                "make the list with `python3 -m pip list --format=freeze`"
            ) from None
    # The bundle always brings its own.
    packages.pop("plumewatch", None)
    return packages
