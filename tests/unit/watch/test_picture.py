import cv2
import numpy as np
import pytest
from av.video.reformatter import VideoReformatter

from plumewatch.cameras.recordings import every_frame
from plumewatch.vision.pictures import resize
from plumewatch.watch.picture import Outline, PictureCheck
from plumewatch_models.data.conditions import blotches, grain, h264, infrared, to_pixels
from tests.support.footage import yard_pictures

YARD = resize(yard_pictures(0, 1)[0], 216, 384)
RNG = np.random.default_rng(0)
SPOILT = {
    "covered": to_pixels(90 + 12 * blotches(YARD.shape, 3, RNG))[..., None].repeat(3, 2),
    "too_dark": YARD // 30,
    "too_bright": 255 - (255 - YARD) // 30,
    "out_of_focus": cv2.GaussianBlur(YARD, (0, 0), 4),
    "turned_away": np.ascontiguousarray(YARD[::-1, ::-1]),
}


def show(check, picture, from_s, to_s, noise=1.0):
    """The troubles that stood, in order."""
    seen = []
    for time_s in np.arange(from_s, to_s, 2.0):
        shown = picture(time_s) if callable(picture) else picture
        check.observe(time_s, cv2.cvtColor(grain(shown, noise, RNG), cv2.COLOR_RGB2GRAY))
        seen.append(check.trouble)
    return list(dict.fromkeys(seen))


@pytest.mark.parametrize("trouble", SPOILT)
def test_each_fault_comes_within_a_minute_outlasts_a_restart_and_ends(trouble):
    check = PictureCheck(2)
    assert (
        show(check, YARD, 0, 20) + show(check, SPOILT[trouble], 20, 40) + show(check, YARD, 40, 50)
        == [None] * 3
    )
    assert show(check, SPOILT[trouble], 50, 100) == [None, trouble]
    again = PictureCheck(2, Outline.from_bytes(check.usual.to_bytes()), check.trouble)
    assert show(again, SPOILT[trouble], 0, 600) == [trouble]
    assert show(again, YARD, 600, 620) == [trouble, None]


def test_a_turn_to_a_darker_place_is_a_fault_and_a_lookout_takes_its_time():
    check = PictureCheck(2)
    assert show(check, YARD, 0, 20) + show(check, SPOILT["turned_away"] // 3, 20, 70) == [
        None,
        None,
        "turned_away",
    ]
    tower = PictureCheck(30)
    assert show(tower, SPOILT["too_dark"], 0, 300) + show(tower, SPOILT["too_dark"], 300, 600) == [
        None,
        None,
        "too_dark",
    ]


def test_a_frozen_picture_is_a_fault():
    assert show(PictureCheck(2), h264(YARD, 28), 0, 50, noise=0) == [None, "frozen"]


def test_dusk_and_the_switch_to_infrared_are_no_faults():
    check = PictureCheck(2)
    assert show(check, lambda t: (YARD * (1 - t / 1500)).astype(np.uint8), 0, 1200) == [None]
    assert show(check, cv2.GaussianBlur(infrared(YARD, RNG), (0, 0), 0.7), 1200, 1500) == [None]
    assert show(check, YARD, 1500, 1600) == [None]


def test_no_quiet_clip_has_a_fault_even_played_round_for_two_minutes(shared_data, detector):
    for clip in sorted((shared_data / "clips/quiet").glob("*.mp4")):
        greys, check = [], PictureCheck(2)
        for frame in every_frame(clip):
            if frame.time_s >= 2 * len(greys):
                fit = detector.fit(*frame.shape)
                greys.append(
                    cv2.cvtColor(
                        frame.scaled(fit.height, fit.width, VideoReformatter()), cv2.COLOR_RGB2GRAY
                    )
                )
        for number in range(max(60, len(greys))):
            check.observe(2 * number, greys[number % len(greys)])
            assert check.trouble is None, clip.name
