import pytest

from plumewatch.store.database import open_database
from plumewatch.store.journal import Journal
from plumewatch.store.leader_lock import LeaderLock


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
