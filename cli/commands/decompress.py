"""`offbin decompress`."""

from ..options.common import Json, Verbose
from ..options.editing import DryRun, InPlace, Input, Output
from ..render.outcome import print_outcome


def command(
    path: Input,
    output: Output = None,
    in_place: InPlace = False,
    dry_run: DryRun = False,
    verbose: Verbose = False,
    json: Json = False,
) -> int:
    """Store the device code of a finished file without compression.

    Example: offbin decompress libfoo.so -o plain/libfoo.so
    """
    from ...bundler.editing.compress import decompress

    outcome = decompress(path, output, in_place=in_place, dry_run=dry_run)
    return print_outcome(outcome, json, verbose=verbose)
