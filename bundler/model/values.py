"""Python values as the bytes of a scalar or a structure."""

import operator
import struct
from collections.abc import Callable
from functools import partial
from typing import Any

from ...formats.base.errors import UsageError
from ...formats.code.scalars import FLOAT, INTEGER, STRUCT, UNTYPED, Slot

_FLOAT_FORMATS = {2: "<e", 4: "<f", 8: "<d"}
_INTEGER_FORMATS = {1: "<b", 2: "<h", 4: "<i", 8: "<q"}


def view_of(value: object) -> memoryview | None:
    """Return a view of the value's bytes, or None if it has no buffer."""
    try:
        return memoryview(value)  # type: ignore[arg-type]
    except (TypeError, BufferError, ValueError):  # also a GPU's array of JAX, or numpy's dates
        return None


def encode(value: Any, slot: Slot) -> bytes:
    """Return the bytes of a value for a slot, or raise a UsageError if it does not fit.

    A Python number takes the slot's type. Anything with a buffer must have its size already.
    """
    if type(value) in (int, bool, float):
        return _number(value, slot)
    view = view_of(value)
    if view is None:
        raise UsageError(f"is {slot}, but a {type(value).__name__} was given")
    letter = view.format.lstrip("@=<")
    if view.ndim == 0 and len(letter) == 1 and slot.kind in (INTEGER, FLOAT):
        given = Slot(FLOAT if letter in "efd" else INTEGER, view.nbytes)
        if given != slot:
            raise UsageError(f"is {slot}, but {given} was given")
    elif slot.size is not None and view.nbytes != slot.size:
        raise UsageError(f"is {slot}, but {view.nbytes} bytes were given")
    return view.tobytes()


def encoder(kind: type, slot: Slot) -> Callable[[Any], bytes]:
    """Return a quicker `encode` for a type of number, one of which has passed it for this slot."""
    if kind not in (int, bool, float):  # the type settles the size and the kind
        return lambda value: memoryview(value).tobytes()
    formats = {FLOAT: _FLOAT_FORMATS, INTEGER: _INTEGER_FORMATS}.get(slot.kind, {})
    if slot.size not in formats:
        return partial(_number, slot=slot)
    pack = struct.Struct(formats[slot.size]).pack

    def quickly(value: float) -> bytes:
        try:
            return pack(value)
        except (OverflowError, struct.error):  # it may fit without a sign
            return _number(value, slot)

    return quickly


def _number(value: float, slot: Slot) -> bytes:
    size = slot.size
    if slot.kind == STRUCT or size is None:
        raise UsageError(f"is a structure of {size or 'some'} bytes; give its bytes, not a number")
    if slot.kind == UNTYPED and size > 1:
        raise UsageError(
            f"is {slot} of a type that the image does not record; give bytes or a typed number, "
            "such as numpy.float32(2) or f32:2"
        )
    try:
        if slot.kind == FLOAT:
            return struct.pack(_FLOAT_FORMATS[size], value)
        # LLVM's integers have no sign, so both readings are taken.
        return operator.index(value).to_bytes(size, "little", signed=value < 0)  # type: ignore[arg-type]
    except (KeyError, OverflowError, TypeError, struct.error):
        raise UsageError(f"is {slot}, which cannot hold {value}") from None


def hashable(value: Any) -> Any:
    """Return a key that is equal only for values that encode alike; 1 and 1.0 may not."""
    if isinstance(value, list | tuple):
        return tuple(map(hashable, value))
    view = None if type(value) in (int, bool, float) else view_of(value)
    if view is None:
        return type(value).__name__, repr(value)
    return view.format, view.ndim, view.tobytes()
