"""`plumewatch backup`."""

from pathlib import Path
from typing import Annotated

import typer

from plumewatch.cli.common import DatabaseUrl, DataDir, KeyFile
from plumewatch.errors import InputError
from plumewatch.hub.settings import DEFAULTS


def backup(
    out: Annotated[Path, typer.Option(help="A new folder for the copy.", file_okay=False)],
    data_dir: DataDir = DEFAULTS.data_dir,
    database_url: DatabaseUrl = None,
    key_file: KeyFile = None,
) -> None:
    """Copy the data folder, safely even while it is in use. `serve --data-dir` runs on the copy."""
    from plumewatch.store.backup import back_up
    from plumewatch.store.folder import own_database

    folder = data_dir.expanduser().absolute()
    if database_url and not database_url.startswith("sqlite:///"):
        raise InputError(
            "only SQLite is backed up; use the database's own tools, and copy the folder"
        )
    database = (
        database_url.removeprefix("sqlite:///") if database_url else own_database(folder).database
    )
    print(f"{out}: {back_up(folder, Path(database or ''), out.absolute(), key_file)} files")
