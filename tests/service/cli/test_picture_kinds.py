"""`detect` and `replay` on what is neither a plain JPEG nor a video."""

import json

from PIL import Image

from tests.support.footage import yard_pictures
from tests.support.service import run


def test_a_fire_after_the_first_frame_or_page_is_found(tmp_path, fire_picture):
    calm, burning = Image.fromarray(yard_pictures(0, 1)[0]), Image.fromarray(fire_picture)
    calm.save(tmp_path / "a.webp", save_all=True, append_images=[burning], duration=500, method=0)
    calm.save(tmp_path / "b.tif", save_all=True, append_images=[burning])
    burning.save(tmp_path / "c.avif", speed=10)
    (tmp_path / "d.dng").touch()
    result = run("detect", tmp_path, "--json")
    assert "not looked at: 1 .dng" in result.stderr
    lines = map(json.loads, result.stdout.splitlines())
    assert [(line["time_s"], line.get("page"), bool(line["detections"])) for line in lines] == [
        (0, None, False),
        (0.5, None, True),
        (None, 1, False),
        (None, 2, True),
        (None, None, True),
    ]


def test_replay_plays_an_animation_and_refuses_a_still(invoke, tmp_path):
    first, *others = map(Image.fromarray, yard_pictures(10, 4)[::3])
    first.save(tmp_path / "a.webp", save_all=True, append_images=others, duration=200, method=0)
    first.save(tmp_path / "b.jpg")
    result = invoke("replay", tmp_path / "a.webp", tmp_path / "b.jpg", "--json")
    (line,) = map(json.loads, result.stdout.splitlines())
    assert (round(line["duration_s"]), len(line["alerts"])) == (4, 1)
    assert (result.returncode, "b.jpg is a still picture" in result.stderr) == (1, True)
