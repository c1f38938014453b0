"""Reading the YAML files that users write."""

from pathlib import Path
from typing import Any

import yaml

from plumewatch.errors import InputError


def read_mapping(path: Path) -> dict[str, Any]:
    """The file's top-level keys and values."""
    try:
        with path.open("rb") as file:
            content = yaml.safe_load(file)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold lines of the form 'key: value'")
    return content


def shipped_files(folder: Path) -> dict[str, Path]:
    """The YAML files of one of this package's folders, by name."""
    return {path.stem: path for path in sorted(folder.glob("*.yaml"), key=lambda p: p.stem)}


def find_file(name_or_path: str, folder: Path, kind: str) -> Path:
    """The shipped file of that name, or else the user's own at that path."""
    shipped = shipped_files(folder)
    path = shipped.get(name_or_path, Path(name_or_path))
    if not path.is_file():
        raise InputError(f"{name_or_path} is neither a file nor a {kind} ({', '.join(shipped)})")
    return path
