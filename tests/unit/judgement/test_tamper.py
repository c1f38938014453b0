from itertools import islice

import cv2
import numpy as np
import pytest
from av.video.reformatter import VideoReformatter

from benchmarks import spoiling
from benchmarks.picture_faults import first_fault
from plumewatch.cameras.recordings import every_frame
from plumewatch.judgement.tamper import Memory, TamperCheck
from plumewatch.judgement.tamper.signature import SceneSignature
from plumewatch.vision.pictures import resize
from plumewatch_models.data.conditions import blotches, grain, h264, infrared, to_pixels
from tests.support.footage import ROAD, yard_pictures

YARD = resize(yard_pictures(0, 1)[0], 216, 384)
LOOKS = [
    cv2.cvtColor(resize(frame.picture(), 216, 384), cv2.COLOR_RGB2GRAY)
    for frame in islice(every_frame(ROAD), 0, 90, 30)
]
SOUND = spoiling.playing(LOOKS)
RNG = np.random.default_rng(0)
SPOILT = {
    "covered": to_pixels(90 + 12 * blotches(YARD.shape, 3, RNG))[..., None].repeat(3, 2),
    "too_dark": YARD // 30,
    "too_bright": 255 - (255 - YARD) // 30,
    "out_of_focus": cv2.GaussianBlur(YARD, (0, 0), 4),
    "turned_away": np.ascontiguousarray(YARD[::-1, ::-1]),
}


def show(check, picture, from_s, to_s, noise=1.0):
    """The faults that were raised, in order."""
    seen = []
    for time_s in np.arange(from_s, to_s, 2.0):
        shown = picture(time_s) if callable(picture) else picture
        check.observe(time_s, cv2.cvtColor(grain(shown, noise, RNG), cv2.COLOR_RGB2GRAY))
        seen.append(check.fault)
    return list(dict.fromkeys(seen))


@pytest.mark.parametrize("kind", SPOILT)
def test_each_fault_comes_within_a_minute_outlasts_a_restart_and_ends(kind):
    check = TamperCheck(2)
    assert (
        show(check, YARD, 0, 20) + show(check, SPOILT[kind], 20, 40) + show(check, YARD, 40, 50)
        == [None] * 3
    )
    assert show(check, SPOILT[kind], 50, 100) == [None, kind]
    again = TamperCheck(2, Memory.from_bytes(check.memory.to_bytes()), check.fault)
    assert show(again, SPOILT[kind], 0, 600) == [kind]
    assert show(again, YARD, 600, 620) == [kind, None]


def test_a_turn_to_a_darker_place_is_a_fault_and_a_lookout_takes_its_time():
    check = TamperCheck(2)
    assert show(check, YARD, 0, 20) + show(check, SPOILT["turned_away"] // 3, 20, 70) == [
        None,
        None,
        "turned_away",
    ]
    tower = TamperCheck(30)
    assert show(tower, SPOILT["too_dark"], 0, 300) + show(tower, SPOILT["too_dark"], 300, 600) == [
        None,
        None,
        "too_dark",
    ]


def test_a_frozen_picture_is_a_fault():
    assert show(TamperCheck(2), h264(YARD, 28), 0, 50, noise=0) == [None, "frozen"]


def test_dusk_and_the_switch_to_infrared_are_no_faults():
    check = TamperCheck(2)
    assert show(check, lambda t: (YARD * (1 - t / 1500)).astype(np.uint8), 0, 1200) == [None]
    assert show(check, cv2.GaussianBlur(infrared(YARD, RNG), (0, 0), 0.7), 1200, 1500) == [None]
    assert show(check, YARD, 1500, 1600) == [None]


REASONS = {
    "card, plain": "placeholder",
    "card, logo": "placeholder",
    "card, bouncing": "placeholder",
    "frozen, fast": "frozen",
    "dark cover, left": "partly_covered",
    "pale cover, left": "partly_covered",
    "mostly black": "too_dark",
    "mostly white": "too_bright",
    "mostly blurred": "out_of_focus",
    "each by turns": "too_dark",
    "slow pan": "moving",
    "pan": "moving",
    "tour of 2, 10 s": "moving",
    "tour of 3, 6 s": "moving",
}


@pytest.mark.parametrize("name", REASONS)
def test_it_is_a_fault_within_a_minute_even_from_the_first_frame(name):
    film = spoiling.FAULTS[name](LOOKS)
    before = spoiling.aimed(lambda _: (0, 0.3), LOOKS) if REASONS[name] == "moving" else SOUND
    assert first_fault(film, 60, before)[1] == REASONS[name]
    assert first_fault(film, 60)[1] == REASONS[name]


