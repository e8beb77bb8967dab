"""`offbin cc`."""

from typing import Annotated

import typer

from ...bundler.compiling.cc.launcher import cc

# All that follows the compiler's name is the compiler's.
CONTEXT = {"allow_interspersed_args": False}


def command(
    words: Annotated[
        list[str], typer.Argument(metavar="COMPILER ARG", help="The compiler and its arguments.")
    ],
    jobs: Annotated[
        int | None,
        typer.Option(
            "--jobs",
            metavar="N",
            help="Run at most N tools at once. Default: $OFFBIN_JOBS, or else the number of cores.",
        ),
    ] = None,
    no_cache: Annotated[
        bool,
        typer.Option("--no-cache", help="Build every image afresh, and store none in the cache."),
    ] = False,
    device: Annotated[
        str | None,
        typer.Option(
            "--for",
            metavar="D",
            help="Make the program take this device's branches, whichever device it runs on.",
        ),
    ] = None,
) -> int:
    """Run a SYCL compile or link command, rebuilding only the images that changed.

    Calls of if_device_has and if_architecture_is become add-on images, among which the program
    chooses when it starts. The exit status is the compiler's.

    Example: offbin cc icpx -fsycl app.cpp -o app
    """
    return cc(words, jobs=jobs, cache=not no_cache, device=device)
