import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plumewatch.vision.boxes import overlap
from tests.support.scene import RULES, Scene, texture

HEIGHT, WIDTH = 216, 384
ORANGE, WHITE = (255, 150, 30), (255, 255, 255)
GROUND = np.dstack([texture(np.random.default_rng(0), HEIGHT, WIDTH, 30) // 2] * 3)


def view(*spots, colour=ORANGE):
    """Each spot is (x, y, height) in pixels, and 3 wide."""
    picture = GROUND.copy()
    for x, y, height in spots:
        picture[y - height : y, x : x + 3] = colour
    return picture


def flame(number, x=200, y=100):
    return x, y, 3 + number % 2


def crops(judge, views):
    """What each look that had a crop was aimed at, by its time."""
    picked = {2 * n: judge.pick_for_crop(2 * n, picture) for n, picture in enumerate(views)}
    return {time_s: box for time_s, box in picked.items() if box}


def is_at(box, x=200, y=100):
    return overlap(box, ((x - 1) / WIDTH, (y - 5) / HEIGHT, (x + 4) / WIDTH, y / HEIGHT)) > 0


@given(st.integers(0, WIDTH - 3), st.integers(4, HEIGHT), st.sampled_from([ORANGE, WHITE]))
@settings(max_examples=30)
def test_a_speck_that_flickers_in_place_gets_a_crop_at_its_second_look(x, y, colour):
    picked = crops(Scene().judge, [view(flame(n, x, y), colour=colour) for n in range(2)])
    assert list(picked) == [2]
    assert is_at(picked[2], x, y)


@pytest.mark.parametrize(
    "spot", [lambda n: flame(0), lambda n: flame(n, 20 + 12 * n)], ids=["lamp", "tail light"]
)
def test_what_holds_still_or_passes_gets_none(spot):
    assert crops(Scene().judge, [view(spot(n)) for n in range(20)]) == {}


def test_a_beacon_is_seldom_looked_at_again_and_leaves_a_fire_its_turn():
    views = [view(flame(n, 50), *[flame(n)] * (n >= 55)) for n in range(60)]
    picked = crops(Scene().judge, views)
    assert [time_s for time_s, box in picked.items() if is_at(box)] == [112]
    assert len(picked) <= 4


def test_a_new_weak_glint_goes_before_any_number_of_strong_old_ones():
    def street(n):
        picture = view(*(flame(n, x, y) for x in range(10, 380, 25) for y in range(20, 216, 25)))
        if n >= 300:
            picture[97 - n % 2 : 100, 197:200] = (170, 100, 30)
        return picture

    picked = crops(Scene().judge, [street(n) for n in range(308)])
    assert any(is_at(box, 197) for time_s, box in picked.items() if time_s >= 600)


@given(st.lists(st.floats(-100, 100), min_size=10, max_size=40))
@settings(max_examples=15)
def test_a_picture_full_of_glints_keeps_to_the_budget_however_time_jumps(times_s):
    judge, rng = Scene().judge, np.random.default_rng(0)
    noise = (rng.integers(0, 256, GROUND.shape, np.uint8) for _ in times_s)
    taken = sum(bool(judge.pick_for_crop(*look)) for look in zip(times_s, noise, strict=True))
    assert taken <= 2 + np.abs(np.diff(times_s)).sum() / RULES.glint_interval_s


@pytest.mark.parametrize(
    "policy",
    [{"labels": ["smoke"]}, {"min_size": 0.1}, {"exclude": [[[0.4, 0], [0.7, 0], [0.55, 1]]]}],
)
def test_what_could_not_alert_gets_none(policy):
    assert crops(Scene(**policy).judge, [view(flame(n)) for n in range(4)]) == {}


def test_a_view_of_another_shape_starts_afresh():
    views = [view(flame(0))[:150], view(flame(1)), view(flame(2))]
    assert list(crops(Scene().judge, views)) == [4]
