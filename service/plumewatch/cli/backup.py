"""`plumewatch backup`."""

from pathlib import Path
from typing import Annotated

import typer

from plumewatch.cli.common import with_settings
from plumewatch.errors import InputError
from plumewatch.hub.settings import Settings


@with_settings("data_dir", "database_url", "key_file")
def backup(
    out: Annotated[Path, typer.Option(help="A new folder for the copy.", file_okay=False)],
    settings: Settings,
) -> None:
    """Copy the data folder, safely even while it is in use. `serve --data-dir` runs on the copy."""
    from plumewatch.store.backup import back_up
    from plumewatch.store.folder import own_database

    folder, url = settings.data_dir.expanduser().absolute(), settings.database_url
    if url and not url.startswith("sqlite:///"):
        raise InputError(
            "only SQLite is backed up; use the database's own tools, and copy the folder"
        )
    database = url.removeprefix("sqlite:///") if url else own_database(folder).database
    count = back_up(folder, Path(database or ""), out.absolute(), settings.key_file)
    print(f"{out}: {count} files")
