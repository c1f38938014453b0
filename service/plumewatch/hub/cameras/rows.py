"""Between a camera as a client gives it, as it is stored, and as a worker takes it."""

from dataclasses import replace
from datetime import datetime, timedelta
from urllib.parse import urlsplit

from pydantic import SecretStr, ValidationError

from plumewatch.cameras.address import Address
from plumewatch.cameras.source import Source, Transport
from plumewatch.errors import InputError, describe_invalid
from plumewatch.hub.schemas.records import CameraChange, Connection, NewCamera
from plumewatch.judgement.policy import Policy
from plumewatch.store.tables import CameraRow


def stored_source(row: CameraRow) -> Source:
    address = Address(row.url, row.username, row.password)
    return Source(address, Transport(row.transport), row.verify_tls, row.ca_certificate)


def source_of(given: Connection) -> Source:
    address = Address.parse(given.url, given.username, _reveal(given.password))
    return Source(address, given.transport, given.verify_tls, given.ca_certificate)


def without_path(url: str) -> str:
    """A camera's scheme, host and port. Some makes' path is all that it takes to watch them."""
    if Address(url).is_file:
        return url
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc}"


def stored_policy(row: CameraRow) -> Policy:
    return Policy.model_validate(row.policy)


def set_judgement(row: CameraRow, given: NewCamera | CameraChange, now: datetime) -> None:
    """The policy, schedule and snooze, as far as they are given."""
    changes = given.model_dump(include=set(Policy.model_fields), exclude_none=True)
    try:
        row.policy = Policy.model_validate(row.policy | changes).model_dump(mode="json")
    except ValidationError as error:
        raise InputError(describe_invalid(error.errors())) from None
    if "schedule" in given.model_fields_set:
        row.schedule = given.schedule.model_dump(mode="json") if given.schedule else None
    if given.snooze_s is not None:
        row.snoozed_until = now + timedelta(seconds=given.snooze_s) if given.snooze_s else None


def _reveal(password: SecretStr | None) -> str | None:
    return None if password is None else password.get_secret_value()


def changed_address(old: Address, change: CameraChange) -> Address:
    """Credentials that a change leaves out are kept, but never sent to another host."""
    given = change.model_fields_set
    # A client may send back the URL as it was shown, with its secret masked.
    url = old.url if change.url in (None, old.public_url) else change.url or ""
    kept_username = None if "username" in given else old.username
    new = Address.parse(url, change.username, _reveal(change.password), kept_username)
    if new.username and old.password and not new.password and "password" not in given:
        if new.host != old.host or old.is_secure > new.is_secure:
            raise InputError("a stored password is not sent to a new host: give 'password' again")
        new = replace(new, password=old.password)
    return new
