"""Deriving the body of a PATCH and the reply to a GET from one declaration of the fields."""

import operator
from enum import Enum, auto
from functools import reduce
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel, Field, create_model

from plumewatch.records import Record

_URL_AS_SHOWN = "Without its password. Only an admin gets its path and query, which may be a key."


class Trait(Enum):
    """What a field is, beyond its type. It is given in the field's `Annotated`."""

    RESTARTS = auto()
    """Changing it starts the camera's stream anew."""
    SECRET = auto()
    """It is stored encrypted. Replies have only `has_NAME`, and the audit no value."""
    SECRET_URL = auto()
    """It is a stream's URL, stored encrypted and shown without its password."""
    LONG = auto()
    """The audit says only that it was set, changed or removed."""


def fields_with(model: type[BaseModel], *traits: Trait) -> list[str]:
    """The names of the model's fields that have any of these traits."""
    fields = model.model_fields.items()
    return [name for name, field in fields if any(trait in field.metadata for trait in traits)]


def change_model(model: type[BaseModel]) -> type[Record]:
    """A model with the same fields and limits, any of which may be left out or be null."""
    fields: dict[str, Any] = {}
    for name, field in model.model_fields.items():
        limited: Any = field.rebuild_annotation()
        fields[name] = limited | None, Field(None, description=field.description, repr=field.repr)
    return create_model("Change", __base__=Record, **fields)


def shown_model(model: type[BaseModel], base: type[BaseModel]) -> type[BaseModel]:
    """A model that adds to `base` the other fields of `model`, as a reply has them.

    It checks no limits, since an earlier release may have stored what is now refused.
    """
    fields: dict[str, Any] = {}
    for name, field in model.model_fields.items():
        if Trait.SECRET in field.metadata:
            fields[f"has_{name}"] = bool
        elif name not in base.model_fields:
            description = _URL_AS_SHOWN if Trait.SECRET_URL in field.metadata else field.description
            fields[name] = _without_limits(field.annotation), Field(description=description)
    return create_model("Shown", __base__=(base, Record), **fields)


def _without_limits(annotation: Any) -> Any:
    if get_origin(annotation) in (Union, UnionType):
        return reduce(operator.or_, map(_without_limits, get_args(annotation)))
    return get_args(annotation)[0] if get_origin(annotation) is Annotated else annotation
