"""The paper's method: the bands' separability, and a training set."""

import json
from datetime import date

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rasterio import warp

from plumewatch.errors import InputError
from plumewatch.satellite.chips import Cut, write_set
from plumewatch.satellite.labels import read_marks
from plumewatch.satellite.layouts import open_scene
from plumewatch.satellite.splits import Labelled, divide, inside
from plumewatch.vision.detector import Detector, ModelFile
from plumewatch.vision.pictures import read_picture
from plumewatch_models.data.dataset import Dataset
from tests.support import scenes
from tests.support.commands import run_here
from tests.support.scenes import BRIGHT, CRS, FOUR, NORTH, WEST, ground, write_raster

COVERS = ("Smoke", "Cloud", "Background", "Water")
# Paper 3's table 3: each cover's mean and deviation, in hundredths of reflectance.
TABLE_3 = {
    "B01": [(15.37, 9.39), (15.38, 8.75), (2.86, 2.63), (4.17, 3.63)],
    "B02": [(18.36, 8.77), (18.22, 7.59), (5.53, 4.32), (6.06, 3.55)],
    "B03": [(18.85, 8.23), (20.13, 7.09), (7.88, 5.98), (8.69, 3.90)],
    "B04": [(20.68, 7.38), (23.98, 7.30), (11.65, 8.78), (8.89, 4.42)],
    "B05": [(21.70, 7.17), (25.43, 7.38), (13.05, 9.58), (9.90, 4.77)],
    "B06": [(22.52, 7.06), (26.66, 7.40), (14.21, 10.30), (9.71, 6.56)],
    "B07": [(23.60, 7.07), (28.17, 7.52), (15.49, 11.14), (10.42, 7.15)],
    "B08": [(27.03, 8.23), (32.39, 8.38), (18.09, 13.13), (11.36, 8.61)],
    "B8A": [(25.47, 7.37), (30.70, 7.86), (17.66, 12.61), (11.18, 8.19)],
}


def degrees(points):
    xs, ys = (np.multiply(points, (60, -60)) + np.array([WEST, NORTH])).T
    return np.column_stack(warp.transform(CRS, "EPSG:4326", xs, ys)).tolist()


def polygon(x1, y1, x2, y2, **properties):
    ring = degrees([(x1, y1), (x1, y2), (x2, y2), (x2, y1), (x1, y1)])
    geometry = {"type": "Polygon", "coordinates": [ring]}
    return {"type": "Feature", "properties": properties, "geometry": geometry}


def write_features(path, features, **more):
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features, **more}))
    return path


@pytest.mark.parametrize("kind", ["polygons", "points", "degrees", "pixels"])
def test_the_papers_separability_from_its_table_3(tmp_path, kind):
    signs = np.resize([1, -1], 300)
    for band, covers in TABLE_3.items():
        rows = [np.rint(100 * (mean + signs * deviation)) for mean, deviation in covers]
        write_raster(tmp_path / f"scene/{band}.tif", np.array(rows, np.uint16))
    places = [(cover, x, y) for y, cover in enumerate(COVERS) for x in range(300)]
    located = degrees([(x + 0.5, y + 0.5) for _, x, y in places])
    pairs = [(cover, point) for (cover, *_), point in zip(places, located, strict=True)]
    if kind == "polygons":
        # Narrow ones, since a long side that is straight in degrees is bent on the scene.
        marks = [polygon(x, y, x + 50, y + 1, Class=c) for c, x, y in places if x % 50 == 0]
        write_features(tmp_path / "scene.geojson", marks)
    elif kind == "points":
        marks = [
            {"properties": {"label": cover}, "geometry": {"type": "Point", "coordinates": point}}
            for cover, point in pairs
        ]
        write_features(tmp_path / "scene.geojson", marks)
    elif kind == "degrees":
        lines = [f"{lat};{lon};{cover}".replace(".", ",") for cover, (lon, lat) in pairs]
        (tmp_path / "scene.csv").write_text("\r\n".join(["Latitude;Longitude;Class", *lines]))
    else:
        lines = [",".join(map(str, place)) for place in places]
        (tmp_path / "scene.csv").write_text("\n".join(["label,column,row", *lines]))

    done = run_here("bands", tmp_path / "scene", "--json", "--plot", tmp_path / "curves.png")
    found = {line["band"]: line for line in map(json.loads, done.stdout.splitlines())}
    assert list(found) == list(TABLE_3), done.stderr
    h = found["B8A"]["h"]
    assert (h["background"], h["water"]) == pytest.approx((0.390, 0.918), abs=0.002)
    assert max(found, key=lambda band: found[band]["h"]["cloud"]) == "B8A"
    assert all(found[band]["h"]["cloud"] < 0.1 for band in ("B01", "B02", "B03"))
    assert found["B06"]["covers"]["water"] == {"pixels": 300, "mean": 0.0971, "std": 0.0656}
    assert read_picture(tmp_path / "curves.png").std() > 10


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.txt", "0 0.5 0.5 0.1 0.1\n0 50 50 10 10", "line 2: a box is in 0..1"),
        ("a.txt", "1 0.5 0.5 0.1 0.1", "only class is 0"),
        ("a.csv", "label,lon,lat\nsmoke,48.7,12.3", "longitude before latitude"),
        ("a.csv", "label,east,north\nsmoke,1,2", "needs a header"),
        ("a.csv", "X,Y,label\n300100,5399900,smoke", "line 2 is not in degrees"),
        ("a.geojson", '{"type": "Feature", "geometry": null}', "has no geometry"),
        ("a.geojson", '{"type": "FeatureCollection", "features": [', "not JSON"),
        ("a.geojson", '{"type": "FeatureCollection", "features": [{}]}', "feature 1 is not"),
        (
            "a.geojson",
            '{"type": "Feature", "geometry": {"type": "Point", "coordinates": [300100, 5399900]}}',
            "not in degrees",
        ),
    ],
)
def test_bad_labels_say_where_and_why(tmp_path, name, text, words):
    (tmp_path / name).write_text(text)
    with (
        pytest.raises(InputError, match=words),
        open_scene(scenes.write_stack(tmp_path, ground(8, 8))) as scene,
    ):
        read_marks(tmp_path / name, scene.raster(FOUR, 60))


