"""`offbin cc`."""

from typing import Annotated

import typer

from ...bundler.compiling.cc.launcher import cc

# All that follows the compiler's name is the compiler's.
CONTEXT = {"allow_interspersed_args": False}


def command(
    words: Annotated[list[str], typer.Argument(metavar="COMPILER ARG", help="The command to run.")],
    jobs: Annotated[
        int | None,
        typer.Option(
            "--jobs", metavar="N", help="Run at most N tools at once. Default: the cores."
        ),
    ] = None,
    no_cache: Annotated[
        bool, typer.Option("--no-cache", help="Build every image, and keep none.")
    ] = False,
    device: Annotated[
        str | None,
        typer.Option("--for", metavar="D", help="Take this device's branches on any machine."),
    ] = None,
) -> int:
    """Run a SYCL compile or link, building only the images that changed.

    Conditional calls become add-on images. The exit status is the compiler's.

    Example: offbin cc icpx -fsycl app.cpp -o app
    """
    return cc(words, jobs=jobs, cache=not no_cache, device=device)