@pytest.mark.parametrize("side", ["right", "top", "bottom", "corner"])
def test_a_cover_over_any_half_is_a_fault(side):
    assert first_fault(spoiling.covered(side, 12, LOOKS), 60, SOUND)[1] == "partly_covered"


@pytest.mark.parametrize("name", spoiling.HARMLESS)
def test_a_harmless_change_is_no_fault(name):
    for_s = 340 if name in ("dusk", "fog") else 60
    assert first_fault(spoiling.HARMLESS[name](LOOKS), for_s, SOUND)[1] is None


def test_a_still_room_whose_encoder_copies_its_frames_is_not_frozen():
    keyframes = [spoiling.noisy(LOOKS[0], number) for number in range(3)]
    for overlay in (spoiling.with_clock, lambda grey, _: grey):

        def film(time_s, overlay=overlay):
            return overlay(keyframes[time_s // 60], time_s)

        assert first_fault(film, 170, keyframe_gap_s=60)[1] is None
        assert first_fault(film, 170, keyframe_gap_s=2)[1] == "frozen"


@pytest.mark.parametrize("name", ["mostly black", "tour of 2, 10 s"])
def test_a_fault_that_comes_and_goes_is_one_fault_and_gives_no_all_clear(name):
    film, check, faults = spoiling.FAULTS[name](LOOKS), TamperCheck(2), []
    for time_s in range(0, 200, 2):
        check.observe(time_s, film(time_s))
        faults.append(check.fault)
        assert time_s < 60 or not check.is_sighted
    assert all(faults[30:])


def test_a_camera_that_burns_from_its_first_frame_gives_no_all_clear_once_it_is_turned():
    burning = [cv2.cvtColor(resize(p, 216, 384), cv2.COLOR_RGB2GRAY) for p in yard_pictures(10, 1)]
    for then, is_sighted in ((LOOKS[0], False), (cv2.cvtColor(YARD, cv2.COLOR_RGB2GRAY), True)):
        check = TamperCheck(2)
        for number, grey in enumerate([*burning[::4], then]):
            check.observe(2 * number, grey, calm=False)
        assert check.is_sighted == is_sighted


def test_a_sky_whose_clouds_never_come_back_is_no_fault():
    def clouds(time_s):
        shapes = np.random.default_rng(time_s).normal(128, 50, (18, 32))
        return spoiling.noisy(cv2.resize(shapes, (384, 216), interpolation=cv2.INTER_CUBIC), time_s)

    assert first_fault(clouds, 120)[1] is None
    assert first_fault(clouds, 60, SOUND)[1] is not None


def test_a_cover_stays_a_fault_when_the_light_changes():
    film, check = spoiling.covered("left", 12, LOOKS), TamperCheck(2)
    for time_s in range(-10, 70, 2):
        grey = SOUND(time_s) if time_s < 0 else film(time_s)
        check.observe(time_s, grey // 3 if time_s > 40 else grey)
    assert check.fault == "partly_covered"


def test_an_accepted_view_may_be_half_blank():
    masked = spoiling.covered("left", 0, LOOKS)
    check = TamperCheck(2, Memory.from_bytes(Memory(is_accepted=True).to_bytes()))
    for time_s in range(0, 60, 2):
        check.observe(time_s, masked(time_s))
        assert check.is_sighted


def test_the_signature_of_an_earlier_release_still_tells_a_turn_and_learns_the_rest():
    usual = SceneSignature.of(cv2.cvtColor(YARD, cv2.COLOR_RGB2GRAY))
    numbers = [usual.sharpness, usual.detail, usual.brightness, *usual.edges.ravel()]
    memory = Memory.from_bytes(np.array(numbers, "<f4").tobytes())
    assert show(TamperCheck(2, memory), SPOILT["turned_away"], 0, 40) == [None, "turned_away"]
    check, half = TamperCheck(2, memory), YARD.copy()
    half[:, :192] = 10
    assert show(check, YARD, 0, 6) + show(check, half, 6, 50) == [None, None, "partly_covered"]


def test_a_damaged_memory_is_an_empty_one():
    check = TamperCheck(2)
    show(check, YARD, 0, 4)
    whole = check.memory.to_bytes()
    for damaged in (whole[:-9], whole[:5], whole[:900] + b"rot" + whole[903:], b"", bytes(13836)):
        assert Memory.from_bytes(damaged) == Memory()


def test_no_quiet_clip_has_a_fault_even_played_round_for_two_minutes(shared_data, detector):
    for clip in sorted((shared_data / "clips/quiet").glob("*.mp4")):
        greys, check = [], TamperCheck(2)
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
            assert check.fault is None, clip.name
