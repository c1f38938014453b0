"""A container's health check: `python -m plumewatch.ready` fails unless `/readyz` passes.

It imports next to nothing, since it runs every few seconds beside the cameras.
"""

import http.client
import os
import ssl
import sys


def main() -> None:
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
    main()
