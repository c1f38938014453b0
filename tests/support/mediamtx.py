"""A real RTSP server."""

import base64
import hashlib
import json
import subprocess
from pathlib import Path
from typing import Self

import trustme

from tests.support.network import eventually, free_port, is_listening
from tests.support.tools import fetch

PASSWORDS = {"guard": "p@ss#w0rd&+", "odd": "100% /?é=\\\"'"}
"""These users can read the paths that start with `locked`; anyone can read `open` ones."""


class MediaMtx:
    """Serves RTSP over TCP and UDP, and over TLS with a certificate from its own `authority`."""

    def __init__(self, folder: Path, *, digest: bool = False, host: str = "127.0.0.1") -> None:
        """With `digest` it asks for that, and every password is `plain`."""
        self.port, self.tls_port, rtp_port = free_port(), free_port(), free_port(in_a_row=4)
        self._folder, self._host = folder, host
        authority = trustme.CA()
        self.authority = authority.cert_pem.bytes().decode()
        certificate = authority.issue_cert("127.0.0.1")
        certificate.private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
        anyone = [{"action": "publish"}, {"action": "read", "path": "~^open"}]
        locked = [{"action": "read", "path": "~^locked"}]
        settings = {
            "rtspAddress": f"{host}:{self.port}",
            "rtspsAddress": f"127.0.0.1:{self.tls_port}",
            "rtpAddress": f"127.0.0.1:{rtp_port}",
            "rtcpAddress": f"127.0.0.1:{rtp_port + 1}",
            "srtpAddress": f"127.0.0.1:{rtp_port + 2}",
            "srtcpAddress": f"127.0.0.1:{rtp_port + 3}",
            "rtspTransports": ["tcp", "udp"],
            "rtspAuthMethods": ["digest" if digest else "basic"],
            "rtspEncryption": "optional",
            "rtspServerKey": "server.pem",
            "rtspServerCert": "server.pem",
            # A publisher that a test holds still must not be dropped.
            "readTimeout": "120s",
            **dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False),
            "authInternalUsers": [
                {"user": "any", "permissions": anyone},
                *(
                    {"user": u, "pass": "plain" if digest else _hash(p), "permissions": locked}
                    for u, p in PASSWORDS.items()
                ),
            ],
            "paths": {"all_others": {}},
        }
        (folder / "mediamtx.yml").write_text(json.dumps(settings))

    def url(self, path: str) -> str:
        return f"rtsp://{self._host}:{self.port}/{path}"

    def log(self) -> str:
        return (self._folder / "log").read_text()

    def __enter__(self) -> Self:
        with (self._folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                [fetch("mediamtx")], cwd=self._folder, stdout=log, stderr=log
            )
        eventually(lambda: is_listening(self.tls_port) or self.process.poll() is not None)
        assert self.process.poll() is None, self.log()
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()


def _hash(password: str) -> str:
    """MediaMTX allows few symbols in a password that is written out."""
    return "sha256:" + base64.b64encode(hashlib.sha256(password.encode()).digest()).decode()
