"""`benchmarks.gpu` as one file that Python can run, for a machine that has no checkout."""

import zipfile
from pathlib import Path

SUPPORT = ("tests/support/network.py", "tests/support/service.py")
"""What it imports from the rest of the checkout."""


def write_gpu_check(checkout: Path, path: Path) -> None:
    sources = [
        *sorted(checkout.glob("benchmarks/gpu/*.py")),
        *(checkout / name for name in SUPPORT),
    ]
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for source in sources:
            archive.write(source, source.relative_to(checkout))
        # Without these, a stray package of the same name among the target's own would come first.
        for package in ("benchmarks", "tests", "tests/support"):
            archive.writestr(f"{package}/__init__.py", "")
        archive.writestr("__main__.py", "from benchmarks.gpu.__main__ import main\n\nmain()\n")
