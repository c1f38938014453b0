"""Recipes: the shipped ones lie beside this file, and a user's own is given by its path."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from plumewatch.errors import InputError, describe_invalid
from plumewatch_models.recipes.schema import Recipe
from plumewatch_models.yamlfile import find_file, read_mapping, shipped_files

_FOLDER = Path(__file__).parent


def shipped_recipes() -> dict[str, Path]:
    """The shipped recipes' files, by name."""
    return shipped_files(_FOLDER)


def load_recipe(name_or_path: str, overrides: Sequence[str] = ()) -> Recipe:
    """A recipe, with overrides such as `schedule.epochs=3` applied in order."""
    fields = _read(find_file(name_or_path, _FOLDER, "recipe"))
    for override in overrides:
        _merge(fields, _parse(override))
    try:
        return Recipe.model_validate(fields)
    except ValidationError as error:
        raise InputError(f"recipe {name_or_path}: {describe_invalid(error.errors())}") from None


def _read(path: Path) -> dict[str, Any]:
    """The file's fields, on top of those of the shipped recipe that its `base` names."""
    own, shipped = read_mapping(path), shipped_recipes()
    if "base" not in own:
        return own
    if (base := str(own.pop("base"))) not in shipped:
        raise InputError(f"{path}: base must be one of {', '.join(shipped)}")
    fields = _read(shipped[base])
    _merge(fields, own)
    return fields


def _parse(override: str) -> dict[str, Any]:
    try:
        key, text = override.split("=", 1)
        value = yaml.safe_load(text)
    except (ValueError, yaml.YAMLError):
        raise InputError(f"--set {override}: write it like schedule.epochs=3") from None
    *sections, name = key.strip().split(".")
    change = {name: value}
    for section in reversed(sections):
        change = {section: change}
    return change


def _merge(fields: dict[str, Any], changes: dict[str, Any]) -> None:
    for name, change in changes.items():
        old = fields.get(name)
        if not (isinstance(old, dict) and isinstance(change, dict)):
            fields[name] = change
        elif name in ("backbone", "head") and _names_another_part(change, old):
            # What was said of the old part means nothing to the new one.
            fields[name] = change
        else:
            _merge(old, change)


def _names_another_part(change: dict[str, Any], old: dict[str, Any]) -> bool:
    old = {"kind": "timm", "name": None} | old
    return any(change.get(key, old[key]) != old[key] for key in ("kind", "name"))
