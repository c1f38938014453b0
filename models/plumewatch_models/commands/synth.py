"""`plumewatch synth`."""

from pathlib import Path
from typing import Annotated

import typer

from plumewatch.files import check_new_folder
from plumewatch_models.commands.common import needs_train_extra, track


def synth(
    backgrounds: Annotated[
        Path,
        typer.Argument(
            help="A folder of pictures without smoke or fire, or a dataset's data.yaml."
        ),
    ],
    out: Annotated[Path, typer.Option(help="A new folder for the dataset.", file_okay=False)],
    count: Annotated[int, typer.Option(min=2, max=1_000_000, help="Pictures to make.")] = 1000,
    flames: Annotated[
        Path | None,
        typer.Option(help="Cut real flames from this dataset's train.", show_default="drawn ones"),
    ] = None,
    smoke_video: Annotated[
        list[Path] | None,
        typer.Option(
            help="Cut smoke from this video of a fixed camera, which begins before the smoke.",
            show_default="drawn plumes",
        ),
    ] = None,
    repeats: Annotated[
        list[Path] | None,
        typer.Option(help="As for train: pictures to leave out, or to use more often."),
    ] = None,
    val_share: Annotated[
        float, typer.Option(min=0, max=0.5, help="Share of the backgrounds kept for val.")
    ] = 0.1,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Lay smoke, flames and look-alikes over your own backgrounds, as a labelled dataset."""
    with needs_train_extra():
        from plumewatch_models.synth.photos.stock import gather_backgrounds, gather_stock
        from plumewatch_models.synth.photos.writer import write_dataset

    check_new_folder(out)
    paths = gather_backgrounds(backgrounds, repeats or ())
    stock = gather_stock(flames, smoke_video or (), repeats or (), track)
    write_dataset(paths, stock, out, count, val_share, seed, track)
    print(f"{out / 'data.yaml'}: {count} pictures; look at {out / 'sheet.jpg'}")
