import shutil
from contextlib import closing

import pytest

from plumewatch.clock import Clock
from tests.unit.delivery.site import Site


@pytest.fixture(scope="session")
def empty_site(tmp_path_factory):
    """A folder with a migrated database, which is quicker to copy than to make."""
    folder = tmp_path_factory.mktemp("empty_site")
    Site(folder).close()
    return folder


@pytest.fixture
def site(empty_site, tmp_path):
    with closing(Site(shutil.copytree(empty_site, tmp_path / "site"))) as site:
        yield site


@pytest.fixture
def live_site(empty_site, tmp_path):
    """A site with threads and the real clock, for the promised deadlines."""
    with closing(Site(shutil.copytree(empty_site, tmp_path / "site"), Clock())) as site:
        site.channels.start()
        yield site
