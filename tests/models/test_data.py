import json
import shutil

import numpy as np
import pytest
from PIL import Image

from plumewatch.errors import InputError
from plumewatch.vision.pictures import encode_jpeg
from plumewatch_models.data.dataset import Dataset
from plumewatch_models.data.repeats import apply_repeats
from plumewatch_models.data.survey import survey
from plumewatch_models.recipes import load_recipe
from plumewatch_models.training.material import Material

DESCRIPTION = (
    "train: [images/a, images/b]\nval: images/a\nnames: [Smoke, FIRE]\n"
    "unlabelled:\n  images/b: [smoke]\n"
)


def dataset(folder, label="1 0.5 0.5 0.5 0.25\n", description=DESCRIPTION):
    for name in ("a/boxed", "a/empty", "b/boxed"):
        for kind in ("images", "labels"):
            (folder / kind / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / f"images/{name}.jpg").write_bytes(encode_jpeg(np.zeros((40, 60, 3), np.uint8)))
        if "boxed" in name:
            (folder / f"labels/{name}.txt").write_bytes(label.encode())
    (folder / "data.yaml").write_bytes(description.encode())
    return Dataset(folder / "data.yaml")


@pytest.mark.parametrize(
    "label",
    ["1 0.5 0.5 0.5 0.25", "1 .25 .375 .75 .4 .5 .625", "\ufeff\r\n1.0\t.5  .5 .5 .25 \r\n\r\n"],
)
def test_labels_as_tools_save_them(tmp_path, label):
    description = "\ufeff" + DESCRIPTION.replace("\n", "\r\n").replace("unlabelled", "unlabeled")
    data = dataset(tmp_path, label, description)
    assert data.classes == ("smoke", "fire")
    box = [0.25, 0.375, 0.75, 0.625, 1]
    read = [(e.objects.tolist(), e.unlabelled) for e in data.examples("train")]
    assert read == [([box], ()), ([], ()), ([box], (0,))]


@pytest.mark.parametrize("row", ["2 .5 .5 .1 .1", "1 .5 .5 .1", "1 320 240 9 9", "1 nan .5 .1 .1"])
def test_a_broken_label_names_its_file_and_line(tmp_path, row):
    with pytest.raises(InputError, match=r"boxed\.txt, line 2"):
        dataset(tmp_path, f"0 .5 .5 .1 .1\n{row}\n").examples("train")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("images/b:", "images/c:", "no folder"),
        ("[smoke]", "[steam]", "'steam'"),
        ("unlabelled", "unlabled", "should read 'unlabelled'"),
        ("train:", "training:", "split 'train'"),
        ("[Smoke, FIRE]", "{0: smoke, 2: fire}", "'names'"),
        ("[Smoke, FIRE]", "[Smoke", "not valid YAML"),
    ],
)
def test_a_broken_description_names_its_cause(tmp_path, old, new, words):
    with pytest.raises(InputError, match=words):
        dataset(tmp_path, description=DESCRIPTION.replace(old, new)).examples("train")


def test_folders_are_found_however_they_are_written(tmp_path):
    description = DESCRIPTION.replace("images/b]", "../images/a/../b]")
    data = dataset(tmp_path, description=description)
    shutil.copytree(tmp_path / "images/b", tmp_path / "images/a/.checkpoints")
    (tmp_path / "images/a/loop").symlink_to(tmp_path / "images/a")
    assert [example.unlabelled for example in data.examples("train")] == [(), (), (0,)]


def test_a_folder_without_its_labels_is_not_taught_as_empty(tmp_path):
    data = dataset(tmp_path)
    (tmp_path / "labels/b").rename(tmp_path / "labels/misnamed")
    (tmp_path / "all.yaml").write_text("train: images\nnames: [a, b]")
    for either in (data, Dataset(tmp_path / "all.yaml")):
        with pytest.raises(InputError, match="images/b has no folder"):
            either.examples("train")


def test_names_that_a_classes_file_contradicts_are_refused_and_stray_labels_told(tmp_path, caplog):
    data = dataset(tmp_path)
    write(tmp_path, {"labels/a/photo.txt": YOLO_ROW, "images/a/photo.dng": "not read"})
    data.examples("train")
    assert "1 label files go with no picture" in caplog.text
    with pytest.raises(InputError, match="numbers the classes otherwise"):
        Dataset(write(tmp_path, {"labels/a/classes.txt": "fire\nsmoke"})).examples("train")


BOX = [0.1, 0.2, 0.5, 0.8]
VOC = """<?xml version="1.0"?><annotation><size><width>{}</width><height>{}</height></size>
<object><name> FIRE </name><bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>
</bndbox></object></annotation>"""
YOLO_ROW, VOC_FILE = "0 0.3 0.5 0.4 0.6\r\n", VOC.format(100, 50, 10, 10, 50, 40)


