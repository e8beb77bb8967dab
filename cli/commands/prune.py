"""`offbin prune`."""

from typing import Annotated

import typer

from ...formats.base.errors import UsageError
from ..options.common import Devices, Json, Verbose, named_devices
from ..options.editing import AllowEmpty, DryRun, InPlace, Inputs, Outputs, Pin
from ..render.outcome import print_outcomes


def command(
    paths: Inputs,
    devices: Devices,
    output: Outputs = None,
    each: Annotated[
        bool,
        typer.Option(
            "--each",
            help="Write a separate result for each device into the folder that -o names. A wheel "
            "gets the device in its version, as in 1.0+sm90.",
        ),
    ] = False,
    in_place: InPlace = False,
    dry_run: DryRun = False,
    allow_empty: AllowEmpty = False,
    remove_files: Annotated[
        bool,
        typer.Option(
            "--remove-files",
            help="In a wheel or folder, delete whole files that hold only code for other GPUs.",
        ),
    ] = False,
    drop_ir: Annotated[
        bool,
        typer.Option(
            "--drop-ir",
            help="Also remove SYCL's SPIR-V and IR where there is native code. A program that "
            "asks for an input or object kernel bundle then fails.",
        ),
    ] = False,
    pin: Pin = False,
    verbose: Verbose = False,
    json: Json = False,
) -> int:
    """Remove from a finished file the device code that your devices do not load.

    Nothing is relinked. Give one of -o, --in-place and --dry-run.

    Example: offbin prune libfoo.so --for sm_90,gfx942 -o libsmall.so
    """
    chosen = named_devices(devices)
    options = {
        "dry_run": dry_run,
        "allow_empty": allow_empty,
        "drop_ir": drop_ir,
        "pin": pin,
        "remove_files": remove_files,
    }
    if each:
        from ...bundler.editing.each import prune_each

        if in_place:
            raise UsageError("--each writes new files; give -o DIR in place of --in-place")
        variants = prune_each(paths, chosen, output, **options)
        outcomes, names = [one.outcome for one in variants], [one.name for one in variants]
        # A wheel that only gets its label has freed nothing.
        freed = any(file.removed for outcome in outcomes for file in outcome.files)
        return print_outcomes(outcomes, json, shrinking=freed, verbose=verbose, labels=names)

    from ...bundler.editing.prune import prune
    from ...bundler.editing.several import edit_all

    outcomes = edit_all(
        paths,
        output,
        lambda path, target: prune(path, chosen, target, in_place=in_place, **options),
        in_place=in_place,
        dry_run=dry_run,
    )
    return print_outcomes(outcomes, json, shrinking=True, verbose=verbose)
