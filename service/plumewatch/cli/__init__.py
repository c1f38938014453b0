"""The `plumewatch` command. Results go to standard output, all else to standard error."""

import io
import pkgutil
import sys
from typing import Annotated

import typer

from plumewatch import __version__
from plumewatch.container import forget_service_link
from plumewatch.errors import PlumewatchError
from plumewatch.logs import configure_logging

# By name, since their packages build on this one. Each loads without the `train` extra.
_TRAINING_COMMANDS = (
    "plumewatch_models.commands.recipes:recipes",
    "plumewatch_export.commands:train",
    "plumewatch_export.verifier_command:train_verifier",
    "plumewatch_models.commands.synth:synth",
    "plumewatch_export.commands:export",
    "plumewatch_models.commands.evaluate:evaluate",
    "plumewatch_models.commands.ablate:ablate",
)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A file's name need not be valid in the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _run()
    except KeyboardInterrupt:
        sys.exit(130)


def _run() -> None:
    # Imported here because a worker process imports this module too, and needs none of them.
    from plumewatch.cli import (
        alerts,
        backup,
        bands,
        bench,
        cameras,
        copy_database,
        cut,
        dataset,
        demo,
        detect,
        doctor,
        forget_secrets,
        nodes,
        replay,
        scan,
        serve,
        sign_in,
    )
    from plumewatch.cli.common import complain

    configure_logging()
    forget_service_link()
    # A traceback with its local variables could show a password.
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_root)
    for command in (
        serve.serve,
        demo.demo,
        sign_in.sign_in,
        alerts.alerts,
        doctor.doctor,
        bench.bench,
        detect.detect,
        replay.replay,
        dataset.dataset,
        backup.backup,
        copy_database.copy_database,
        forget_secrets.forget_secrets,
        scan.scan,
        bands.bands,
        cut.cut,
    ):
        app.command()(command)
    for name in _TRAINING_COMMANDS:
        app.command()(pkgutil.resolve_name(name))
    app.add_typer(cameras.app, name="cameras")
    app.add_typer(nodes.app, name="nodes")
    try:
        app(prog_name="plumewatch")
    except (PlumewatchError, OSError) as error:
        complain(error)
        sys.exit(1)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"plumewatch {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Real-time smoke and fire detection for ordinary cameras."""
