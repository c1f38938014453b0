import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plumewatch.judgement.cues import Crop, FrameHistory, GreyFrame, unexplained_share
from plumewatch.judgement.judge import AlertState
from plumewatch.vision.pictures import resize
from plumewatch.vision.tiles import crop
from tests.support.scene import BESIDE, HERE, LARGE, RULES, Scene, Still, fire, smoke, texture

BOX = (0.4, 0.4, 0.6, 0.6)
seeds = st.integers(0, 10_000)


def views(seed):
    rng = np.random.default_rng(seed)
    return texture(rng, 200, 300, 10), texture(rng, 200, 300, 10)


@given(seeds, st.floats(-8, 8), st.floats(-8, 8), st.floats(0.3, 1.2), st.floats(0, 15))
def test_shake_drift_fog_and_light_are_no_motion(seed, x, y, gain, veil):
    ground, _ = views(seed)
    moved = cv2.warpAffine(ground, np.array([[1, 0, x], [0, 1, y]]), (300, 200))
    assert unexplained_share(cv2.convertScaleAbs(moved, alpha=gain, beta=veil), ground, BOX) < 0.01


@given(seeds, st.integers(-8, 8))
def test_a_change_of_shape_is_motion_however_the_camera_shakes(seed, shake_px):
    ground, other = views(seed)
    now = ground.copy()
    now[85:115, 130:170] = other[85:115, 130:170]
    assert unexplained_share(np.roll(now, shake_px, 1), ground, BOX) > RULES.smoke_motion


@given(st.lists(st.floats(0, 1), min_size=4, max_size=4), st.integers(1, 60), st.integers(1, 60))
def test_any_box_in_any_view_has_a_share(corners, height, width):
    (x1, x2), (y1, y2) = sorted(corners[:2]), sorted(corners[2:])
    assert 0 <= unexplained_share(*(v[:height, :width] for v in views(0)), (x1, y1, x2, y2)) <= 1


def test_slow_smoke_shows_only_against_an_old_view():
    (ground, _), memory = views(0), FrameHistory(35)
    plume = cv2.GaussianBlur(
        cv2.circle(np.zeros((200, 300), np.float32), (150, 100), 14, 1, -1), (0, 0), 4
    )
    for time_s in range(0, 42, 2):
        cover = plume * time_s / 60
        memory.add(GreyFrame(time_s, (ground * (1 - cover) + 230 * cover).astype(np.uint8)))
    assert memory.motion(BOX, 1.5) == 0
    assert memory.slow_motion(BOX, 0) > RULES.smoke_motion
    memory.add(GreyFrame(42, ground[:100]))
    assert memory.motion(BOX, 1.5) is None


SPECK = (0.495, 0.49, 0.505, 0.51)


def cropped_view(time_s, picture, left):
    pixels, region = crop(picture, (left, 0.4, left + 0.2, 0.6))
    return GreyFrame(time_s, resize(picture[..., None], 216, 384)[..., 0], Crop(region, pixels))


@given(seeds, st.floats(0.33, 0.47), st.floats(0.33, 0.47), st.booleans())
@settings(max_examples=20)
def test_a_speck_is_judged_by_its_crops_wherever_they_lie(seed, left, next_left, flickers):
    rng, memory = np.random.default_rng(seed), FrameHistory(35)
    picture = texture(rng, 1080, 1920, 10)
    for time_s, start in enumerate((left, next_left)):
        if flickers:
            picture = picture.copy()
            picture[530:550, 950:970] = texture(rng, 20, 20, 4)
        memory.add(cropped_view(time_s, picture, start))
    assert (memory.motion(SPECK, 0.5) > RULES.flame_motion) == flickers


def test_crops_from_before_a_change_of_resolution_are_not_compared():
    picture, memory = texture(np.random.default_rng(0), 1080, 1920, 40), FrameHistory(35)
    memory.add(cropped_view(0, picture, 0.4))
    memory.add(cropped_view(1, cv2.resize(picture, (1280, 720)), 0.4))
    assert memory.motion(SPECK, 0.5) is None


def test_a_speck_that_seemed_still_from_afar_is_tried_when_it_gets_a_crop():
    scene, picture = Scene(), texture(np.random.default_rng(0), 1080, 1920, 40)
    for time_s in range(0, 62, 2):
        view = cropped_view(time_s, picture, 0.4)
        assert not (time_s > 10 and scene.judge.watching)
        score, taken = (0.55, view.crop) if time_s == 60 else (0.3, None)
        scene.judge.observe(time_s, [fire(SPECK, score)], view.grey, taken)
    assert scene.judge.watching


@pytest.mark.parametrize("label", ["fire", "smoke"])
def test_what_holds_still_is_not_even_watched_unless_the_detector_is_sure(label):
    scene = Scene()
    assert scene.show(300, Still(label, RULES.still_score - 0.02, HERE)) == []
    assert scene.watched_s < 5
    assert Scene().show(20, Still(label, 0.8, HERE)) == ["opened 1"]


