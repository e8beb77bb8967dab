"""`offbin compress`."""

from functools import partial
from typing import Annotated

import typer

from ...bundler.targets.releases import named_runtimes
from ..options.common import Json, Runtimes, Verbose
from ..options.editing import DryRun, InPlace, Inputs, Outputs, Pin
from ..render.outcome import print_outcomes


def command(
    paths: Inputs,
    output: Outputs = None,
    level: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="The zstd compression level, 1 to 22. With a level, code that is already "
            "compressed is compressed again.",
        ),
    ] = None,
    runtimes: Runtimes = None,
    in_place: InPlace = False,
    dry_run: DryRun = False,
    pin: Pin = False,
    verbose: Verbose = False,
    json: Json = False,
) -> int:
    """Compress the device code of a finished file, in a form that its runtime can read.

    Give one of -o, --in-place and --dry-run.

    Example: offbin compress libfoo.so --runtime rocm=6.4 --in-place
    """
    from ...bundler.editing.compress import compress
    from ...bundler.editing.several import edit_all

    edit = partial(
        compress,
        level=level,
        runtimes=named_runtimes(runtimes),
        in_place=in_place,
        dry_run=dry_run,
        pin=pin,
    )
    outcomes = edit_all(paths, output, edit, in_place=in_place, dry_run=dry_run)
    return print_outcomes(outcomes, json, shrinking=True, verbose=verbose)
