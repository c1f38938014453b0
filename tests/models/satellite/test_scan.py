import json
from functools import partial

import numpy as np
import pytest
from affine import Affine
from hypothesis import given, settings
from hypothesis import strategies as st
from rasterio import warp

from plumewatch.assets import SCENE_MODEL, SCENE_MODEL_NOTICE, SHIPPED_MODEL
from plumewatch.errors import InputError
from plumewatch.satellite.layouts import open_scene
from plumewatch.satellite.report import as_geojson
from plumewatch.satellite.scanning import scan
from plumewatch.vision.boxes import iou
from plumewatch.vision.detector import Detector, ModelFile
from plumewatch.vision.pictures import read_picture
from plumewatch_models.synth.satellite.ground import farmland
from plumewatch_models.synth.satellite.smoke import depth_of_plume, lay_plume
from tests.support import scenes
from tests.support.commands import run_here
from tests.support.scenes import CRS, FOUR, NORTH, PRODUCT, TIME, WEST, ground, write_raster

LAYOUTS = {
    "safe": scenes.write_safe,
    "zip": scenes.write_zip,
    "tifs": scenes.write_folder,
    "pngs": partial(scenes.write_folder, suffix=".png"),
    "item": scenes.write_item,
    "stack": scenes.write_stack,
}


def features(path, detector, **options):
    with open_scene(path) as scene:
        return as_geojson(scene, scan(scene, detector, **options), [])["features"]


def in_pixels(feature):
    """Its outline, taken back to the scene's 60 m pixels."""
    (ring,) = feature["geometry"]["coordinates"]
    xs, ys = warp.transform("EPSG:4326", CRS, *zip(*ring, strict=True))
    points = (np.column_stack([xs, ys]) - (WEST, NORTH)) / (60, -60)
    return np.concatenate([points.min(0), points.max(0)])


def is_anticlockwise(ring):
    x, y = np.array(ring).T
    return ring[0] == ring[-1] and x[:-1] @ y[1:] > x[1:] @ y[:-1]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_plume_across_a_seam_comes_back_once_where_it_was_planted(tmp_path, ruler, layout):
    planted = (600, 100, 690, 140)
    (found,) = features(LAYOUTS[layout](tmp_path, ground(200, 900, planted)), ruler)
    facts = found["properties"]
    assert np.multiply(facts["box"], (900, 200) * 2) == pytest.approx(planted, abs=0.05)
    assert in_pixels(found) == pytest.approx(planted, abs=0.05)
    assert is_anticlockwise(found["geometry"]["coordinates"][0])
    assert (facts["label"], facts["score"]) == ("smoke", 0.9)
    known = layout in ("safe", "zip", "item")
    assert (facts["product_id"], facts["sensing_time"]) == (
        (PRODUCT, TIME) if known else (None,) * 2
    )


@settings(max_examples=25)
@given(st.integers(0, 1280), st.integers(0, 1080), st.integers(8, 900), st.integers(8, 900))
def test_a_plume_of_any_size_anywhere_is_one_box(tmp_path_factory, ruler, x, y, width, height):
    planted = (x, y, min(x + width, 1301), min(y + height, 1102))
    path = scenes.write_stack(tmp_path_factory.getbasetemp(), ground(1102, 1301, planted))
    (found,) = features(path, ruler)
    # One that no tile holds whole is measured on every third pixel.
    assert in_pixels(found) == pytest.approx(planted, abs=0.05 if max(width, height) < 100 else 2)


@pytest.mark.parametrize("source", [(200, 300), (590, 620)], ids=["inside", "across seams"])
def test_the_shipped_model_finds_a_drawn_plume_once(tmp_path, source):
    rng = np.random.default_rng(3)
    depth = depth_of_plume(900, source, 0.5, 110, rng)
    land, box = lay_plume(farmland(900, rng), depth, np.zeros_like(depth), rng)
    path = scenes.write_safe(tmp_path, scenes.split((land.clip(0.001) * 10_000).astype(np.uint16)))
    (found,) = features(path, Detector(ModelFile.read(SCENE_MODEL)))
    predicted = np.multiply(found["properties"]["box"], 900)
    assert in_pixels(found) == pytest.approx(predicted, abs=0.05)
    assert iou(predicted[None], np.array([box], float)) > 0.5


def test_no_data_is_never_smoke(tmp_path, ruler):
    saturated = ground(100, 100, (10, 10, 50, 50))
    path = write_raster(
        tmp_path / "a.tif", np.array([*saturated.values()]), nodata=4000, names=FOUR
    )
    assert features(path, ruler) == []
    rim = ground(100, 100, (10, 10, 50, 50))
    rim["B06"][12:48, 12:48] = 0
    assert features(scenes.write_stack(tmp_path, rim), ruler) == []


