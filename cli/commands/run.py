"""`offbin run`."""

from functools import partial
from typing import Annotated

import typer

from ..options.binding import Constants, Functions, KernelName, Specialized, bindings, choose
from ..options.common import DeviceName, File, Json, Libraries
from ..options.values import arguments, extent
from ..render import terminal


def command(
    file: File,
    device: DeviceName = "host",
    kernel: KernelName = None,
    items: Annotated[
        str,
        typer.Option(
            metavar="N[,N[,N]]", help="The number of work-items, in up to three dimensions."
        ),
    ] = "1",
    group: Annotated[
        str | None,
        typer.Option(
            metavar="N[,N[,N]]",
            help="The work-group size. Default: what the kernel requires, or else the back end's "
            "choice.",
        ),
    ] = None,
    arg: Annotated[
        list[str] | None,
        typer.Option(
            metavar="A",
            help="The kernel's next argument. i32[4] is a buffer of zeros, i32[2,3] one of two "
            "dimensions, f32[]=1,2,3 a filled buffer, i32:7 a scalar, hex:0a0b a structure's "
            "bytes, and local[256] bytes of local memory. The types are i8 to i64, u8 to "
            "u64, f32 and f64. NAME=A passes an argument by name. Repeatable.",
        ),
    ] = None,
    library: Libraries = None,
    constant: Constants = None,
    function: Functions = None,
    specialize: Specialized = None,
    json: Json = False,
) -> None:
    """Run one kernel, and print its buffers afterwards.

    If D is a profile such as pvc, the kernel runs on this CPU and takes that device's branches. A
    kernel that crashes, or goes outside a buffer, is reported as an error.

    Example: offbin run device.o --kernel Fill --items 4 --arg 'i32[4]' --arg i32:7
    """
    from ...bundler.runtime.supervised import run_supervised

    given = arguments(arg or [])
    outcome = run_supervised(
        partial(choose, file, device, kernel, library),
        bindings(constant, function, specialize),
        extent(items),
        given,
        extent(group) if group else None,
    )
    buffers = [one.tolist() for one in outcome.buffers]
    if json:
        terminal.print_json(device=outcome.device, buffers=buffers)
    else:
        terminal.print_lines(" ".join(map(str, buffer)) for buffer in buffers)
