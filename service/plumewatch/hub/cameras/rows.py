"""A camera's settings as a client gives them, as they are stored, and as they are shown.

All of it follows from the declaration of the fields in `CameraSettings`.
"""

import json
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import urlsplit

from pydantic import SecretStr, ValidationError
from pydantic_core import to_jsonable_python

from plumewatch.cameras.address import Address
from plumewatch.cameras.source import Source, Transport
from plumewatch.errors import InputError, describe_invalid
from plumewatch.hub.schemas.cameras import (
    Camera,
    CameraChange,
    CameraSettings,
    Connection,
    NewCamera,
)
from plumewatch.hub.schemas.derived import Trait, fields_with
from plumewatch.judgement.policy import Policy
from plumewatch.store.tables import CameraRow

SECRETS = fields_with(CameraSettings, Trait.SECRET)
SECRET_URLS = fields_with(CameraSettings, Trait.SECRET_URL)
_FIELDS = CameraSettings.model_fields
_DEFAULTS = {
    name: None if field.is_required() else to_jsonable_python(field.default)
    for name, field in _FIELDS.items()
}
_COLUMNS = _FIELDS.keys() & CameraRow.__table__.columns.keys()
_OPTIONS = _FIELDS.keys() - _COLUMNS - Policy.model_fields.keys()
_SECRET_OPTIONS = _OPTIONS & {*SECRETS, *SECRET_URLS}


def stored_settings(row: CameraRow) -> dict[str, Any]:
    """Each of a camera's settings as a JSON value, secrets too. One never set has its default."""
    stored = row.policy | (row.options or {}) | json.loads(row.secret_options or "{}")
    stored |= {name: getattr(row, name) for name in _COLUMNS}
    return {name: stored.get(name, default) for name, default in _DEFAULTS.items()}


def shown_settings(row: CameraRow) -> dict[str, Any]:
    """A camera's settings as an admin is shown them."""
    values = stored_settings(row)
    values |= {f"has_{name}": values.pop(name) is not None for name in SECRETS}
    return values | {name: values[name] and _public_url(values[name]) for name in SECRET_URLS}


def set_settings(
    row: CameraRow, given: NewCamera | CameraChange, address: Address, now: datetime
) -> None:
    """Put what a client gave into a row. `address` stands for its URL, username and password."""
    values = stored_settings(row)
    for name in _FIELDS if isinstance(given, NewCamera) else given.model_fields_set - {"snooze_s"}:
        value = getattr(given, name)
        if value and name in SECRET_URLS and name != "url":
            value = _changed_url(values[name], value)
        if value is not None or _FIELDS[name].default is None:
            values[name] = to_jsonable_python(_reveal(value))
    values |= {"url": address.url, "username": address.username, "password": address.password}
    try:
        policy = Policy.model_validate({name: values[name] for name in Policy.model_fields})
    except ValidationError as error:
        raise InputError(describe_invalid(error.errors())) from None
    row.policy = policy.model_dump(mode="json")
    for name in _COLUMNS:
        setattr(row, name, values[name])
    row.options = {name: values[name] for name in _OPTIONS - _SECRET_OPTIONS}
    secrets = {name: values[name] for name in _SECRET_OPTIONS if values[name] is not None}
    row.secret_options = json.dumps(secrets) if secrets else None
    if given.snooze_s is not None:
        row.snoozed_until = now + timedelta(seconds=given.snooze_s) if given.snooze_s else None


def needs_restart(old: CameraRow, new: CameraRow) -> bool:
    """Whether the rows differ in a setting that is declared to restart the stream."""
    before, after = stored_settings(old), stored_settings(new)
    return any(before[name] != after[name] for name in fields_with(CameraSettings, Trait.RESTARTS))


def stored_policy(row: CameraRow) -> Policy:
    return Policy.model_validate(row.policy)


def stored_source(row: CameraRow) -> Source:
    address = Address(row.url, row.username, row.password)
    return Source(address, Transport(row.transport), row.verify_tls, row.ca_certificate)


def source_of(given: Connection) -> Source:
    address = Address.parse(given.url, given.username, _reveal(given.password))
    return Source(address, given.transport, given.verify_tls, given.ca_certificate)


def changed_address(old: Address, change: CameraChange) -> Address:
    """The address after a change. A login that it leaves out is kept, but for the same host."""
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


def without_path(url: str) -> str:
    """A URL's scheme, host and port. For some makes, the path is all that it takes to watch."""
    if Address(url).is_file:
        return url
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"


def without_paths(camera: Camera) -> Camera:
    """The camera as anybody but an admin is shown it."""
    urls = {name: without_path(url) for name in SECRET_URLS if (url := getattr(camera, name))}
    shown: Camera = camera.model_copy(update=urls)
    return shown


def _public_url(url: str) -> str:
    return (Address.parse(url) if "@" in urlsplit(url).netloc else Address(url)).public_url


def _changed_url(old: str | None, given: str) -> str:
    """A further stream's URL to store, with its login. One sent back as shown stays as it is."""
    return old if old and given == _public_url(old) else Address.parse(given).secret_url


def _reveal(value: Any) -> Any:
    return value.get_secret_value() if isinstance(value, SecretStr) else value
