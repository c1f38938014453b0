import json
import shutil
import zipfile
from functools import partial

import numpy as np
import pytest
import rasterio

from plumewatch.errors import InputError
from plumewatch.satellite import scene_files
from plumewatch.satellite.bands import band_in
from plumewatch.satellite.layouts import open_scene
from tests.support import scenes
from tests.support.scenes import FOUR, GROUND, ground, raised, write_raster
from tests.support.web import Web, begin


def read(path, resolution_m=60, bands=FOUR, **options):
    with open_scene(path, **options) as scene:
        raster = scene.raster(bands, resolution_m)
        return raster.read(0, raster.shape[0], 0, raster.shape[1]), " ".join(raster.notes)


def noisy(side=200):
    return scenes.split(np.random.default_rng(0).integers(1, 9000, (side, side, 4), np.uint16))


@pytest.mark.parametrize(
    ("name", "band"),
    [
        ("B6", "B06"),
        ("T29UNU_20221005T115411_B8A_20m", "B8A"),
        ("2020-09-01-00_00_Sentinel-2_L2A_B12_(Raw)", "B12"),
        ("rededge2", "B06"),
        ("band 4", "B04"),
        ("S2B_20230821_TCI", None),
        ("B04_B03_B02", None),
        ("B13", None),
    ],
)
def test_band_names(name, band):
    assert band_in(name) == band


def test_baselines_with_and_without_the_offset_give_the_same_reflectance(tmp_path, shared_data):
    bands, results = noisy(), []
    bands["B03"][5, 7] = 0
    for baseline, store in (("02.12", lambda pixels: pixels), ("05.09", raised)):
        for band, pixels in bands.items():
            write_raster(tmp_path / baseline / f"{band}.jp2", store(pixels))
        real = shared_data / f"satellite/metadata/baseline-{baseline}_MTD_MSIL2A.xml"
        shutil.copy(real, tmp_path / baseline / "MTD_MSIL2A.xml")
        results.append(read(tmp_path / baseline))
    wanted = np.dstack(list(bands.values()))
    wanted[5, 7] = 0
    for pixels, notes in results:
        np.testing.assert_array_equal(pixels, wanted)
        assert notes == ""


def test_the_real_products_offset_is_taken_off(shared_data):
    (safe,) = (shared_data / "satellite").glob("*.SAFE")
    (file,) = safe.rglob("*_B06_60m.jp2")
    with rasterio.open(file) as dataset:
        stored = dataset.read(1).astype(int)
    for path in (safe, file.parent):
        pixels, notes = read(path, bands=["B06"])
        wanted = np.where(stored, (stored - 1000).clip(1, 20_000), 0)
        np.testing.assert_array_equal(pixels[..., 0], wanted)
        assert notes == ""


def test_a_real_items_remote_assets_are_read_beside_it_with_their_own_georeferencing(shared_data):
    folder = shared_data / "satellite/earth-search-cogs"
    with open_scene(folder / "S2A_29RKH_20200219_0_L2A.json") as scene:
        raster = scene.raster(FOUR, 60)
        assert (raster.place.pixel_m, raster.shape) == ((100, 100), (1830, 1830))
        assert (scene.product.level, scene.product.sensing_time.minute) == ("L2A", 34)
        with rasterio.open(folder / "B04.tif") as red:
            assert raster.read(0, 1, 0, 1)[0, 0, 0] == red.read(1)[0, 0]


def test_resampling_takes_the_nearest_pixel_of_the_nearest_resolution(tmp_path):
    fine = np.random.default_rng(0).integers(1, 9000, (1200, 1200), np.uint16)
    path = write_raster(tmp_path / "B04_10m.tif", fine, 10)
    with rasterio.open(path, "r+") as dataset:
        dataset.build_overviews([2, 4], rasterio.enums.Resampling.average)
    write_raster(tmp_path / "B06_20m.tif", fine[:600, :600], 20)
    write_raster(tmp_path / "B06_60m.tif", fine[:200, :200], 60)
    for resolution_m, red, edge in (
        (60, fine[3::6, 3::6], fine[:200, :200]),
        (20, fine[1::2, 1::2], fine[:600, :600]),
        (10, fine, fine[:600, :600].repeat(2, 0).repeat(2, 1)),
    ):
        pixels, _ = read(tmp_path, resolution_m, ["B04", "B06"])
        np.testing.assert_array_equal(pixels, np.dstack([red, edge]))