def test_a_bbox_scans_its_part_and_boxes_stay_in_shares_of_the_scene(tmp_path, ruler):
    wanted = (1200, 300, 1240, 330)
    path = scenes.write_stack(tmp_path, ground(500, 1500, (20, 20, 60, 60), wanted))
    east = max(features(path, ruler), key=lambda feature: feature["properties"]["box"])
    longitude, latitude = east["geometry"]["coordinates"][0][0]
    (found,) = features(path, ruler, bbox=(longitude - 0.1, latitude - 0.1, 179, 89))
    assert np.multiply(found["properties"]["box"], (1500, 500) * 2) == pytest.approx(
        wanted, abs=0.05
    )
    with pytest.raises(InputError, match=r"bbox lies outside it.* are 12\.2"):
        features(path, ruler, bbox=(latitude, longitude, latitude + 1, longitude + 1))


def test_a_plume_on_the_antimeridian_is_cut_in_two(tmp_path, ruler):
    (x,), (y,) = warp.transform("EPSG:4326", "EPSG:32701", [180], [-17])
    place = {"crs": "EPSG:32701", "transform": Affine(60, 0, x - 3000, 0, -60, y + 3000)}
    pixels = np.array([*ground(100, 100, (30, 40, 70, 60)).values()])
    path = write_raster(tmp_path / "fiji.tif", pixels, names=FOUR, **place)
    for bbox in (None, (179.9, -18, -179.9, -16)):
        (found,) = features(path, ruler, bbox=bbox)
        assert found["geometry"]["type"] == "MultiPolygon"
        rings = [ring for (ring,) in found["geometry"]["coordinates"]]
        assert all(map(is_anticlockwise, rings))
        assert sorted(round(np.mean(ring, 0)[0]) for ring in rings) == [-180, 180]


def test_a_scene_in_degrees_is_scanned_at_the_models_metres(tmp_path, ruler):
    place = {"crs": "EPSG:4326", "transform": Affine(0.0005, 0, 10, 0, -0.0005, 60.1)}
    pixels = np.array([*ground(400, 400, (100, 100, 200, 200)).values()])
    with open_scene(write_raster(tmp_path / "a.tif", pixels, names=FOUR, **place)) as scene:
        found = scan(scene, ruler)
    # At 60 degrees north, a degree is 111.4 km one way and 55.8 km the other.
    assert found.raster.shape == pytest.approx((371, 186), abs=2)
    assert found.plumes[0].box == pytest.approx((0.25, 0.25, 0.5, 0.5), abs=0.006)


def test_the_command_writes_its_files_and_says_what_it_assumed(tmp_path, ruler_file):
    for band, pixels in ground(300, 400, (100, 60, 200, 120)).items():
        write_raster(tmp_path / f"S2_L1C/{band}.png", (pixels // 40).astype(np.uint8), None)
    out, preview = tmp_path / "new/plumes.geojson", tmp_path / "new/plumes.png"
    command = ["scan", tmp_path / "S2_L1C", "--out", out]
    done = run_here(*command, "--preview", preview, "--model", ruler_file)
    for words in ("1 plume\n", "value / 255", "no georeferencing", "It is L1C"):
        assert words in done.stdout, done.stderr
    (found,) = json.loads(out.read_text())["features"]
    assert (found["geometry"], found["properties"]["box"]) == (None, [0.25, 0.2, 0.5, 0.4])
    picture = read_picture(preview)
    assert picture.shape == (600, 800, 3)
    assert tuple(picture[240, 300]) == (20, 95, 200)
    assert picture[500, 700, 0] > picture[500, 700, 1] > picture[500, 700, 2]

    assert SCENE_MODEL_NOTICE in run_here(*command).stdout
    assert SCENE_MODEL_NOTICE in json.loads(out.read_text())["notes"]
    assert "takes a camera's pictures" in run_here(*command, "--model", SHIPPED_MODEL).stderr
    assert "no georeferencing" in run_here(*command, "--bbox", "-9,52,-8,53").stderr
    assert "one of its bands" in run_here(*command, "--preview", tmp_path / "S2_L1C/B04.png").stderr
    assert run_here(*command, "--model", ruler_file).returncode == 0
    corrected = out.read_text().replace('"smoke"', '"cloud"')
    out.write_text(corrected)
    assert "is not as scan wrote it" in run_here(*command).stderr
    assert out.read_text() == corrected
