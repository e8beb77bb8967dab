"""`offbin prune`."""

from typing import Annotated

import typer

from ..options.common import Devices, Json, named_devices
from ..options.editing import AllowEmpty, DryRun, InPlace, Input, Output, Pin
from ..render.outcome import print_outcome


def command(
    path: Input,
    devices: Devices,
    output: Output = None,
    in_place: InPlace = False,
    dry_run: DryRun = False,
    allow_empty: AllowEmpty = False,
    drop_ir: Annotated[
        bool,
        typer.Option(
            "--drop-ir", help="Drop SYCL's IR where native code fits. Input bundles then fail."
        ),
    ] = False,
    pin: Pin = False,
    json: Json = False,
) -> int:
    """Remove the device code that none of the devices loads, from linked files too.

    Example: offbin prune libfoo.so --for sm_90,gfx942 -o libsmall.so
    """
    from ...bundler.editing.prune import prune

    outcome = prune(
        path,
        named_devices(devices),
        output,
        in_place=in_place,
        dry_run=dry_run,
        allow_empty=allow_empty,
        drop_ir=drop_ir,
        pin=pin,
    )
    return print_outcome(outcome, json, shrinking=True)
