"""The options of late binding, which `link` and `run` share, and the values that they spell."""

import struct
from typing import Annotated, Any

import typer

from ..bundler import scan
from ..bundler.device import Device
from ..bundler.resolution import Resolution
from ..bundler.resolve import resolve
from ..formats.errors import UsageError

DeviceName = Annotated[
    str,
    typer.Option("-d", "--device", metavar="D", help="One from `offbin devices`, or a TOML file."),
]
KernelName = Annotated[
    str | None,
    typer.Option("--kernel", metavar="K", help="By mangled or source name, if there are several."),
]
Libraries = Annotated[
    list[str] | None,
    typer.Option(
        "--library", metavar="FILE", help="A library that FILE is loaded with. Repeatable."
    ),
]
Constants = Annotated[
    list[str] | None,
    typer.Option(
        "--constant", metavar="NAME=V[,V...]", help="Set a specialization constant. Repeatable."
    ),
]
Functions = Annotated[
    list[str] | None,
    typer.Option(
        "--function",
        metavar="NAME=F",
        help="Define a function as another, or as FILE.ll[:F]. Repeat a NAME for a call sequence.",
    ),
]
Specialized = Annotated[
    list[str] | None,
    typer.Option("--specialize", metavar="N=V", help="Make argument N a constant. Repeatable."),
]

_TYPES = ("i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "f32", "f64")
FORMATS = dict(zip(_TYPES, "bBhHiIqQfd", strict=True))


def choose(file: str, device: str, kernel: str | None, libraries: list[str] | None) -> Resolution:
    opened = [scan.open(path) for path in libraries or ()]
    return resolve(scan.open(file), Device.named(device), kernel, libraries=opened)


def bindings(
    constants: list[str] | None, functions: list[str] | None, specialized: list[str] | None
) -> dict[str, Any]:
    sequences: dict[str, list[str]] = {}
    for name, definition in map(_assignment, functions or ()):
        sequences.setdefault(name, []).append(definition)
    values = {
        n: [scalar(item) for item in text.split(",")]
        for n, text in map(_assignment, constants or ())
    }
    arguments = {}
    for index, text in map(_assignment, specialized or ()):
        if not (index.isdecimal() and len(index) < 10):
            raise UsageError("--specialize takes an argument's position, counted from 0")
        arguments[int(index)] = scalar(text)
    return {
        "constants": {
            name: items if len(items) > 1 else items[0] for name, items in values.items()
        },
        "functions": sequences,
        "arguments": arguments,
    }


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals and value):
        raise UsageError(f"expected NAME=VALUE, found {text!r}")
    return name, value


def scalar(text: str) -> Any:
    """`7`, `0.5` or `true`; with a type, `i32:7`; or bytes, as `hex:0a0b`."""
    kind, _, digits = text.strip().rpartition(":")
    try:
        if kind == "hex":
            return bytes.fromhex(digits)
        number = _number(digits)
        if not kind:
            return number
        letter: Any = FORMATS[kind]
        return memoryview(struct.pack(letter, number)).cast(letter, ())
    except (KeyError, ValueError, OverflowError, struct.error):
        types = ", ".join(FORMATS)
        raise UsageError(
            f"{text!r} is no number, T:number with T one of {types}, or hex:bytes"
        ) from None


def _number(text: str) -> float:
    if text in ("true", "false"):
        return text == "true"
    try:
        return int(text, 0)
    except ValueError:
        return float(text)
