import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plumewatch.assets import SHIPPED_CHANGE_MODEL, SHIPPED_MODEL, SHIPPED_VERIFIER
from plumewatch.errors import ModelError
from plumewatch.judgement.rules import Rules
from plumewatch.vision.changes import ChangeDetector
from plumewatch.vision.detector import ModelFile
from plumewatch.vision.verifier import CROP_PX, Verifier, cut, region_of
from tests.support.footage import yard_pictures

SPANS = st.tuples(st.floats(0, 1), st.floats(0, 1)).map(sorted)


@given(SPANS, SPANS, st.integers(1, 300), st.integers(1, 300))
def test_a_crop_lies_in_the_picture_and_holds_its_box(xs, ys, height, width):
    box = (xs[0], ys[0], xs[1], ys[1])
    region = np.array(region_of(box, height, width))
    assert (region[:2] >= 0).all() and (region[2:] <= 1 + 1e-9).all()
    assert (region[:2] <= np.add(box[:2], 1e-9)).all()
    assert (region[2:] >= np.subtract(box[2:], 1e-9)).all()
    assert cut(np.zeros((height, width, 3), np.uint8), box).shape == (CROP_PX, CROP_PX, 3)


def test_the_shipped_verifier_tells_the_fire_from_its_place_in_any_batch(detector, fire_picture):
    assert SHIPPED_VERIFIER.stat().st_size + SHIPPED_CHANGE_MODEL.stat().st_size <= 30e6
    verifier = Verifier(ModelFile.read(SHIPPED_VERIFIER))
    box = next(found.box for found in detector.detect(fire_picture) if found.label == "fire")
    crops = [cut(picture, box) for picture in (fire_picture, yard_pictures(0, 1)[0])]
    burning, calm = verifier.judge(crops)
    assert min(burning.logit, burning.flame_logit) > Rules.back_logit
    assert calm.logit < Rules.accept_logit
    assert verifier.probability(calm, 0.3) < 0.5 < verifier.probability(burning, 0.3)
    assert verifier.judge(crops[1:])[0].logit == pytest.approx(calm.logit, abs=0.01)


@pytest.mark.parametrize("shape", [(216, 384), (384, 216), (31, 500), (1, 1), (768, 1024)])
def test_an_unchanged_view_of_any_shape_proposes_nothing(shape):
    view = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    assert ChangeDetector(ModelFile.read(SHIPPED_CHANGE_MODEL)).detect(view, view) == []


@pytest.mark.parametrize(
    ("kind", "path"), [(Verifier, SHIPPED_MODEL), (ChangeDetector, SHIPPED_VERIFIER)]
)
def test_a_model_of_another_kind_is_refused(kind, path):
    with pytest.raises(ModelError, match="of another kind"):
        kind(ModelFile.read(path))
