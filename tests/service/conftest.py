"""The tests of this tier are short, so those in one process share a service.

It remembers wrong tokens and refused passwords. A test that sends a wrong token does so as
`service.stranger()`, and one that counts a camera's logins starts a service of its own.
"""

import pytest

from tests.support.service import Service


@pytest.fixture(scope="session")
def shared_service(tmp_path_factory, media):
    with Service(tmp_path_factory.mktemp("service"), "--media-dir", media) as service:
        yield service


@pytest.fixture
def service(shared_service):
    """The shared service, with no cameras. Nothing in a test may make it log a traceback."""
    logged = len(shared_service.log())
    yield shared_service
    for kind in ("channels", "cameras"):
        for item in shared_service.get(kind, limit=1000)["items"]:
            shared_service.http.delete(f"/api/v1/{kind}/{item['id']}").raise_for_status()
    assert "Traceback" not in shared_service.log()[logged:]