def coco(name, **changes):
    annotation = {"id": 1, "image_id": 7, "category_id": 3, "bbox": [10, 10, 40, 30]} | changes
    return json.dumps(
        {
            "images": [{"id": 7, "file_name": name, "width": 100, "height": 50}],
            "categories": [
                {"id": 0, "name": "all-things"},
                {"id": 3, "name": "Fire", "supercategory": "all-things"},
                {"id": 4, "name": "smoke"},
            ],
            "annotations": [annotation],
        }
    )


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        picture = encode_jpeg(np.zeros((50, 100, 3), np.uint8))
        (folder / name).write_bytes(picture if text is None else text.encode())
    return folder


LAYOUTS = {
    "roboflow yolo": {
        "data.yaml": "train: ../train/images\nval: ../valid/images\nnc: 2\n"
        "names: ['Flame', 'SMOKE', 'fire']\nroboflow: {version: 1}",
        "valid/images/a.jpg": None,
        "valid/labels/a.txt": YOLO_ROW,
    },
    "ultralytics lists": {
        "data.yaml": "path: C:\\Users\\me\\data\nvalid: val.txt\ntest:\nnames: {0: fire}",
        "val.txt": "./images/val/a.jpg\r\n",
        "images/val/a.jpg": None,
        "labels/val/a.txt": YOLO_ROW,
    },
    "labelimg yolo": {"val/a.JPG": None, "val/a.txt": YOLO_ROW, "val/classes.txt": "fire\nsmoke"},
    "darknet yolo": {
        "valid/a.jpg": None,
        "valid/a.txt": YOLO_ROW,
        "valid/_darknet.labels": "fire\nsmoke",
    },
    "cvat yolo": {
        "obj.names": "fire\nsmoke\n",
        "Validation.txt": "data/obj_Validation_data/a.jpg\n",
        "obj_Validation_data/a.jpg": None,
        "obj_Validation_data/a.txt": YOLO_ROW,
    },
    "cvat coco": {
        "images/Validation/a.jpg": None,
        "annotations/instances_Validation.json": coco("a.jpg"),
    },
    "capitals": {"Valid/Images/a.jpg": None, "Valid/Labels/a.xml": VOC_FILE},
    "roboflow voc": {"valid/a.jpg": None, "valid/a.xml": VOC_FILE},
    "voc devkit": {
        "JPEGImages/a.jpg": None,
        "JPEGImages/b.jpg": None,
        "Annotations/a.xml": VOC_FILE,
        "ImageSets/Main/val.txt": "a\n",
    },
    "roboflow coco": {"valid/a.jpg": None, "valid/_annotations.coco.json": coco("a.jpg")},
    "coco": {"val2017/a.jpg": None, "annotations/instances_val2017.json": coco("a.jpg")},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_box_and_classes_go_by_name(tmp_path, layout):
    data = Dataset(write(tmp_path, LAYOUTS[layout]))
    (example,) = data.examples("val", ("steam", "smoke", "fire"))
    np.testing.assert_allclose(example.objects, [[*BOX, 2]], atol=1e-6)
    names_smoke = layout.endswith(("yolo", "coco"))
    assert set(data.classes) == ({"smoke", "fire"} if names_smoke else {"fire"})
    assert example.unlabelled == ((0,) if names_smoke else (0, 1))


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.xml", VOC_FILE[:-30], r"a\.xml is not valid XML.*line 3"),
        ("a.xml", VOC_FILE.replace(">40<", ">low<"), r"a\.xml, object 1"),
        ("a.xml", VOC.format(100, 50, 50, 10, 10, 40), "object 1: the box is inside out"),
        ("a.xml", VOC.format(100, 50, 10, 10, 500, 400), "far outside"),
        ("l.json", coco("a.jpg", bbox=[0.1, 0.2, 0.4, 0.6]), "must be in pixels"),
        ("a.txt", YOLO_ROW, r"a\.txt, line 1: no 'names'"),
        ("l.json", coco("b.jpg"), "its picture b.jpg is not in"),
        ("l.json", coco("a.jpg", category_id=9), r"l\.json, annotation 1"),
        ("l.json", coco("a.jpg", bbox=[1, 2]), "annotations.0.bbox"),
        ("l.json", "{\n\n]", "line 3"),
    ],
)
def test_a_broken_label_of_any_format_is_placed(tmp_path, name, text, words):
    with pytest.raises(InputError, match=words):
        Dataset(write(tmp_path, {"val/a.jpg": None, f"val/{name}": text})).examples("val")


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
@pytest.mark.parametrize("labelled_upright", [True, False])
def test_a_box_follows_exif_rotation(tmp_path, orientation, labelled_upright):
    stored, exif = np.zeros((50, 100, 3), np.uint8), Image.Exif()
    stored[10:30, 10:50], exif[0x0112] = 255, orientation
    write(tmp_path, {"val/a.xml": VOC.format(100, 50, 10, 10, 50, 30)})
    Image.fromarray(stored).save(tmp_path / "val/a.jpg", exif=exif, quality=100)
    rows, columns = np.nonzero(Dataset(tmp_path).examples("val")[0].read()[..., 0] > 128)
    shown = np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
    if labelled_upright:
        write(tmp_path, {"val/a.xml": VOC.format(50, 100, *shown)})
    box = Dataset(tmp_path).examples("val")[0].objects[0, :4]
    np.testing.assert_allclose(box * (50, 100, 50, 100), shown, atol=1e-3)


