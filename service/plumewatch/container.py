"""`python -m plumewatch.container ready | secrets FILE...`: what Plumewatch needs in a container.

It imports next to nothing, since the health check runs every few seconds beside the cameras.
"""

import http.client
import os
import secrets
import ssl
import sys
from pathlib import Path

from plumewatch.files import write_atomically


def make_secrets(*names: str) -> None:
    """Fill each file with a random secret, unless it holds one already."""
    for path in map(Path, names):
        if not (path.exists() and path.read_bytes().strip()):
            # Prometheus and Grafana run as other users, and read it as members of our group.
            write_atomically(path, f"{secrets.token_urlsafe(32)}\n".encode(), 0o640)


def forget_service_link() -> None:
    """Drop the `PLUMEWATCH_PORT=tcp://…` that Kubernetes sets for a Service named plumewatch."""
    if os.environ.get("PLUMEWATCH_PORT", "").startswith("tcp://"):
        del os.environ["PLUMEWATCH_PORT"]


def check_ready() -> None:
    """Exit with 1 unless `/readyz` passes."""
    forget_service_link()
    port, timeout_s = int(os.environ.get("PLUMEWATCH_PORT", "8000")), 5
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout_s)
    if os.environ.get("PLUMEWATCH_TLS_CERT"):
        # The certificate is for the service's public name, and no secret is sent.
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        connection = http.client.HTTPSConnection("127.0.0.1", port, timeout=timeout_s, context=tls)
    try:
        connection.request("GET", "/readyz")
        reply = connection.getresponse()
    except (OSError, http.client.HTTPException) as error:
        sys.exit(f"the service does not answer: {error}")
    print(reply.read().decode(errors="replace"))
    sys.exit(reply.status != http.client.OK)


if __name__ == "__main__":
    make_secrets(*sys.argv[2:]) if sys.argv[1] == "secrets" else check_ready()
