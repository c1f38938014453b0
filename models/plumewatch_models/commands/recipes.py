"""`plumewatch recipes`."""

from typing import Annotated

import typer

from plumewatch_models.commands.common import Overrides, needs_train_extra


def recipes(
    name: Annotated[
        str | None, typer.Argument(help="Print this recipe whole, as a file to copy and change.")
    ] = None,
    classes: Annotated[int, typer.Option(min=1, max=1000, help="Count for this many classes.")] = 2,
    overrides: Overrides = None,
) -> None:
    """List the detectors that can be trained, with their parameters and GFLOPs."""
    with needs_train_extra():
        import yaml

        from plumewatch_models.networks.detector import measure_size
        from plumewatch_models.recipes import load_recipe, shipped_recipes

    if name:
        fields = load_recipe(name, overrides or ()).model_dump(mode="json")
        print(yaml.safe_dump(fields, sort_keys=False, default_flow_style=False), end="")
        return
    for shipped in shipped_recipes():
        recipe = load_recipe(shipped, overrides or ())
        parameters, gflops = measure_size(recipe, classes)
        size = f"{parameters / 1e6:5.1f} M {gflops:6.1f} GFLOPs at {recipe.size_px}"
        print(f"{shipped:20}{size}  {recipe.description}")
