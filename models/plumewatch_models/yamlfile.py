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
