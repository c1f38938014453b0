import pytest

from plumewatch.store.database import open_database
from plumewatch.store.journal import Journal


@pytest.fixture
def engine(tmp_path):
    engine = open_database(f"sqlite:///{tmp_path}/hub.db")
    yield engine
    engine.dispose()


@pytest.fixture
def journal(engine):
    return Journal(engine)
