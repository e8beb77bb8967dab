"""`offbin edit`."""

from typing import Annotated

import typer

from ...formats.base.errors import UsageError
from ..options.common import ImageFilter, Json, KernelFilter, TargetFilter, Verbose
from ..options.editing import AllowEmpty, DryRun, InPlace, Input, Output, Pin
from ..options.values import constant_values
from ..render.outcome import print_outcome


def command(
    path: Input,
    output: Output = None,
    image: ImageFilter = None,
    target: TargetFilter = None,
    kernel: KernelFilter = None,
    replace: Annotated[
        str | None,
        typer.Option(
            "--replace",
            metavar="CODE",
            help="Replace the code of the one chosen image with this file. A .prop file beside it "
            "supplies new properties.",
        ),
    ] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Remove the chosen images.")] = False,
    assignments: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="SET/NAME=VALUE",
            help="Set a SYCL property, by the names that `props` prints. Repeatable.",
        ),
    ] = None,
    unset: Annotated[
        list[str] | None,
        typer.Option(
            "--unset",
            metavar="SET/NAME",
            help="Remove a SYCL property, or with SET alone, a whole set. Repeatable.",
        ),
    ] = None,
    constant: Annotated[
        list[str] | None,
        typer.Option(
            "--constant",
            metavar="NAME=V[,V...]",
            help="Change the default of a specialization constant. Repeatable.",
        ),
    ] = None,
    in_place: InPlace = False,
    dry_run: DryRun = False,
    allow_empty: AllowEmpty = False,
    pin: Pin = False,
    verbose: Verbose = False,
    json: Json = False,
) -> int:
    """Replace or remove images in a finished file, or change their properties.

    --image, --target and --kernel choose the images to edit; without them, all are chosen. Give one
    of -o, --in-place and --dry-run.

    Example: offbin edit app -o tuned --constant gain=9
    """
    from ...bundler.editing.edit import edit

    outcome = edit(
        path,
        output,
        index=image,
        target=target,
        kernel=kernel,
        replace=replace,
        remove=remove,
        properties=dict(map(_assignment, assignments or ())),
        unset=unset or (),
        constants=constant_values(constant),
        in_place=in_place,
        dry_run=dry_run,
        allow_empty=allow_empty,
        pin=pin,
    )
    return print_outcome(outcome, json, verbose=verbose)


def _assignment(text: str) -> tuple[str, str]:
    """Split `SET/NAME=VALUE`. The value may be empty, and the sign may have spaces around it."""
    name, equals, value = text.partition("=")
    if not equals:
        raise UsageError(f"expected SET/NAME=VALUE, found {text!r}")
    return name.strip(), value.strip()
