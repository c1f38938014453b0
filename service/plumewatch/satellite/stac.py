"""A STAC item: its facts, and where its bands lie."""

import logging
import os
import posixpath
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Annotated, Literal
from urllib.parse import unquote, urlsplit

import httpx
from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError

from plumewatch import net
from plumewatch.errors import InputError, describe_invalid
from plumewatch.satellite.bands import band_in
from plumewatch.satellite.product import Product, Scaling, level_in, parse_number, parse_time
from plumewatch.satellite.scene_files import SceneFiles
from plumewatch.satellite.sources import DRIVERS, BandSource

log = logging.getLogger(__name__)

MAX_FETCHED_BYTES = 1_000_000_000
_TIMEOUT_S = 30.0


# A field has two names where STAC 1.1 renamed one of 1.0's extensions.
class _BandFacts(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    name: str = ""
    common_name: str = Field("", validation_alias=AliasChoices("common_name", "eo:common_name"))
    scale: float | None = Field(None, gt=0, validation_alias=AliasChoices("scale", "raster:scale"))
    offset: float = Field(0.0, validation_alias=AliasChoices("offset", "raster:offset"))


class _Asset(_BandFacts):
    href: Annotated[str, Field(pattern=r"^[^\x00]*$")]
    roles: list[str] = []
    gsd: float | None = None
    spectra: list[_BandFacts] = Field([], validation_alias=AliasChoices("eo:bands", "bands"))
    rasters: list[_BandFacts] = Field([], validation_alias=AliasChoices("raster:bands", "bands"))


class _Properties(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    datetime: str | None = None
    start_datetime: str | None = None
    uri: str = Field("", alias="s2:product_uri")
    kind: str = Field("", validation_alias=AliasChoices("s2:product_type", "product:type"))
    baseline: str = Field("", validation_alias="s2:processing_baseline")
    offset_applied: bool = Field(False, alias="earthsearch:boa_offset_applied")


class _Item(BaseModel):
    type: Literal["Feature"]
    id: str
    properties: _Properties
    assets: dict[str, _Asset]


def is_item(data: bytes) -> bool:
    return b'"stac_version"' in data and b'"assets"' in data and b'"Feature"' in data


def read_item(
    files: SceneFiles, name: PurePosixPath, downloads: Path | None
) -> tuple[Product, list[BandSource]]:
    """An item's product and bands. Remote assets are fetched into `downloads`, if it is given."""
    try:
        item = _Item.model_validate_json(files.text(name).decode("utf-8-sig", "replace"))
    except ValidationError as error:
        cause = describe_invalid(error.errors()[:3])
        raise InputError(f"{name.name} is not one STAC item ({cause})") from None
    facts, named = item.properties, Product.named(f"{item.properties.uri} {item.id}")
    time = facts.datetime or facts.start_datetime
    product = Product(
        facts.uri.removesuffix(".SAFE") or item.id,
        parse_time(time, name.name) if time else named.sensing_time,
        level_in(facts.kind) or named.level,
        parse_number(facts.baseline, name.name) if facts.baseline else named.baseline,
    )
    ranked: dict[tuple[str, float | None], tuple[int, BandSource]] = {}
    for key, asset in item.assets.items():
        for band, index in _bands_of(key, asset):
            rank, file, locate = _find(asset.href, files, name.parent, downloads)
            scaling = _scaling(asset, index, file, facts, product)
            # A product from before the offset never had one to take out.
            is_removed = facts.offset_applied and bool(product.baseline_offset)
            source = BandSource(
                band, file, locate, index, scaling, asset.gsd, rank == 0, is_removed
            )
            is_readable = file.lower().endswith(tuple(DRIVERS))
            if is_readable and rank < ranked.get((band, asset.gsd), (9,))[0]:
                ranked[band, asset.gsd] = rank, source
    # A band that is at hand goes before one of a better resolution that is not.
    best = {band: min(r for r, s in ranked.values() if s.band == band) for band, _ in ranked}
    return product, [source for rank, source in ranked.values() if rank == best[source.band]]


def _bands_of(key: str, asset: _Asset) -> Iterator[tuple[str, int | None]]:
    """The bands that an asset holds. The true-colour picture lists some, but has no reflectance."""
    if {"visual", "overview", "thumbnail"} & set(asset.roles) or re.match("visual|TCI", key):
        return
    names = [band_in(band.name) or band_in(band.common_name) for band in asset.spectra]
    if len(names) > 1:
        yield from ((band, index) for index, band in enumerate(names, 1) if band)
    elif band := next(filter(None, names), None) or band_in(key.removesuffix("-jp2")):
        yield band, None


def _scaling(
    asset: _Asset, index: int | None, file: str, facts: _Properties, product: Product
) -> Scaling | None:
    stated = next((f for f in (*asset.rasters[(index or 1) - 1 :][:1], asset) if f.scale), None)
    # Earth Search takes the offset out of some of its GeoTIFFs, and may still list it for them.
    applied = facts.offset_applied and not file.lower().endswith(".jp2")
    if stated and stated.scale:
        return Scaling(stated.scale, 0.0 if applied else stated.offset)
    if applied or product.baseline:
        return Scaling.of_offset(0 if applied else product.baseline_offset)
    return None


def _find(
    href: str, files: SceneFiles, folder: PurePosixPath, downloads: Path | None
) -> tuple[int, str, partial[Path]]:
    """How hard the asset is to get, from 0, its file's name, and the way to get it."""
    try:
        url = urlsplit(href)
    except ValueError:
        raise InputError("the item has an href that is no URL") from None
    path = unquote(url.path).replace("\\", "/").replace("\0", "")
    file = posixpath.basename(path)
    if url.scheme in ("", "file") and not url.netloc:
        if posixpath.isabs(path):
            path = os.path.relpath(path, (files.path / folder).absolute())
        if (inside := PurePosixPath(posixpath.normpath(path))).parts[:1] == ("..",):
            raise InputError(f"the item points outside its folder, at {href[:200]}")
        return 0 if files.has(folder / inside) else 2, file, partial(files.file, folder / inside)
    if files.has(folder / file):
        return 0, file, partial(files.file, folder / file)
    return 1 if url.scheme in ("http", "https") else 2, file, partial(_fetch, href, file, downloads)


def _fetch(href: str, file: str, downloads: Path | None) -> Path:
    """Download an asset. No message quotes the URL, whose query may be a signature."""
    if not href.lower().startswith(("http://", "https://")):
        raise InputError(f"{file} is remote, and not on HTTP: put it beside the item")
    if downloads is None:
        raise InputError(f"{file} is remote: put it beside the item, or give scan --fetch")
    log.info("Fetching %s", file)
    path = downloads / f"fetched-{len(os.listdir(downloads))}"
    try:
        with (
            net.http_client(_TIMEOUT_S) as client,
            client.stream("GET", href, follow_redirects=True) as reply,
            path.open("wb") as output,
        ):
            if reply.status_code != httpx.codes.OK:
                raise InputError(f"{file} cannot be fetched: HTTP {reply.status_code}")
            for chunk in reply.iter_raw():
                output.write(chunk)
                size = max(output.tell(), int(reply.headers.get("content-length", 0)))
                if size > MAX_FETCHED_BYTES:
                    raise InputError(f"{file} is over {MAX_FETCHED_BYTES / 1e9:g} GB")
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise InputError(f"{file} cannot be fetched: {net.explain(error)}") from None
    return path
