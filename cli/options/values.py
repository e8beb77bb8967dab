"""The values that a command line spells: numbers, buffers, ranges and assignments."""

import ctypes
import re
import struct
from array import array
from itertools import pairwise
from math import prod
from typing import TYPE_CHECKING, Any

from ...formats.base.errors import UsageError

if TYPE_CHECKING:
    from ...bundler.runtime.supervised import Given

_MAX_ELEMENTS = 1 << 28
_TYPES = ("i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "f32", "f64")
_FORMATS = dict(zip(_TYPES, "bBhHiIqQfd", strict=True))
_C_TYPES = {
    **{f"i{bits}": f"c_int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"c_uint{bits}" for bits in (8, 16, 32, 64)},
    "f32": "c_float",
    "f64": "c_double",
}


def assignment(text: str) -> tuple[str, str]:
    """Split `NAME=VALUE`."""
    name, equals, value = text.partition("=")
    if not (name and equals and value):
        raise UsageError(f"expected NAME=VALUE, found {text!r}")
    return name, value


def constant_values(assignments: list[str] | None) -> dict[str, Any]:
    """Parse `--constant`: `tile=16` is a scalar, and `shape=4,4` the scalars of a structure."""
    values = {
        name: [scalar(item) for item in text.split(",")]
        for name, text in map(assignment, assignments or ())
    }
    return {name: items if len(items) > 1 else items[0] for name, items in values.items()}


def scalar(text: str) -> Any:
    """Parse `7`, `0.5` or `true`; a number with a type, as `i32:7`; or bytes, as `hex:0a0b`."""
    kind, _, digits = text.strip().rpartition(":")
    try:
        if kind == "hex":
            return bytes.fromhex(digits)
        number = _number(digits)
        if not kind:
            return number
        packed = struct.pack(_FORMATS[kind], number)
        # Unlike a view, this pickles, as it must to reach the process that runs a kernel.
        return getattr(ctypes, _C_TYPES[kind]).from_buffer_copy(packed)
    except (KeyError, ValueError, OverflowError, struct.error):
        types = ", ".join(_FORMATS)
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


def extent(text: str) -> list[int]:
    """Parse a range, such as `64` or `8,8`."""
    if not re.fullmatch(r"\d{1,18}([,x]\d{1,18})*", text):
        raise UsageError(f"{text!r} is no range, such as 64 or 8,8")
    return list(map(int, re.split("[,x]", text)))


def arguments(texts: list[str]) -> "list[Given]":
    """Parse a kernel's arguments. Those that start with `NAME=` come last."""
    given = list(map(_argument, texts))
    for before, after in pairwise(given):
        if before.name and not after.name:
            raise UsageError(f"an argument without a name follows {before.name}")
    names = [one.name for one in given if one.name]
    if doubled := [name for name in names if names.count(name) > 1]:
        raise UsageError(f"argument {doubled[0]}: is given twice")
    return given


def _argument(text: str) -> "Given":
    """Parse a scalar, a buffer such as `f32[4]=1,2` or `i32[2,3]`, or `local[N]`."""
    from ...bundler.runtime.arguments import Local
    from ...bundler.runtime.supervised import Given

    name, text = assignment(text) if re.match(r"\w+=", text) else ("", text)
    match = re.fullmatch(r"(\w+)\[(\d{1,18}(?:,\d{1,18}){0,3})?\](?:=(.+))?", text)
    if not match:
        return Given(scalar(text), name)
    shape = tuple(map(int, match[2].split(","))) if match[2] else ()
    kind, length = match[1], prod(shape or [0])
    if kind not in (*_FORMATS, "local") or length > _MAX_ELEMENTS:
        raise UsageError(f"{text!r} is no buffer of up to {_MAX_ELEMENTS} of {', '.join(_FORMATS)}")
    if kind == "local":
        return Given(Local(length), name)
    values = [scalar(f"{kind}:{item}").value for item in match[3].split(",")] if match[3] else []
    if match[2] and len(values) > length:
        raise UsageError(f"{text!r} has {len(values)} values for {length} elements")
    zeros = array(_FORMATS[kind], [0]) * (length - len(values))
    return Given(array(_FORMATS[kind], values) + zeros, name, shape)