def test_a_passer_by_does_not_make_a_grey_floor_smoke_but_lasting_smoke_there_alerts():
    scene, floor = Scene(), Still("smoke", 0.45, HERE)
    assert scene.show(60, floor) + scene.show(3, smoke(score=0.45)) + scene.show(60, floor) == []
    assert scene.show(30, smoke(score=0.45)) == ["opened 1"]


@pytest.mark.parametrize("arrives_s", [20, 23, 60, 61.5])
def test_a_grey_van_that_parks_is_no_smoke(arrives_s):
    scene = Scene()
    assert scene.show(arrives_s) + scene.show(1, smoke(score=0.4)) == []
    assert scene.show(120, Still("smoke", 0.4, HERE)) == []


def test_a_blinking_lamp_is_no_flame():
    scene = Scene()
    lamp = Still("fire", 0.6, HERE)
    assert [f for n in range(200) for f in scene.look(n / 4, *[lamp] * (n % 3 > 0))] == []


def test_a_plume_in_front_of_a_grey_wall_alerts_whether_or_not_the_wall_was_dismissed():
    plume = smoke((0.3, 0.3, 0.38, 0.42), 0.55)
    for score, before in ((0.4, []), (0.8, ["opened 1"])):
        scene, wall = Scene(), Still("smoke", score, (0, 0, 1, 0.6))
        assert scene.show(60, wall) == before
        if before:
            scene.review(AlertState.RESOLVED, dismissed_for_s=3600)
            assert scene.show(30, wall) == []
        assert scene.show(6, wall, plume)[:1] == [f"opened {1 + len(before)}"]


def test_what_holds_still_where_a_fire_was_does_not_keep_its_alert():
    scene, soot = Scene(), (Still("smoke", 0.35, BESIDE), Still("fire", 0.2, HERE))
    assert scene.show(10, fire(), soot[0]) == ["opened 1"]
    assert scene.show(RULES.settled_after_s + RULES.resolve_after_s + 10, *soot) == ["ended 1"]


@pytest.mark.parametrize(("sway", "hertz"), [(0.025, 0.3), (0.025, 0.5), (0.03, 0.5)])
def test_a_faint_flame_on_a_swaying_camera_alerts(sway, hertz):
    scene, flame = Scene(), np.array([0.5, 0.5, 0.54, 0.56])
    for time_s in np.arange(0, 20, 0.25):
        shift = sway * np.sin(2 * np.pi * hertz * time_s)
        scene.look(time_s, fire(tuple(np.add(flame, (shift, 0, shift, 0))), 0.45))
    assert [f.change for _, f in scene.log][:1] == ["opened"]


@pytest.mark.parametrize(
    ("preset", "step_s", "thing", "score"),
    [("site", 0.25, fire, 0.7), ("site", 0.25, smoke, 0.45), ("lookout", 60, smoke, 0.2)],
)
def test_a_clear_flame_or_any_smoke_alerts_though_it_moves(preset, step_s, thing, score):
    scene = Scene(preset=preset)
    for n in range(24):
        scene.look(n * step_s, thing((0.1 + n / 50, 0.5, 0.2 + n / 50, 0.6), score))
    assert [f.change for _, f in scene.log][:1] == ["opened"]


def test_a_crop_inside_a_large_box_does_not_speak_for_it():
    assert not Crop((0.4, 0.4, 0.6, 0.6)).holds((0, 0, 1, 1))


def test_a_small_faint_thing_with_motion_is_given_a_second_look():
    scene, speck = Scene(), (0.5, 0.5, 0.56, 0.58)
    scene.show(3, fire(speck, RULES.track_score))
    assert scene.judge.crops.candidate == pytest.approx(speck)
    assert scene.show(20, fire(speck, RULES.track_score)) == []
    large = Scene()
    large.show(3, fire(LARGE, RULES.track_score))
    assert (large.judge.crops.candidate, large.watched_s) == (None, 0)


@pytest.mark.parametrize(
    "real",
    [fire(), fire((0.24, 0.7, 0.28, 0.76)), smoke(BESIDE)],
    ids=["flame on it", "flame beside it", "smoke"],
)
@pytest.mark.parametrize("state", [AlertState.ACKNOWLEDGED, AlertState.RESOLVED])
def test_a_real_flame_is_not_lost_in_a_judged_lamp(state, real):
    scene, lamp = Scene(), Still("fire", 0.8, HERE)
    assert scene.show(30, lamp) == ["opened 1"]
    scene.review(state, dismissed_for_s=3600)
    assert scene.show(30, lamp) + scene.show(1, fire()) + scene.show(30, lamp) == []
    expected = "opened 2" if state is AlertState.RESOLVED else "escalated 1"
    assert scene.show(10, lamp, real)[:1] == [expected]


def test_a_new_flame_beside_an_acknowledged_one_escalates_once():
    scene = Scene()
    scene.show(10, fire())
    scene.review(AlertState.ACKNOWLEDGED)
    assert scene.show(60, fire(), fire(BESIDE)) == ["escalated 1"]
