"""`offbin cc`."""

from typing import Annotated

import typer

from ...bundler.compiling.cc.launcher import cc

# All that follows the compiler's name is the compiler's.
CONTEXT = {"allow_interspersed_args": False}


def command(
    words: Annotated[list[str], typer.Argument(metavar="COMPILER ARG", help="The command to run.")],
) -> int:
    """Run a SYCL compile or link with add-on images switched on.

    The exit status is the compiler's.

    Example: offbin cc icpx -fsycl app.cpp -o app
    """
    return cc(words)
