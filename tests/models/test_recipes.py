from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.nn import functional

from plumewatch.errors import InputError
from plumewatch_models.grids import load_grid, shipped_grids
from plumewatch_models.networks.anchors import select_features
from plumewatch_models.networks.detector import Network, measure_size
from plumewatch_models.networks.mish import Mish
from plumewatch_models.networks.predictions import cell_centres
from plumewatch_models.recipes import load_recipe, shipped_recipes
from plumewatch_models.recipes.schema import AnchorSpec
from plumewatch_models.training.clustering import fit_anchors
from tests.support.commands import run_here


@pytest.mark.parametrize(
    ("name", "millions"),
    [("yolov5n", 1.9), ("yolov5s", 7.2), ("yolov5m", 21.2), ("yolov5l", 46.5), ("yolov5s-vit", 12)],
)
def test_sizes_are_those_of_the_papers(name, millions):
    assert measure_size(load_recipe(name), 80)[0] / 1e6 == pytest.approx(millions, rel=0.05)


def test_recipes_lists_each_by_name_and_prints_one_that_can_be_copied(tmp_path):
    lines = run_here("recipes").stdout.splitlines()
    assert [line.split()[0] for line in lines] == list(shipped_recipes())
    assert all("GFLOPs" in line for line in lines)
    (tmp_path / "mine.yaml").write_text(run_here("recipes", "yolov5m-smoke").stdout)
    assert load_recipe(str(tmp_path / "mine.yaml")) == load_recipe("yolov5m-smoke")


@pytest.mark.parametrize(
    "override",
    [
        "neck.kind=bifpn",
        "neck.cot=true",
        "attention.spp=se",
        "attention.spp=cbam",
        "attention.scales=cbam",
        "head.refine=true",
        "head.kind=anchor-free",
        "backbone.name=mobilenetv3_small_100",
        "backbone={kind: vit, layers: 2, dim: 32, heads: 4}",
    ],
)
def test_each_part_is_switched_on_alone_and_all_of_it_learns(override):
    plain, network = (Network(load_recipe("yolov5n", o), 2) for o in ([], [override]))
    assert set(network.state_dict()) - set(plain.state_dict())
    predictions = network(torch.randint(255, (2, 64, 96, 3), dtype=torch.uint8))
    refined = getattr(predictions, "refinement", None)
    (
        predictions.boxes.sum() + predictions.scores.sum() + (refined.boxes.sum() if refined else 0)
    ).backward()
    assert [name for name, weight in network.named_parameters() if weight.grad is None] == []


def test_feature_selection_on_an_anchor_of_three_cells_is_a_plain_convolution():
    features, kernel = torch.randn(2, 4, 5, 7), torch.randn(3, 6, 4, 3, 3)
    votes = torch.einsum("bchw,akcyx->bayxkhw", features, kernel).flatten(1, 4)
    middles = cell_centres(features, 8).repeat_interleave(3, 0).expand(2, -1, -1)
    selected = select_features(votes, middles, torch.full_like(middles, 24), 8)
    plain = functional.conv2d(features, kernel.flatten(0, 1), padding=1) / 9
    wanted = plain.flatten(2).transpose(1, 2).reshape(2, -1, 6)
    torch.testing.assert_close(selected, wanted, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_quick_mish_has_pytorchs_values_and_slopes(dtype):
    x = torch.cat([torch.linspace(-12, 12, 2001), torch.tensor([-200.0, 200.0])])
    x = x.to(dtype).requires_grad_()
    own, theirs = Mish()(x), functional.mish(x)
    torch.testing.assert_close(own, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(y.sum(), x) for y in (own, theirs)))


def test_a_vit_gives_the_same_features_in_bfloat16():
    torch.manual_seed(0)
    backbone = Network(load_recipe("yolov5s-vit", ["backbone.layers=2"]), 2).backbone.eval()
    pixels = torch.rand(2, 3, 64, 96)
    with torch.autocast("cpu", torch.bfloat16):
        rough = backbone(pixels)
    for low, full in zip(rough, backbone(pixels), strict=True):
        torch.testing.assert_close(low.float(), full, atol=0.05, rtol=0)


