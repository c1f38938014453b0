"""Digest logins at an RTSP camera."""

import av
import pytest

from plumewatch.cameras.faults import FIXES
from tests.support.digest import PASSWORD, USERNAME, behind_digest

ON_PYAV_18 = av.__version__.startswith("18.")


def probe(service, url, password):
    camera = {"url": url, "username": USERNAME, "password": password}
    return service.http.post("/api/v1/cameras/probe", json=camera).raise_for_status().json()


@pytest.mark.parametrize("offers", ["MD5", "SHA-256 MD5", "SHA-256", "MD5 SHA-256"])
def test_a_right_password_is_never_called_wrong(service, publish, media, offers):
    with behind_digest(publish(media / "calm.mp4").url, *offers.split()) as url:
        found = probe(service, url, PASSWORD)
        if ON_PYAV_18 and offers.endswith("SHA-256"):
            assert found["fault"]["reason"] == "unsupported_login"
            assert "SHA-256 digest, which needs PyAV 19" in found["fault"]["message"]
            assert "MD5" in FIXES["unsupported_login"]
        else:
            assert (found["fault"], found["width"]) == (None, 640)
            assert probe(service, url, "mistyped")["fault"]["reason"] == "wrong_password"
