"""The one exception tree. Each message names its cause and is fit to show to a user."""

from collections.abc import Iterable, Mapping
from typing import Any


class PlumewatchError(Exception):
    """A failure that the user can act on; commands print it without a traceback."""


class InputError(PlumewatchError):
    """A URL, picture, video, dataset or option that cannot be used."""


class ModelError(PlumewatchError):
    """A model file or checkpoint that cannot be loaded or exported."""


class DeviceError(PlumewatchError):
    """A device that was asked for and does not work."""


class NotFoundError(PlumewatchError):
    """An id that names nothing."""


class ConflictError(PlumewatchError):
    """A request that the present state rules out."""


class UnavailableError(PlumewatchError):
    """A request that cannot be served now, and may succeed later."""


def describe_invalid(problems: Iterable[Mapping[str, Any]]) -> str:
    """Pydantic's findings as one line. The values are left out, since any may be a password."""
    return "; ".join(
        ": ".join(filter(None, [".".join(map(str, problem["loc"])), problem["msg"]]))
        for problem in problems
    )


def missing_extra(feature: str, extra: str) -> str:
    """The message for a feature whose optional libraries are not installed."""
    cure = f"run pip install '.[{extra}]' in the Plumewatch checkout"
    return f"{feature} needs the '{extra}' extra: {cure}"