def test_a_reduced_vit_starts_from_the_first_imagenet_layers():
    recipe = load_recipe("yolov5s-vit-reduced")
    short, whole = (
        Network(r, 2, download=True).backbone.body.blocks
        for r in (recipe, load_recipe("yolov5s-vit-reduced", ["backbone.layers=12"]))
    )
    assert len(short) == 6
    torch.testing.assert_close(short.state_dict(), whole[:6].state_dict())


@pytest.mark.parametrize(
    ("override", "words"),
    [
        ("schedule.epoch=3", "schedule.epoch: Extra"),
        ("size_px=100", "32"),
        ("size_px", "like"),
        ("backbone.heads=7", "multiple of heads"),
        ("augment.scale=[2, 1]", "smaller number"),
        ("loss.box=iou", "focal-eiou"),
        ("schedule.learning_rate=.inf", "finite"),
    ],
)
def test_a_bad_override_is_named(override, words):
    with pytest.raises(InputError, match=words):
        load_recipe("yolov5s-vit", [override])


@pytest.mark.parametrize("name", shipped_grids())
def test_the_rows_of_a_shipped_grid_all_differ_even_when_narrowed(name):
    grid = load_grid(name).with_narrow_rows()
    recipes = [load_recipe(row.recipe, [*row.set, *grid.narrow]) for row in grid.rows.values()]
    texts = [recipe.model_dump_json(exclude={"description"}) for recipe in recipes]
    assert len(set(zip(texts, (row.data for row in grid.rows.values()), strict=True))) == len(texts)


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("paper1-table2", "attention.scales augment.mosaic_pictures head.clustering head.refine"),
        ("paper2-table1", "backbone schedule.backbone_rate schedule.learning_rate"),
        ("paper3-table5", "activation attention.spp"),
    ],
)
def test_a_full_method_differs_from_its_baseline_only_as_the_docs_say(name, changes):
    grid = load_grid(name).with_narrow_rows()
    rows = grid.rows["YOLOv5m" if "paper1" in name else "YOLOv5s"], grid.rows["Full"]
    plain, full = (load_recipe(r.recipe, [*r.set, *grid.narrow]).model_dump() for r in rows)
    differing = {key for key in full if full[key] != plain[key]} - {"description"}
    for key in differing & {"attention", "augment", "head", "schedule"}:
        differing ^= {key} | {f"{key}.{k}" for k in full[key] if full[key][k] != plain[key][k]}
    assert differing == set(changes.split())


def test_mish_the_attention_ratio_and_the_fusion_reach_the_network():
    def size(*overrides):
        return measure_size(load_recipe("yolov5n", overrides), 2)[0]

    kinds = {type(module) for module in Network(load_recipe("yolov5s-se-mish"), 2).modules()}
    assert Mish in kinds and torch.nn.LeakyReLU not in kinds
    assert size("attention.spp=se", "attention.ratio=8") > size("attention.spp=se")
    assert size("head.refine=true") > size("head.refine=true", "head.fusion=false")


def test_k_means_plus_plus_finds_rare_sizes_that_one_random_start_misses():
    sides = np.array([(4 * 6**x, 4 * 6**y) for x in range(3) for y in range(3)], float)
    objects = np.pad(np.repeat(sides, [1920, *[10] * 8], 0), ((0, 0), (2, 1)))
    batches = SimpleNamespace(at=lambda _: [SimpleNamespace(objects=objects)])

    def worst_ratio(clustering, seed):
        spec = AnchorSpec(kind="anchors", clustering=clustering)
        anchors = fit_anchors(batches, spec, seed).view(-1, 1, 2).numpy()
        return np.exp(abs(np.log(anchors / sides)).max(2).min(0).max())

    assert max(worst_ratio("k-means++", seed) for seed in range(3)) < 1.1
    assert max(worst_ratio("k-means", seed) for seed in range(3)) > 2
