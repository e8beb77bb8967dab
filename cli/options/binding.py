"""The options of late binding, which `link` and `run` share."""

from typing import Annotated, Any

import typer

from ...bundler.model.survey import read_kernels
from ...bundler.reading import scan
from ...bundler.resolving.resolution import Resolution
from ...bundler.resolving.resolve import resolve
from ...bundler.targets.device import Device
from ...formats.base.errors import UsageError
from .common import open_all
from .values import assignment, constant_values, scalar

KernelName = Annotated[
    str | None,
    typer.Option(
        "--kernel",
        metavar="K",
        help="The kernel: its mangled or source name, the last part of that name, or a glob. "
        "Needed if the file has several.",
    ),
]
Constants = Annotated[
    list[str] | None,
    typer.Option(
        "--constant",
        metavar="NAME=V[,V...]",
        help="Set a specialization constant. A composite takes its scalars in order. Repeatable.",
    ),
]
Functions = Annotated[
    list[str] | None,
    typer.Option(
        "--function",
        metavar="NAME=F",
        help="Call F in place of the placeholder function NAME. F is a device function, or an IR "
        "file as FILE.ll[:FUNCTION]. Repeat a NAME to call several in turn.",
    ),
]
Specialized = Annotated[
    list[str] | None,
    typer.Option(
        "--specialize",
        metavar="N=V",
        help="Compile the value V into the kernel as its argument N, counted from 0. Repeatable.",
    ),
]


def choose(file: str, device: str, kernel: str | None, libraries: list[str] | None) -> Resolution:
    """Open the file and its libraries, and resolve one kernel for the device."""
    opened, fat = open_all(libraries), scan.open(file)
    read_kernels(image for one in (fat, *opened) for image in one.images)
    return resolve(fat, Device.named(device), kernel, libraries=opened)


def bindings(
    constants: list[str] | None, functions: list[str] | None, specialized: list[str] | None
) -> dict[str, Any]:
    """Return the late-binding options as keyword arguments for `link` and `load`."""
    sequences: dict[str, list[str]] = {}
    for name, definition in map(assignment, functions or ()):
        sequences.setdefault(name, []).append(definition)
    values = constant_values(constants)
    arguments = {}
    for index, text in map(assignment, specialized or ()):
        if not (index.isdecimal() and len(index) < 10):
            raise UsageError("--specialize takes an argument's position, counted from 0")
        arguments[int(index)] = scalar(text)
    return {"constants": values, "functions": sequences, "arguments": arguments}
