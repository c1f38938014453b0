"""Where a camera may redirect to, and what is sent there."""

from urllib.parse import urljoin, urlsplit

from plumewatch.cameras.address import Address
from plumewatch.cameras.faults import StreamError, unreachable
from plumewatch.errors import InputError

MAX_REDIRECTS = 5


def redirected(address: Address, location: str) -> Address:
    """A redirect's target, checked as a typed address is.

    The login goes along only within one host, and never from an encrypted link to a plain one.
    """
    try:
        parts = urlsplit(urljoin(address.url, location))
        # A typed URL may not hold these, since they could be part of a password.
        path, query = (part.replace("@", "%40") for part in (parts.path, parts.query))
        target = Address.parse(parts._replace(path=path, query=query, fragment="").geturl())
    except InputError as error:
        raise unreachable(address, f"redirects: {error}") from None
    except ValueError:
        raise unreachable(address, "redirects to no valid URL") from None
    if target.is_file or target.is_rtsp != address.is_rtsp:
        raise unreachable(address, "redirects to another scheme")
    trusted = target.endpoint[0] == address.endpoint[0] and target.is_secure >= address.is_secure
    if trusted and address.username:
        return Address(target.url, address.username, address.password)
    return target


def too_many_redirects(address: Address) -> StreamError:
    return unreachable(address, "redirects too often")
