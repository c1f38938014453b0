"""`plumewatch copy-database`."""

from contextlib import closing
from typing import Annotated

import typer

from plumewatch.cli.common import variable_of, with_settings
from plumewatch.errors import InputError
from plumewatch.hub.settings import Settings


@with_settings("data_dir", "key_file")
def copy_database(
    database_url: Annotated[
        str,
        typer.Option(envvar=variable_of("database_url"), help="A new, empty PostgreSQL database."),
    ],
    settings: Settings,
) -> None:
    """Copy a stopped site's SQLite database into PostgreSQL. The data folder stays in use."""
    from plumewatch.store import copying
    from plumewatch.store.database import make_engine, open_database
    from plumewatch.store.folder import DATABASE_FILE, DataFolder, key_path
    from plumewatch.store.site import check_site

    if not database_url.startswith("postgres"):
        raise InputError("--database-url must look like postgresql://user:password@host/database")
    if not (file := settings.data_dir.expanduser() / DATABASE_FILE).is_file():
        raise InputError(f"there is no database {file}")
    with closing(DataFolder(settings.data_dir)) as folder:
        key_file = key_path(folder.path, settings.key_file)
        check_site(folder.path, folder.database_url, key_file)
        counts = copying.copy_database(
            open_database(folder.database_url, key_file), make_engine(database_url, key_file)
        )
        folder.note_postgresql()
    copied = ", ".join(f"{name} {counts[name]:,}" for name in ("cameras", "alerts", "events"))
    print(f"Copied ({copied}). From now on, serve with this --database-url and the same --data-dir")
