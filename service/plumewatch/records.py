"""What all the records that clients send and see have in common."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, StringConstraints

from plumewatch.net import check_certificate

ONE_LINE = r"^[^\x00-\x1f\x7f-\x9f]*$"
"""The pattern of text with no control characters."""
Name = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=100, pattern=ONE_LINE),
]
Url = Annotated[str, StringConstraints(max_length=1000)]
Certificate = Annotated[str, StringConstraints(min_length=1), AfterValidator(check_certificate)]


class Record(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        from_attributes=True,
        use_attribute_docstrings=True,
        hide_input_in_errors=True,
    )


def check_bbox(bbox: tuple[float, float, float, float]) -> tuple[float, float, float, float]:
    """Return a valid (west, south, east, north). West lies east of east across the antimeridian."""
    west, south, east, north = bbox
    if not (-90 <= south < north <= 90 and abs(west) <= 180 and abs(east) <= 180 and west != east):
        raise ValueError("it must be west, south, east and north, in degrees")
    if 0 < west - east < 180:
        raise ValueError("west comes before east")
    return bbox
