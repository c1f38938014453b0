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
    address: Address
    transport: Transport = Transport.TCP
    verify_tls: bool = True
    ca_certificate: str | None = field(default=None, repr=False)
    """PEM text to trust in place of the machine's authorities."""

    def tls(self) -> ssl.SSLContext:
        return tls_context(self.ca_certificate, verify=self.verify_tls)
