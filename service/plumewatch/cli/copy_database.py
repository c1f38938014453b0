"""`plumewatch copy-database`."""

from contextlib import closing
from typing import Annotated

import typer

from plumewatch.cli.common import DataDir, KeyFile, variable_of
from plumewatch.errors import InputError
from plumewatch.hub.settings import DEFAULTS


def copy_database(
    database_url: Annotated[
        str,
        typer.Option(envvar=variable_of("database_url"), help="A new, empty PostgreSQL database."),
    ],
    data_dir: DataDir = DEFAULTS.data_dir,
    key_file: KeyFile = None,
) -> None:
    """Copy a stopped site's SQLite database into PostgreSQL. The data folder stays in use."""
    from plumewatch.store import copying
    from plumewatch.store.database import make_engine, open_database
    from plumewatch.store.folder import DATABASE_FILE, DataFolder, key_path
    from plumewatch.store.site import check_site

    if not database_url.startswith("postgres"):
        raise InputError("--database-url must look like postgresql://user:password@host/database")
    if not (file := data_dir.expanduser() / DATABASE_FILE).is_file():
        raise InputError(f"there is no database {file}")
    with closing(DataFolder(data_dir)) as folder:
        key_file = key_path(folder.path, key_file)
        check_site(folder.path, folder.database_url, key_file)
        counts = copying.copy_database(
            open_database(folder.database_url, key_file), make_engine(database_url, key_file)
        )
        folder.note_postgresql()
    copied = ", ".join(f"{name} {counts[name]:,}" for name in ("cameras", "alerts", "events"))
    print(f"Copied ({copied}). From now on, serve with this --database-url and the same --data-dir")
