"""`offbin` with no command."""

from typing import Annotated

import typer


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"offbin {version('offbin')}")
        raise typer.Exit


def about(
    _version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Wrap, inspect, extract and resolve offload (fat) binaries.

    The exit status is 0 for yes, 1 for no, and 2 for an error.
    """
