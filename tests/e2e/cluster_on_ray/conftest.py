import secrets
from contextlib import ExitStack

import pytest
import trustme

from tests.e2e.cluster_on_ray.site import HEAD, Site, check_sealed


@pytest.fixture
def tls(tmp_path, monkeypatch):
    """Ask for it before `site`."""
    authority = trustme.CA()
    addresses = [HEAD, "10.77.0.2", "10.77.0.3", "127.0.0.1", "localhost"]
    issued = authority.issue_cert(*addresses)
    files = {
        "CA_CERT": authority.cert_pem,
        "SERVER_CERT": issued.cert_chain_pems[0],
        "SERVER_KEY": issued.private_key_pem,
    }
    for name, pem in files.items():
        pem.write_to_path(tmp_path / name)
        monkeypatch.setenv(f"RAY_TLS_{name}", str(tmp_path / name))
    monkeypatch.setenv("RAY_USE_TLS", "1")


@pytest.fixture
def site(tmp_path, media, postgres, monkeypatch):
    check_sealed()
    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(32))
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    with ExitStack() as stack:
        yield Site(tmp_path, media, postgres, stack)
