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
    """Package, debug and select the GPU code in SYCL, HIP, CUDA and OpenMP binaries.

    To see what a file holds, start with `offbin ls FILE`. `offbin COMMAND --help` has each
    command's options and an example. The exit status is 0 for yes, 1 for no, and 2 for an error.
    """
