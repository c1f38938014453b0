"""What a bundle's wheels require of the packages that it leaves out."""

import zipfile
from collections.abc import Iterable
from email import message_from_bytes
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename

from bundle.target import Target


def needs_from_target(wheels: Iterable[Path], extras: list[str], target: Target) -> list[str]:
    """Requirements such as `numpy>=2`, for the install to check.

    What the target's packages require of each other is left out. Few machines meet all of that, and
    a bundle could not mend it.
    """
    bundled: dict[str, Path] = {parse_wheel_filename(path.name)[0]: path for path in wheels}
    waiting, seen, needs = {("plumewatch", extra) for extra in ("", *extras)}, set(), set()
    while waiting:
        seen.add(item := waiting.pop())
        for requirement in read_requirements(bundled[item[0]]):
            marker, name = requirement.marker, canonicalize_name(requirement.name)
            if marker and not marker.evaluate(target.markers | {"extra": item[1]}):
                continue
            if name in bundled:
                waiting |= {(name, extra) for extra in ("", *requirement.extras)} - seen
            else:
                needs.add(f"{name}{requirement.specifier}")
    return sorted(needs)


def read_requirements(wheel: Path) -> list[Requirement]:
    with zipfile.ZipFile(wheel) as archive:
        (info,) = (p for p in zipfile.Path(archive).iterdir() if p.name.endswith(".dist-info"))
        metadata = message_from_bytes((info / "METADATA").read_bytes())
    return [Requirement(line) for line in metadata.get_all("Requires-Dist", [])]
