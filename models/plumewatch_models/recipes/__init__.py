"""Recipes: the shipped ones lie beside this file, and a user's own is given by its path."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from plumewatch.errors import InputError, describe_invalid
from plumewatch_models.recipes.schema import Recipe
from plumewatch_models.yamlfile import read_mapping


def shipped_recipes() -> dict[str, Path]:
    """The shipped recipes' files, by name."""
    return {path.stem: path for path in sorted(Path(__file__).parent.glob("*.yaml"))}


def load_recipe(name_or_path: str, overrides: Sequence[str] = ()) -> Recipe:
    """A recipe, with overrides such as `schedule.epochs=3` applied."""
    shipped = shipped_recipes()
    path = shipped.get(name_or_path, Path(name_or_path))
    if not path.is_file():
        raise InputError(f"{name_or_path} is neither a file nor a recipe ({', '.join(shipped)})")
    fields = read_mapping(path)
    for override in overrides:
        _apply(fields, override)
    try:
        return Recipe.model_validate(fields)
    except ValidationError as error:
        raise InputError(f"recipe {name_or_path}: {describe_invalid(error.errors())}") from None


def _apply(fields: dict[str, Any], override: str) -> None:
    try:
        key, value = override.split("=", 1)
        *sections, name = key.strip().split(".")
        for section in sections:
            fields = fields.setdefault(section, {})
        fields[name] = yaml.safe_load(value)
    except (ValueError, TypeError, AttributeError, yaml.YAMLError):
        raise InputError(f"--set {override}: write it like schedule.epochs=3") from None
