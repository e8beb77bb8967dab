"""`offbin decompress`."""

from functools import partial

from ..options.common import Json, Verbose
from ..options.editing import DryRun, InPlace, Inputs, Outputs
from ..render.outcome import print_outcomes


def command(
    paths: Inputs,
    output: Outputs = None,
    in_place: InPlace = False,
    dry_run: DryRun = False,
    verbose: Verbose = False,
    json: Json = False,
) -> int:
    """Store the device code of a finished file without compression.

    Give one of -o, --in-place and --dry-run.

    Example: offbin decompress libfoo.so -o plain/libfoo.so
    """
    from ...bundler.editing.compress import decompress
    from ...bundler.editing.several import edit_all

    edit = partial(decompress, in_place=in_place, dry_run=dry_run)
    outcomes = edit_all(paths, output, edit, in_place=in_place, dry_run=dry_run)
    return print_outcomes(outcomes, json, verbose=verbose)