@pytest.mark.parametrize(
    ("store", "options", "said"),
    [
        (lambda pixels: pixels, {}, "taken as value / 10000"),
        (raised, {"offset": -1000}, ""),
        (lambda pixels: (pixels / 10_000).astype(np.float32), {}, "fractions"),
        (lambda pixels: pixels.astype(np.float32), {}, "taken as value / 10000"),
    ],
)
def test_what_is_assumed_without_metadata_is_said(tmp_path, store, options, said):
    path = scenes.write_stack(tmp_path, {b: store(p) for b, p in ground(8, 8).items()})
    pixels, notes = read(path, **options)
    assert tuple(pixels[0, 0]) == GROUND
    assert said in notes and bool(said) == bool(notes)


@pytest.mark.parametrize(
    ("store", "scale", "options"),
    [
        (raised, 1, {}),
        (raised, 0.0001, {}),
        (lambda pixels: (pixels / 10_000).astype(np.float32), 1, {}),
        (lambda pixels: pixels, 1, {"offset": 0}),
    ],
)
def test_a_stack_that_gdal_has_rescaled_with_its_tags(tmp_path, store, scale, options):
    pixels = np.array([store(band) for band in ground(8, 8).values()])
    with rasterio.open(write_raster(tmp_path / "x_B4_B3_B2_B6.tif", pixels), "r+") as file:
        file.scales = [scale] * 4
        for index in file.indexes:
            file.update_tags(index, BOA_ADD_OFFSET="-1000")
    assert tuple(read(tmp_path / "x_B4_B3_B2_B6.tif", **options)[0][0, 0]) == GROUND


def test_a_products_name_gives_its_offset(tmp_path):
    for band, pixels in ground(8, 8).items():
        write_raster(tmp_path / scenes.PRODUCT / f"{band}.tif", raised(pixels))
    pixels, notes = read(tmp_path / scenes.PRODUCT)
    assert tuple(pixels[0, 0]) == GROUND
    assert "baseline 05.09" in notes


def test_eight_bits_are_not_resampled_and_only_black_or_clear_is_no_data(tmp_path):
    alpha = np.array([[255, 255, 255, 0]], np.uint8)
    for band, value in zip(FOUR, (51, 0, 255, 102), strict=True):
        grey = np.array([[value, 0, 51, 51]], np.uint8)
        write_raster(tmp_path / f"{band}.png", np.array([grey, alpha]), 10)
    pixels, notes = read(tmp_path)
    assert pixels.tolist() == [[[2000, 1, 10_000, 4000], [0] * 4, [2000] * 4, [0] * 4]]
    assert "value / 255" in notes


def test_an_offset_that_earth_search_has_applied_is_not_applied_twice(tmp_path):
    item = scenes.write_item(tmp_path, ground(8, 8), **{"earthsearch:boa_offset_applied": True})
    assert tuple(read(item)[0][0, 0] - 1000) == GROUND


@pytest.mark.parametrize("is_removed", [False, True])
@pytest.mark.parametrize("claim", [False, True])
def test_the_darkest_pixels_tell_whether_the_offset_is_in(tmp_path, claim, is_removed):
    bands = ground(40, 40)
    for pixels in bands.values():
        pixels[20:23], pixels[30:] = 60, 0  # A lake, and the edge of the swath.
    item = scenes.write_item(tmp_path, bands, **{"earthsearch:boa_offset_applied": claim})
    if is_removed:
        for band, pixels in bands.items():
            write_raster(item.parent / f"{band}.tif", pixels)
    pixels, notes = read(item)
    assert tuple(pixels[0, 0]) == GROUND
    assert ("darkest" in notes) == (claim != is_removed)
    assert read(item, offset=-300)[0][0, 0, 0] == GROUND[0] + (-300 if is_removed else 700)


def test_bands_with_no_metadata_or_name_show_their_offset(tmp_path):
    for band, pixels in ground(40, 40).items():
        pixels[20:23] = 60
        write_raster(tmp_path / f"{band}.jp2", raised(pixels))
    assert tuple(read(tmp_path)[0][0, 0]) == GROUND


def test_a_desert_is_not_taken_for_an_offset(tmp_path):
    sand = np.full((8, 8, 4), (2100, 1480, 1010, 2380), np.uint16)
    bands = dict(zip(("B04", "B03", "B02", "B06"), sand.transpose(2, 0, 1), strict=True))
    item = scenes.write_item(tmp_path, bands, **{"earthsearch:boa_offset_applied": True})
    for band, pixels in bands.items():
        write_raster(item.parent / f"{band}.tif", pixels)
    assert (read(item, bands=list(bands))[0] == sand).all()