def test_labels_in_the_layers_own_system_as_qgis_saves_them(tmp_path):
    point = {"type": "MultiPoint", "coordinates": [[WEST + 120, NORTH - 240, 0]]}
    crs = {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::32633"}}
    path = write_features(tmp_path / "a.geojson", [{"geometry": point}], crs=crs)
    with open_scene(scenes.write_stack(tmp_path, ground(8, 8))) as scene:
        (mark,) = read_marks(path, scene.raster(FOUR, 60))
    assert mark.box == pytest.approx((0.25, 0.5, 0.25, 0.5))


_spans = st.tuples(st.floats(0, 0.9), st.floats(0.001, 0.1))


@given(st.lists(st.tuples(st.integers(1, 5), st.lists(_spans, max_size=8)), min_size=1, max_size=6))
def test_every_plume_is_on_one_side_and_each_side_has_one(plans):
    labelled = [
        Labelled(
            str(n),
            date(2023, 1, day),
            None,
            np.reshape([(x, 0, x + w, 1) for x, w in spans], (-1, 4)),
        )
        for n, (day, spans) in enumerate(plans)
    ]
    try:
        way, strips = divide(labelled)
    except InputError:
        assert sum(bool(spans) for _, spans in plans) < 2
        return
    held = [(strip, len(inside(labelled[strip.scene].boxes, strip))) for strip in strips]
    for index, scene in enumerate(labelled):
        assert sum(count for strip, count in held if strip.scene == index) == len(scene.boxes)
        assert sum(s.right - s.left for s in strips if s.scene == index) == pytest.approx(1)
    assert (
        {strip.split for strip, count in held if count}
        == {s.split for s in strips}
        >= {"train", "val"}
    )
    if way == "scene":
        sides = {(labelled[strip.scene].day, strip.split) for strip in strips}
        assert len(sides) == len({day for day, _ in sides})


PLUMES = [(20 + 70 * n, 30 + 25 * n, 50 + 70 * n, 50 + 25 * n) for n in range(5)]


@pytest.mark.parametrize("resolution_m", [10, 20, 60])
def test_one_scene_is_split_by_region_and_boxes_follow_their_pixels(tmp_path, resolution_m):
    bands = ground(200, 400)
    for number, (x1, y1, x2, y2) in enumerate(PLUMES):
        bands["B06"][y1:y2, x1:x2] = BRIGHT + number
    labels = write_features(tmp_path / "a.geojson", [polygon(*box) for box in PLUMES])
    side_px, pairs = 128 * 60 // resolution_m, [(scenes.write_safe(tmp_path, bands), labels)]
    told = write_set(pairs, Cut(("B06", "B02"), resolution_m, side_px, 2), tmp_path / "set", bool)
    assert told.startswith("split by region; train 3 plumes")
    dataset, seen = Dataset(tmp_path / "set"), {}
    assert (dataset.resolution_m, dataset.level) == (resolution_m, "L2A")
    for split in ("train", "val", "test"):
        for example in dataset.examples(split, bands=["B06"], pixel_type="uint16"):
            pixels = example.read()[..., 0]
            seen.setdefault(split, set()).update((pixels[pixels >= BRIGHT] - BRIGHT).tolist())
            for x1, y1, x2, y2 in np.rint(example.objects[:, :4] * side_px).astype(int):
                assert (pixels == pixels[y1, x1]).sum() == (x2 - x1) * (y2 - y1)
    assert seen == {"train": {0, 1, 2}, "val": {3}, "test": {4}}


@pytest.mark.parametrize("write_other", [scenes.write_safe, scenes.write_stack])
def test_overlapping_tiles_of_one_day_or_of_no_day_cannot_leak(tmp_path, write_other):
    paths = [write(tmp_path, ground(99, 199)) for write in (scenes.write_item, write_other)]
    labels = [write_features(tmp_path / f"{n}.geojson", [polygon(*PLUMES[n])]) for n in (0, 1)]
    with pytest.raises(InputError, match="may show the same plume"):
        write_set([*zip(paths, labels, strict=True)], Cut(FOUR, 60, 64, 2), tmp_path / "set", bool)


def test_a_feature_is_one_plume_and_a_cloud_is_none_whatever_the_field_is_called(tmp_path):
    marks = [
        polygon(*box, Kind=kind)
        for box, kind in zip(PLUMES, ["Smoke"] * 4 + ["cloud"], strict=True)
    ]
    rings = [mark["geometry"]["coordinates"] for mark in marks[:3]]
    marks[:3] = [marks[0] | {"geometry": {"type": "MultiPolygon", "coordinates": rings}}]
    pair = (
        scenes.write_stack(tmp_path, ground(200, 400)),
        write_features(tmp_path / "a.json", marks),
    )
    told = write_set([pair], Cut(FOUR, 60, 256, 0), tmp_path / "set", bool)
    assert told == "split by region; train 1 plumes in 1 pictures, val 1 plumes in 1 pictures"


@pytest.mark.parametrize(("scene", "count"), [("earth-search-cogs", 5), ("l1c-bands", 13)])
def test_bands_takes_those_of_a_real_scene_that_are_there(tmp_path, shared_data, scene, count):
    rows = [f"{cover},{500 + n},{y}" for cover, y in (("smoke", 9), ("soil", 99)) for n in range(9)]
    (tmp_path / "a.csv").write_text("\n".join(["label,column,row", *rows]))
    done = run_here(
        "bands", shared_data / "satellite" / scene, "--samples", tmp_path / "a.csv", "--json"
    )
    assert len(done.stdout.splitlines()) == count, done.stderr


def test_from_labelled_scenes_to_a_model_that_scans(tmp_path):
    paths = []
    for day in (1, 2, 3):
        safe = scenes.write_safe(tmp_path / str(day), ground(200, 400, *PLUMES), f"2023-08-0{day}")
        rows = [
            f"0 {(x1 + x2) / 800} {(y1 + y2) / 400} {(x2 - x1) / 400} {(y2 - y1) / 200}\n"
            for x1, y1, x2, y2 in PLUMES
        ]
        safe.with_suffix(".txt").write_text("".join(rows))
        paths.append(safe)
    for resolution in (10, 20, 60):
        options = ["--bands", "RGB+B6", "--resolution", resolution, "--size-px", 128]
        done = run_here("cut", *paths, *options, "--out", tmp_path / f"sets/{resolution}m")
        assert "split by scene; train 5 plumes" in done.stdout, done.stderr
    tiny = ["--set=size_px=64", "--set=width=0.125", "--set=schedule.epochs=1"]
    data, model = tmp_path / "sets/20m", tmp_path / "run/model.onnx"
    trained = run_here("train", "yolov5s-sentinel2", "--data", data, "--out", model.parent, *tiny)
    assert trained.returncode == 0, trained.stderr
    # Its pictures were halved for training, so a scene must be too.
    assert Detector(ModelFile.read(model)).info.resolution_m == 40
    scores = run_here("evaluate", "--data", data, "--model", model, "--split", "test", "--json")
    assert list(json.loads(scores.stdout)["classes"]) == ["smoke"]
    assert (
        run_here("scan", paths[0], "--model", model, "--out", tmp_path / "a.geojson").returncode
        == 0
    )

    grid = ["--seeds=1", "--out", tmp_path / "grid", *tiny]
    table = run_here(
        "ablate", "paper3-table7", "--data", data.parent, "--row", "60 m", *grid
    ).stdout
    assert [line.count("not run") for line in table.splitlines()[-3:]] == [0, 1, 1]
    assert "has no band B05" in run_here("ablate", "paper3-table6", "--data", data, *grid).stderr
