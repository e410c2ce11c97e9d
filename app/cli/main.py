"""The entry point of `digits`, and the one place where errors become exit codes."""

import sys
from importlib import import_module
from typing import Annotated

import typer

from app import __version__
from app.errors import DigitsError

# Each is a module of this package, whose `cli` holds the command of that name.
COMMANDS = ("serve", "predict", "read", "evaluate", "train", "sweep", "models", "doctor")


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"digit-server {__version__}")
        raise typer.Exit


def _digits(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Read handwritten digits: serve, predict, evaluate and train."""


def main() -> None:
    cli = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    cli.callback()(_digits)
    # Importing only the command that was asked for keeps start-up short.
    for name in [name for name in COMMANDS if name in sys.argv[1:2]] or COMMANDS:
        cli.add_typer(import_module(f"app.cli.{name}").cli)
    try:
        cli(prog_name="digits")
    except DigitsError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(
            f"Error: {error.filename}: {error.strerror}" if error.filename else f"Error: {error}"
        )