@pytest.mark.parametrize("home", ["Fire-1", "/content/datasets/Fire-1"])
def test_paths_that_begin_above_the_dataset(tmp_path, home):
    files = LAYOUTS["roboflow yolo"] | {"data.yaml": f"val: {home}/valid/images\nnames: [fire]"}
    assert len(Dataset(write(tmp_path / "Fire-1", files)).examples("val")) == 1


def test_labels_in_an_oddly_named_folder_are_not_passed_over(tmp_path):
    files = {"day/a.jpg": None, "day/a.xml": VOC_FILE, "night/b.jpg": None, "empty/c.jpg": None}
    assert len(Dataset(write(tmp_path, files)).examples("all")) == 3
    with pytest.raises(InputError, match=r"night_labels/b\.xml seems to label"):
        Dataset(write(tmp_path, {"night_labels/b.xml": VOC_FILE})).examples("all")


@pytest.mark.parametrize("suffix", ["TXT", "XML"])
def test_a_label_files_suffix_may_be_in_upper_case(tmp_path, suffix):
    label = {"TXT": YOLO_ROW, "XML": VOC_FILE}[suffix]
    files = {"a.jpg": None, f"a.{suffix.lower()}": label, "b.jpg": None, f"b.{suffix}": label}
    data = Dataset(write(tmp_path, files | {"data.yaml": "val: .\nnames: [smoke, fire]"}))
    lower, upper = (example.objects.tolist() for example in data.examples("val"))
    assert upper == lower != []


@pytest.mark.parametrize("description", [{}, {"data.yaml": "train: .\nval:"}])
def test_a_dataset_without_val_holds_some_pictures_out(tmp_path, description):
    files = {f"{n}.{kind}": t for n in range(40) for kind, t in (("jpg", None), ("xml", VOC_FILE))}
    data = Dataset(write(tmp_path, files | description))
    train, val = ({e.path for e in data.examples(split)} for split in ("train", "val"))
    assert (len(train | val), len(train & val)) == (40, 0)
    assert 4 <= len(val) <= 14
    as_further_data = Material.gather([data, data], load_recipe("yolov5n"))
    assert len(as_further_data.train) == len(train) + 40


def test_bands_are_taken_by_name(tmp_path):
    write(tmp_path, {"a.txt": YOLO_ROW, "data.yaml": "val: .\nnames: [smoke]\nbands: [B2, B4, B6]"})
    np.save(tmp_path / "a.npy", np.full((8, 8, 3), (2, 4, 6), np.uint16))
    data = Dataset(tmp_path)
    assert data.examples("val", (), ["B6", "B2"], "uint16")[0].read()[0, 0].tolist() == [6, 2]
    with pytest.raises(InputError, match="no band red"):
        data.examples("val")
    with pytest.raises(InputError, match="holds uint16"):
        data.examples("val", (), ["B2"])[0].read()


def test_a_mirrored_smaller_copy_in_val_is_reported(tmp_path, fire_picture):
    pictures = {
        "train/a": fire_picture,
        "val/copy": fire_picture[::2, ::-2] // 2,
        "val/other": fire_picture[100:, 200:],
    }
    for name, picture in pictures.items():
        write(tmp_path, {f"{name}.xml": VOC_FILE})
        (tmp_path / f"{name}.jpg").write_bytes(encode_jpeg(np.ascontiguousarray(picture)))
    pairs = survey(*map(Dataset(tmp_path).examples, ("train", "val")))
    assert pairs == [(tmp_path / "val/copy.jpg", tmp_path / "train/a.jpg")]


def test_repeats_drop_and_multiply_and_must_name_one_picture(tmp_path):
    examples, file = dataset(tmp_path).examples("train"), tmp_path / "repeats.txt"
    file.write_text("# why\n0 a\\boxed.jpg\n3\tempty.jpg\n")
    assert [e.path.stem for e in apply_repeats([file], examples)] == [*["empty"] * 3, "boxed"]
    (later := tmp_path / "later.txt").write_text("2 empty.jpg")
    assert [e.path.stem for e in apply_repeats([file, later], examples)] == [
        *["empty"] * 2,
        "boxed",
    ]
    file.write_text("0 boxed.jpg")
    with pytest.raises(InputError, match="line 1: 2 training pictures"):
        apply_repeats([file], examples)


def test_the_copies_of_one_photo_are_held_out_together(tmp_path):
    for name in (f"{photo}_jpg.rf.{copy}" for photo in range(20) for copy in "abc"):
        Image.new("RGB", (8, 8)).save(tmp_path / f"{name}.jpg")
        (tmp_path / f"{name}.txt").write_text("0 0.5 0.5 0.5 0.5")
    (tmp_path / "classes.txt").write_text("smoke")
    train, val = (
        {example.path.name.partition("_")[0] for example in Dataset(tmp_path).examples(split)}
        for split in ("train", "val")
    )
    assert val and not train & val
