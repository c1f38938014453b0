import pytest

from tests.unit.api.client import Api
from tests.unit.hub.played import Site


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path / "data") as site:
        yield site


@pytest.fixture
def api(site):
    return Api(site.hub)


@pytest.fixture(scope="module")
def shared_api(tmp_path_factory):
    """One for all the tests of a module that change nothing."""
    with Site(tmp_path_factory.mktemp("data")) as site:
        yield Api(site.hub)
