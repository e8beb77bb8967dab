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
    items: Annotated[str, typer.Option(metavar="N[,N[,N]]", help="The range of work-items.")] = "1",
    group: Annotated[
        str | None, typer.Option(metavar="N[,N[,N]]", help="The work-group size.")
    ] = None,
    arg: Annotated[
        list[str] | None,
        typer.Option(
            metavar="A",
            help="The next argument: T[n] is a zeroed buffer, T[]=1,2,3 a filled one, "
            "T:v a scalar, hex:0a0b a structure, and local[n] bytes of local memory. "
            "T[n,m] has two dimensions, and NAME=A gives an argument by name.",
        ),
    ] = None,
    library: Libraries = None,
    constant: Constants = None,
    function: Functions = None,
    specialize: Specialized = None,
    json: Json = False,
) -> None:
    """Launch a kernel, and print its buffers. With a profile for D, it runs on the host.

    A kernel that crashes, or goes outside a buffer, is an error.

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