@pytest.mark.parametrize("suffix", [".jp2", ".tif", ".png"])
@pytest.mark.parametrize("kept", [0, 0.001, 0.5, 0.97])
def test_a_truncated_band_is_named(tmp_path, suffix, kept):
    for band, pixels in noisy(1100).items():
        file = write_raster(tmp_path / f"{band}{suffix if band == 'B06' else '.tif'}", pixels)
    file.write_bytes(file.read_bytes()[: int(kept * file.stat().st_size)])
    with pytest.raises(InputError, match=f"B06{suffix} is damaged or cut short"):
        read(tmp_path)


def test_a_zip_that_unpacks_too_far_or_is_cut_short_is_refused(tmp_path):
    path = scenes.write_zip(tmp_path, ground(8, 8))
    whole = path.read_bytes()
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("more.jp2", b"")
        archive.getinfo("more.jp2").file_size = scene_files.MAX_UNPACKED_BYTES
    with pytest.raises(InputError, match="over the limit of 4 GB"):
        read(path)
    path.write_bytes(whole[:-100])
    with pytest.raises(InputError, match="cut short"):
        read(path)


@pytest.mark.parametrize("home", ["../", "x/../../", "..%2F", "..\\", "{}/", "file://{}/"])
def test_an_item_may_not_point_outside_its_folder(tmp_path, home):
    item = scenes.write_item(tmp_path, ground(8, 8), home.format(tmp_path))
    shutil.copytree(item.parent, tmp_path, dirs_exist_ok=True)
    with pytest.raises(InputError, match="points outside its folder"):
        read(item)


def test_links_and_disguised_files_lead_nowhere(tmp_path):
    item = scenes.write_item(tmp_path, ground(8, 8))
    band, outside = item.with_name("B06.tif"), tmp_path / "B06.tif"
    band.rename(outside)
    band.symlink_to(outside)
    with pytest.raises(InputError, match="leads outside"):
        read(item)
    band.unlink()
    band.write_text(
        '<VRTDataset rasterXSize="8" rasterYSize="8"><VRTRasterBand dataType="UInt16" band="1">'
        f"<SimpleSource><SourceFilename>{outside}</SourceFilename></SimpleSource>"
        "</VRTRasterBand></VRTDataset>"
    )
    with pytest.raises(InputError, match=r"B06\.tif is damaged"):
        read(item)


def test_a_remote_asset_is_fetched_only_when_asked(tmp_path, monkeypatch):
    def serve(request, _):
        begin(request, 200)
        request.wfile.write((tmp_path / request.path[1:]).read_bytes())

    monkeypatch.setenv("NO_PROXY", "*")
    with Web(serve) as web:
        item = scenes.write_item(tmp_path, ground(8, 8), f"{web.url}/")
        item.with_name("B06.tif").rename(tmp_path / "B06.tif")
        with pytest.raises(InputError, match=r"B06\.tif is remote.*--fetch"):
            read(item)
        assert web.calls == []
        assert tuple(read(item, fetch=True)[0][0, 0]) == GROUND
        assert [call.path for call in web.calls] == ["/B06.tif"]


def _without_b06(folder):
    (folder / "B06.tif").unlink()


def _elsewhere(folder):
    write_raster(folder / "B06.tif", np.ones((8, 8), np.uint16), 120)


def _twice(folder):
    shutil.copy(folder / "B06.tif", folder / "other_day_B06.tif")


def _with_metadata(text, folder):
    (folder / "MTD_MSIL2A.xml").write_text(text)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (_without_b06, "lacks the band B06; it has B02, B03, B04"),
        (_elsewhere, "do not cover the same ground"),
        (_twice, "has B06 twice"),
        (partial(_with_metadata, scenes.metadata()[:200]), "MTD_MSIL2A.xml is damaged"),
        (
            partial(_with_metadata, scenes.metadata().replace("BOA_ADD", "X")),
            "lacks the bands' off",
        ),
    ],
)
def test_a_folder_that_is_not_one_whole_scene_says_why(tmp_path, spoil, words):
    folder = scenes.write_folder(tmp_path, ground(8, 8))
    spoil(folder)
    with pytest.raises(InputError, match=words):
        read(folder)


def test_an_item_of_stac_1_1_with_a_byte_order_mark(tmp_path):
    path = scenes.write_item(tmp_path, ground(8, 8))
    item = json.loads(path.read_text())
    facts = {"raster:scale": 0.0001, "raster:offset": -0.1}
    item["assets"] = {
        f"asset{n}": {"href": f"{band}.tif", "bands": [{"name": band}], **facts}
        for n, band in enumerate(FOUR)
    }
    path.write_text(json.dumps(item), "utf-8-sig")
    assert tuple(read(path.parent)[0][0, 0]) == GROUND
