"""Where a camera's video comes from."""

import ssl
from dataclasses import dataclass, field
from enum import StrEnum

from plumewatch.cameras.address import Address
from plumewatch.net import tls_context


class Transport(StrEnum):
    TCP = "tcp"
    UDP = "udp"


@dataclass(frozen=True)
class Source:
    """A camera's address, and how to connect to it."""

    address: Address
    transport: Transport = Transport.TCP
    verify_tls: bool = True
    ca_certificate: str | None = field(default=None, repr=False)
    """PEM text to trust in place of the machine's authorities."""

    def tls(self) -> ssl.SSLContext:
        """A TLS context that also suits older cameras, which Python's own ciphers shut out."""
        context = tls_context(self.ca_certificate, verify=self.verify_tls)
        # OpenSSL's list has the RSA key exchange, after the better ones. Where no certificate is
        # checked, a short key or an old TLS version loses nothing more.
        context.set_ciphers(f"DEFAULT:@SECLEVEL={2 if self.verify_tls else 0}")
        if not self.verify_tls:
            context.minimum_version = ssl.TLSVersion.MINIMUM_SUPPORTED
        return context
