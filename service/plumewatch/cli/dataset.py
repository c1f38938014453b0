"""`plumewatch dataset`."""

from pathlib import Path
from typing import Annotated

import typer

from plumewatch.cli.common import with_settings
from plumewatch.errors import InputError
from plumewatch.hub.settings import Settings


@with_settings("data_dir", "database_url")
def dataset(
    out: Annotated[Path, typer.Option(help="A new folder for the dataset.", file_okay=False)],
    settings: Settings,
) -> None:
    """Export the alerts that have a verdict as a dataset, to fine-tune on."""
    # The database libraries take a while to load, which `--help` should not pay.
    from plumewatch.offline.dataset import export_judged
    from plumewatch.store.folder import EVIDENCE_FOLDER, own_database
    from plumewatch.store.site import check_site

    folder = settings.data_dir.expanduser().absolute()
    if not (folder / EVIDENCE_FOLDER).is_dir():
        raise InputError(f"{folder} is not a service's data folder")
    url = settings.database_url or own_database(folder)
    check_site(folder, url, None)
    counts = export_judged(url, folder / EVIDENCE_FOLDER, out)
    sources = ", ".join(f"{n} from {verdict} alerts" for verdict, n in sorted(counts.items()))
    print(f"{out / 'data.yaml'}: {counts.total()} pictures ({sources})")
