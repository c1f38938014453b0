"""`plumewatch forget-secrets`."""

from contextlib import closing

import typer

from plumewatch.cli.common import with_settings
from plumewatch.errors import InputError
from plumewatch.hub.settings import Settings


@with_settings("data_dir", "database_url", "key_file")
def forget_secrets(settings: Settings) -> None:
    """After a stopped site's key is lost, give up what it encrypted and keep all else."""
    from sqlalchemy.exc import DBAPIError

    from plumewatch.store.database import make_engine, unopenable
    from plumewatch.store.folder import EVIDENCE_FOLDER, DataFolder, key_path, own_database
    from plumewatch.store.forgetting import find_unreadable, forget
    from plumewatch.store.site import check_site

    if not (settings.data_dir.expanduser() / EVIDENCE_FOLDER).is_dir():
        raise InputError(f"{settings.data_dir} is not a service's data folder")
    with closing(DataFolder(settings.data_dir)) as folder:
        url = settings.database_url or own_database(folder.path)
        key_file = key_path(folder.path, settings.key_file)
        check_site(folder.path, url, None)
        engine = make_engine(url, key_file)
        try:
            with engine.connect() as connection:
                lost = find_unreadable(connection)
            if not (lost.cameras or lost.channels):
                print("No stored password is out of reach, so nothing was changed")
                return
            cameras, channels = ", ".join(lost.cameras.values()), ", ".join(lost.channels.values())
            print(f"These cameras lose their URLs and logins: {cameras or 'none'}")
            print(f"These channels are deleted: {channels or 'none'}")
            typer.confirm("Even the old key will not bring them back. Go on?", abort=True, err=True)
            with engine.begin() as connection:
                forget(connection, lost)
        except DBAPIError as error:
            raise unopenable(engine, error) from None
        finally:
            engine.dispose()
    print(f"The key is now {key_file}. Start the service, and enter them again")
