"""The `Authorization` header of an RTSP request, written as FFmpeg will write it."""

import base64
import hashlib
import itertools
import secrets
from collections.abc import Callable, Sequence
from urllib.request import parse_http_list

import av

from plumewatch.cameras.address import Address
from plumewatch.cameras.faults import Reason, StreamError, refused_password
from plumewatch.cameras.library import SPEAKS_SHA_DIGEST

Signer = Callable[[str, str], str]
"""A function that gives the header's value for a request's method and URL."""

_HASHES = {"MD5": "md5", "SHA-256": "sha256", "SHA-512-256": "sha512_256"}


def answer_challenge(address: Address, offers: Sequence[str], next_nonce: str = "") -> Signer:
    """The login for a reply's `WWW-Authenticate` headers. A digest is preferred to basic."""
    digests = [_fields(offer[7:]) for offer in offers if offer.lower().startswith("digest ")]
    if not address.username or not offers:
        raise refused_password(address)
    if not digests:
        pair = base64.b64encode(f"{address.username}:{address.password or ''}".encode())
        return lambda *_: f"Basic {pair.decode()}"
    # FFmpeg 8 heeds only the last offer, even if an earlier one is for MD5.
    for offer in digests if SPEAKS_SHA_DIGEST else digests[-1:]:
        if _hash_of(offer) == "md5" or (SPEAKS_SHA_DIGEST and _hash_of(offer)):
            return _digest_signer(address, offer | {"nonce": next_nonce} if next_nonce else offer)
    raise _unsupported(address, digests[-1])


def _fields(text: str) -> dict[str, str]:
    pairs = (field.partition("=") for field in parse_http_list(text))
    return {name.strip().lower(): value.strip().strip('"') for name, _, value in pairs}


def _hash_of(offer: dict[str, str]) -> str | None:
    return _HASHES.get(offer.get("algorithm", "MD5").upper().removesuffix("-SESS"))


def _unsupported(address: Address, offer: dict[str, str]) -> StreamError:
    asked = (
        f"a {offer['algorithm'].upper()} digest, which needs PyAV 19, not {av.__version__}"
        if _hash_of(offer)
        else "a digest of an unknown kind"
    )
    return StreamError(Reason.UNSUPPORTED_LOGIN, f"{address.host} asks for {asked}")


def _digest_signer(address: Address, offer: dict[str, str]) -> Signer:
    """A signer for a digest challenge, as in RFC 7616."""
    username, realm, nonce = address.username or "", offer.get("realm", ""), offer.get("nonce", "")
    counted = "auth" in offer.get("qop", "").replace(",", " ").split()
    counts, own_nonce = itertools.count(1), secrets.token_hex(8)

    def digest(*parts: str) -> str:
        return hashlib.new(_hash_of(offer) or "", ":".join(parts).encode()).hexdigest()

    secret = digest(username, realm, address.password or "")
    if offer.get("algorithm", "").upper().endswith("-SESS"):
        secret = digest(secret, nonce, own_nonce)

    def sign(method: str, url: str) -> str:
        count = f"{next(counts):08x}"
        quality = (count, own_nonce, "auth") if counted else ()
        fields = {"username": username, "realm": realm, "nonce": nonce, "uri": url}
        fields["response"] = digest(secret, nonce, *quality, digest(method, url))
        fields |= {name: offer[name] for name in ("algorithm", "opaque") if name in offer}
        fields |= {"qop": "auth", "cnonce": own_nonce} if counted else {}
        listed = ", ".join(f'{name}="{value}"' for name, value in fields.items())
        return f"Digest {listed}" + f", nc={count}" * counted

    return sign
