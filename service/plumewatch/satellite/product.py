"""What a product's metadata says: its name, time and level, and how to get reflectance."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from xml.etree import ElementTree

from plumewatch.errors import InputError
from plumewatch.satellite.bands import BANDS

QUANTIFICATION = 10_000
# From this processing baseline on, ESA's numbers are 1,000 too high, to leave room below zero.
_FIRST_WITH_OFFSET = 4.0
USUAL_OFFSET = -1000
_NAME = re.compile(
    r"S2[A-D]_MSI(?P<level>L1C|L2A)_(?P<time>\d{8}T\d{6})_N(?P<baseline>\d{4})"
    r"_R\d{3}_T\w{5}_\d{8}T\d{6}"
)


@dataclass(frozen=True)
class Scaling:
    """The way from a file's number to reflectance: times `gain`, plus `bias`."""

    gain: float
    bias: float = 0.0

    @classmethod
    def of_offset(cls, offset: float, quantification: float = QUANTIFICATION) -> "Scaling":
        return cls(1 / quantification, offset / quantification)


@dataclass(frozen=True)
class Product:
    """The facts of a Sentinel-2 product, as far as they are known."""

    id: str | None = None
    sensing_time: datetime | None = None
    level: str | None = None
    """The processing level, `L1C` or `L2A`."""
    baseline: float | None = None
    scalings: Mapping[str, Scaling] = field(default_factory=dict)
    """Each band's scaling, where the metadata states it."""

    @property
    def baseline_offset(self) -> int:
        """The offset that ESA's own files of this baseline have."""
        return USUAL_OFFSET if (self.baseline or 0) >= _FIRST_WITH_OFFSET else 0

    @classmethod
    def named(cls, text: str) -> "Product":
        """A product with the few facts that a name or a path gives."""
        if name := _NAME.search(text):
            time = parse_time(name["time"], "the product's name")
            return cls(name[0], time, name["level"], int(name["baseline"]) / 100)
        file = re.search(r"T\d\d[A-Z]{3}_(\d{8}T\d{6})_B", text)
        return cls(None, parse_time(file[1], "a band's name") if file else None, level_in(text))

    @classmethod
    def described(cls, fields: Mapping[str, str], origin: str) -> "Product":
        """A product from fields with ESA's names, which GDAL also copies into a GeoTIFF's tags."""
        uri = fields.get("PRODUCT_URI") or fields.get("PRODUCT_URI_2A") or ""
        named, time = cls.named(uri), fields.get("PRODUCT_START_TIME")
        baseline = fields.get("PROCESSING_BASELINE")
        return cls(
            uri.removesuffix(".SAFE") or None,
            parse_time(time, origin) if time else named.sensing_time,
            level_in(fields.get("PROCESSING_LEVEL", "")) or named.level,
            parse_number(baseline, origin) if baseline else named.baseline,
        )


def read_metadata(data: bytes, name: str) -> Product:
    """The product that an MTD_MSIL2A.xml or MTD_MSIL1C.xml describes."""
    try:
        elements = list(ElementTree.fromstring(data).iter())
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"{name} is damaged: {error}") from None
    fields = {element.tag: (element.text or "").strip() for element in elements}
    product = Product.described(fields, name)
    tags = ("BOA_QUANTIFICATION_VALUE", "L2A_BOA_QUANTIFICATION_VALUE", "QUANTIFICATION_VALUE")
    stated = next(filter(None, map(fields.get, tags)), None)
    if not stated or (quantification := parse_number(stated, name)) <= 0:
        raise InputError(f"{name} has no quantification value")
    offsets = {
        element.get("band_id"): parse_number(element.text or "", name)
        for element in elements
        if element.tag in ("BOA_ADD_OFFSET", "RADIO_ADD_OFFSET")
    }
    if (offsets or product.baseline_offset) and len(offsets) < len(BANDS):
        raise InputError(f"{name} lacks the bands' offsets, which its baseline has")
    scalings = {
        band: Scaling.of_offset(offsets.get(str(index), 0), quantification)
        for index, band in enumerate(BANDS)
    }
    return replace(product, scalings=scalings)


def level_in(text: str) -> str | None:
    found = re.search(r"(?:(?<![a-z0-9])L|Level-|MSIL?)(1C|2A)", text, re.IGNORECASE)
    return f"L{found[1].upper()}" if found else None


def parse_time(text: str, origin: str) -> datetime:
    try:
        time = datetime.fromisoformat(text)
        return time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        raise InputError(f"{origin}: '{text[:40]}' is not a time") from None


def parse_number(text: str, origin: str) -> float:
    if not re.fullmatch(r"\s*[-+]?\d{1,9}(\.\d*)?\s*", text):
        raise InputError(f"{origin}: '{text[:40]}' is not a number")
    return float(text)
