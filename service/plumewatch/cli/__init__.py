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

# By name, so that a command loads no other, and since the training packages build on this one.
# Each loads without any extra.
_COMMANDS = {
    "serve": "plumewatch.cli.serve:serve",
    "demo": "plumewatch.cli.demo:demo",
    "sign-in": "plumewatch.cli.sign_in:sign_in",
    "alerts": "plumewatch.cli.alerts:alerts",
    "doctor": "plumewatch.cli.doctor:doctor",
    "bench": "plumewatch.cli.bench:bench",
    "detect": "plumewatch.cli.detect:detect",
    "replay": "plumewatch.cli.replay:replay",
    "dataset": "plumewatch.cli.dataset:dataset",
    "backup": "plumewatch.cli.backup:backup",
    "copy-database": "plumewatch.cli.copy_database:copy_database",
    "forget-secrets": "plumewatch.cli.forget_secrets:forget_secrets",
    "scan": "plumewatch.cli.scan:scan",
    "bands": "plumewatch.cli.bands:bands",
    "cut": "plumewatch.cli.cut:cut",
    "recipes": "plumewatch_models.commands.recipes:recipes",
    "train": "plumewatch_export.commands:train",
    "train-verifier": "plumewatch_export.verifier_command:train_verifier",
    "synth": "plumewatch_models.commands.synth:synth",
    "export": "plumewatch_export.commands:export",
    "evaluate": "plumewatch_models.commands.evaluate:evaluate",
    "ablate": "plumewatch_models.commands.ablate:ablate",
    "cameras": "plumewatch.cli.cameras:app",
    "nodes": "plumewatch.cli.nodes:app",
}


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A file's name need not be valid in the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _run()
    except KeyboardInterrupt:
        sys.exit(130)


def _run() -> None:
    # Imported here because a worker process imports this module too, and does not need it.
    from plumewatch.cli.common import complain

    configure_logging()
    forget_service_link()
    # A traceback with its local variables could show a password.
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_root)
    for name in [name for name in sys.argv[1:2] if name in _COMMANDS] or _COMMANDS:
        command = pkgutil.resolve_name(_COMMANDS[name])
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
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
