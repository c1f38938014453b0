"""The ways in which a scene lies on a disk: each comes to a product and its bands' sources."""

import os
import re
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath

import rasterio
from rasterio.enums import ColorInterp

from plumewatch.errors import InputError
from plumewatch.satellite import stac
from plumewatch.satellite.bands import band_in
from plumewatch.satellite.product import Product, read_metadata
from plumewatch.satellite.scene import SatelliteScene
from plumewatch.satellite.scene_files import SceneFiles, ZipFiles
from plumewatch.satellite.sources import DRIVERS, BandSource, open_raster
from plumewatch.vision.devices import usable_cores

_METADATA = re.compile(r".*MTD_MSIL(1C|2A)\.xml|product_metadata\.xml", re.IGNORECASE)
# GDAL's default is a twentieth of the machine's memory.
_CACHE_BYTES = 256_000_000

Found = tuple[Product, list[BandSource]]


@contextmanager
def open_scene(
    path: Path,
    *,
    offset: int | None = None,
    fetch: bool = False,
    within: Path | None = None,
    cores: int | None = None,
) -> Iterator[SatelliteScene]:
    """Open a scene in any layout. Errors inside the block name it.

    No link may lead out of the folder `within`.
    """
    # GDAL's own threads pass a damaged JP2 tile off as black, so OpenJPEG's do the work.
    os.environ["OPJ_NUM_THREADS"] = str(cores or usable_cores())
    gdal = rasterio.Env(
        GDAL_CACHEMAX=_CACHE_BYTES,
        GDAL_NUM_THREADS="1",
        # A mask or an overview beside a band may name a URL.
        CPL_VSIL_CURL_ALLOWED_FILENAME="none",
    )
    with gdal, ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="plumewatch-")))
        name = path.absolute().name if path.name != ".." else path.resolve().name
        try:
            product, sources = _find(path, within, scratch, fetch, stack)
            yield SatelliteScene(name, product, sources, offset, stack)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None


def _find(path: Path, within: Path | None, scratch: Path, fetch: bool, stack: ExitStack) -> Found:
    suffix, name = path.suffix.lower(), PurePosixPath(path.name)
    downloads = scratch if fetch else None
    if path.is_dir():
        return _in_folder(SceneFiles(path, within), downloads)
    if not path.is_file():
        raise InputError("there is no such file or folder")
    if suffix == ".zip":
        try:
            archive = stack.enter_context(zipfile.ZipFile(path))
        except zipfile.BadZipFile:
            raise InputError("it is cut short, or not a zip: download it again") from None
        return _in_folder(ZipFiles(archive, scratch), downloads)
    if suffix in (".json", ".geojson"):
        return stac.read_item(SceneFiles(path.parent, path.parent), name, downloads)
    if _METADATA.fullmatch(path.name) or path.name == "manifest.safe":
        return _in_folder(SceneFiles(path.parent, within), downloads)
    if suffix in DRIVERS:
        return _in_one_file(SceneFiles(path.parent, within), name)
    raise InputError("give a .SAFE folder or its zip, a folder of bands, a STAC item or a GeoTIFF")


def _in_folder(files: SceneFiles, downloads: Path | None) -> Found:
    names = files.names()
    described = [name for name in names if _METADATA.fullmatch(name.name)]
    items = [n for n in names if n.suffix.lower() == ".json" and stac.is_item(files.text(n))]
    if len(several := described if len(described) > 1 else items) > 1:
        raise InputError(
            f"it holds several scenes, such as {several[0]} and {several[1]}: give one"
        )
    if items and not described:
        bounded = files if isinstance(files, ZipFiles) else SceneFiles(files.path, files.path)
        return stac.read_item(bounded, items[0], downloads)
    sources = [
        BandSource(band, name.name, partial(files.file, name), nominal_m=_nominal_m(name))
        for name in names
        # A product's masks are named after their bands too.
        if name.suffix.lower() in DRIVERS and not name.name.startswith("MSK_")
        if (band := band_in(name.stem))
    ]
    if not sources:
        raise InputError(
            "it holds no JP2, GeoTIFF or PNG file with a band's name, such as B04; "
            "for a GeoTIFF of several bands, give the file"
        )
    if described:
        product = read_metadata(files.text(described[0]), described[0].name)
    else:
        product = _undescribed_product(files, names, sources[0].name)
    return product, [replace(s, scaling=product.scalings.get(s.band)) for s in sources]


def _undescribed_product(files: SceneFiles, names: list[PurePosixPath], band_file: str) -> Product:
    # The folder may be one of a product's own, such as R20m.
    for safe in (p for p in files.path.resolve().parents if p.suffix == ".SAFE"):
        for file in safe.glob("MTD_MSIL*.xml"):
            metadata = SceneFiles(safe, files.boundary).text(PurePosixPath(file.name))
            return read_metadata(metadata, file.name)
    notes = [files.text(n) for n in names if n.name in ("tileInfo.json", "productInfo.json")]
    texts = [note.decode(errors="replace") for note in notes]
    return Product.named(" ".join([*texts, str(names[0]), files.path.resolve().name, band_file]))


def _in_one_file(files: SceneFiles, name: PurePosixPath) -> Found:
    with open_raster(files.file(name), name.name) as dataset:
        product = Product.described({"PRODUCT_URI": ""} | dataset.tags(), name.name)
        titles = [
            text or dataset.tags(index).get("BANDNAME", "")
            for index, text in enumerate(dataset.descriptions, 1)
        ]
        listed = [word for word in re.split(r"[_ -]", name.stem) if band_in(word)]
        count = dataset.count - (dataset.colorinterp[-1] is ColorInterp.alpha)
        if not any(map(band_in, titles)) and len(listed) == count > 1:
            titles = listed
    sources = [
        BandSource(band, name.name, partial(files.file, name), index)
        for index, title in enumerate(titles, 1)
        if (band := band_in(title))
    ]
    if not sources:
        rename = "end the file's name with them, as in x_B04_B03_B02_B06.tif"
        advice = "give its folder" if len(titles) == 1 else rename
        raise InputError(f"its bands have no names: {advice}")
    return product if product.id else Product.named(name.name), sources


def _nominal_m(name: PurePosixPath) -> float | None:
    found = re.search(r"(?:_|(?:^|/)R)([126]0)m(?![a-z0-9])", str(name))
    return float(found[1]) if found else None
