"""Grids of recipes to compare: the papers' lie beside this file."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, ValidationError

from plumewatch.errors import InputError, describe_invalid
from plumewatch_models.recipes.schema import Section, Share
from plumewatch_models.yamlfile import find_file, read_mapping, shipped_files

_FOLDER = Path(__file__).parent


class Row(Section):
    recipe: str
    """A shipped recipe's name, or a path from the working directory."""
    set: tuple[str, ...] = ()
    narrow: tuple[str, ...] = ()
    """More overrides for this row, with `--narrow`."""
    data: str | None = None
    """Its own dataset, as a folder inside the first `--data`."""
    paper_map50: Share | None = None
    """What the paper reports, on its own data."""


class Grid(Section):
    description: str = ""
    rows: Annotated[dict[str, Row], Field(min_length=1)]
    narrow: tuple[str, ...] = ()
    """Overrides for every row, with `--narrow`."""

    def with_narrow_rows(self) -> Self:
        """A copy whose rows have their own narrowing. The grid's is part of their shared budget."""
        rows = {
            name: row.model_copy(update={"set": row.set + row.narrow})
            for name, row in self.rows.items()
        }
        return self.model_copy(update={"rows": rows})


def shipped_grids() -> dict[str, Path]:
    """The shipped grids' files, by name."""
    return shipped_files(_FOLDER)


def load_grid(name_or_path: str) -> Grid:
    """A shipped grid, or a user's own."""
    try:
        return Grid.model_validate(read_mapping(find_file(name_or_path, _FOLDER, "grid")))
    except ValidationError as error:
        raise InputError(f"grid {name_or_path}: {describe_invalid(error.errors())}") from None
