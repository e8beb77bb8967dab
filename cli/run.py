"""`offbin run`."""

import re
from array import array
from typing import Annotated, Any

import typer

from ..formats.errors import UsageError
from . import terminal
from .binding_options import (
    FORMATS,
    Constants,
    DeviceName,
    Functions,
    KernelName,
    Libraries,
    Specialized,
    bindings,
    choose,
    scalar,
)
from .options import File, Json

_MAX_ELEMENTS = 1 << 28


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
            "T:v a scalar, hex:0a0b a structure, and local[n] bytes of local memory.",
        ),
    ] = None,
    library: Libraries = None,
    constant: Constants = None,
    function: Functions = None,
    specialize: Specialized = None,
    json: Json = False,
) -> None:
    """Launch a kernel, and print its buffers. With a profile for D, it runs on the host.

    Example: offbin run device.o --kernel Fill --items 4 --arg 'i32[4]' --arg i32:7
    """
    from ..bundler.runtime.load import load

    arguments = list(map(_argument, arg or ()))
    program = load(
        choose(file, device, kernel, library), **bindings(constant, function, specialize)
    )
    program.launch(_range(items), *arguments, group=_range(group) if group else None)
    buffers = [argument.tolist() for argument in arguments if isinstance(argument, array)]
    if json:
        terminal.print_json(device=program.device.name, buffers=buffers)
    else:
        terminal.print_lines(" ".join(map(str, buffer)) for buffer in buffers)


def _range(text: str) -> list[int]:
    if not re.fullmatch(r"\d{1,18}([,x]\d{1,18})*", text):
        raise UsageError(f"{text!r} is no range, such as 64 or 8,8")
    return list(map(int, re.split("[,x]", text)))


def _argument(text: str) -> Any:
    from ..bundler.runtime.arguments import Local

    match = re.fullmatch(r"(\w+)\[(\d{0,18})\](?:=(.+))?", text)
    if not match:
        return scalar(text)
    kind, length = match[1], int(match[2] or 0)
    if kind not in (*FORMATS, "local") or length > _MAX_ELEMENTS:
        raise UsageError(f"{text!r} is no buffer of up to {_MAX_ELEMENTS} of {', '.join(FORMATS)}")
    if kind == "local":
        return Local(length)
    values = [scalar(f"{kind}:{item}").tolist() for item in match[3].split(",")] if match[3] else []
    if match[2] and len(values) > length:
        raise UsageError(f"{text!r} has {len(values)} values for {length} elements")
    return array(FORMATS[kind], values) + array(FORMATS[kind], [0]) * (length - len(values))
