import shutil

import pytest

from plumewatch.store.database import open_database
from plumewatch.store.folder import DataFolder
from plumewatch.store.journal import Journal
from plumewatch.store.leader_lock import LeaderLock


@pytest.fixture(scope="session")
def migrated(tmp_path_factory):
    """A data folder with empty tables. Copying it is far quicker than migrating."""
    folder = DataFolder(tmp_path_factory.mktemp("migrated"))
    open_database(folder.database_url).dispose()
    folder.close()
    return folder.path


@pytest.fixture
def data_dir(migrated, tmp_path):
    return shutil.copytree(migrated, tmp_path / "data")


@pytest.fixture
def engine(database_url):
    engine = open_database(database_url)
    yield engine
    engine.dispose()


@pytest.fixture
def journal(engine):
    if engine.dialect.name == "sqlite":
        yield Journal(engine)
        return
    hold = LeaderLock(engine)
    hold.take(lambda: False, lambda: None)
    yield Journal(engine, hold)
    hold.release()
