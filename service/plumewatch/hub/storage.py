"""A hub's data folder and database, held for as long as it runs."""

import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

from sqlalchemy.exc import DBAPIError

from plumewatch.fleet.backend import LeaderTerm
from plumewatch.hub.settings import Settings
from plumewatch.store.database import close_sqlite, erase_plain_copies, make_engine, open_database
from plumewatch.store.folder import DataFolder, key_path, own_database
from plumewatch.store.journal import Journal
from plumewatch.store.leader_lock import LeaderLock
from plumewatch.store.site import check_database, check_site


@dataclass(frozen=True)
class Storage:
    folder: DataFolder
    journal: Journal
    term: LeaderTerm


@contextmanager
def open_storage(
    settings: Settings,
    interrupted: threading.Event,
    on_standby: Callable[[], object],
    on_leadership_lost: Callable[[], object],
) -> Iterator[Storage]:
    """With PostgreSQL, hubs share the folder, and this waits while another holds the database."""
    url = settings.database_url
    is_shared = bool(url and url.startswith("postgres"))
    with ExitStack() as stack:
        folder = DataFolder(settings.data_dir, shared=is_shared)
        stack.callback(folder.close)
        key_file = key_path(folder.path, settings.key_file)
        if not is_shared:
            own = url or own_database(folder.path)
            check_site(folder.path, own, key_file)
            engine = open_database(own, key_file)
            stack.callback(close_sqlite, engine)
            yield Storage(folder, Journal(engine), LeaderTerm(secrets.randbits(62), 1))
            return
        engine = make_engine(url or "", key_file)
        stack.callback(engine.dispose)

        def check() -> None:
            # The hold waits for a database that does not answer, or reports it.
            with suppress(DBAPIError):
                check_database(folder.path, engine)

        def stand_by() -> None:
            on_standby()
            # A standby with the wrong key must fail now, and not once it is needed.
            check()

        check()
        hold = LeaderLock(engine)
        hold.on_leadership_lost = on_leadership_lost
        stack.callback(hold.release)
        hold.take(interrupted.is_set, stand_by, settings.lost_leadership)
        check()
        erase_plain_copies(engine)
        folder.note_postgresql()
        yield Storage(folder, Journal(engine, hold), LeaderTerm(hold.site, hold.term))
