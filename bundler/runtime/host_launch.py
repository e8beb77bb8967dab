"""Launches on this CPU."""

import ctypes
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

from ...formats.code.scalars import Contents
from .arguments import Argument, Local
from .fences import Placed
from .loaded import Adaptor, Form, Launch
from .ranges import Size3

_ALIGNMENT = 128  # of the widest type, sixteen doubles
_ENTRY = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)
_flush_output = ctypes.CDLL(None).fflush  # for a kernel's printf


class Launches:
    """The part of a loaded kernel that takes arguments and launches it."""

    def __init__(self, address: int, library: Any, contents: Sequence[Contents]) -> None:
        self._entry, self._library, self._contents = _ENTRY(address), library, contents

    def adaptor(self, value: Any) -> Adaptor | None:
        """Return None, as this device's arrays are host buffers."""
        return None

    def launcher(self, forms: Sequence[Form]) -> Launch:
        """Plan the launches whose arguments have these forms."""
        return partial(_launch, self._entry, self._library, self._contents)


def _launch(
    entry: Any,
    _library: object,
    contents: Sequence[Contents],
    arguments: Sequence[Argument],
    total: Size3,
    local: Size3 | None,
    stream: Any,
) -> None:
    with ExitStack() as stack:
        values = [_value(stack, *pair) for pair in zip(arguments, contents, strict=True)]
        slots = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        entry(slots, (ctypes.c_uint64 * 6)(*total, *(local or (1, 1, 1))))
    _flush_output(None)


def _value(stack: ExitStack, argument: Argument, contents: Contents) -> Any:
    """Return the C value of an argument.

    A buffer is used in place, unless it is read-only or less aligned than the code assumes.
    """
    if isinstance(argument, bytes):
        return _aligned_copy(argument)
    if argument is None:
        return ctypes.c_void_p()
    if isinstance(argument, Placed):
        return ctypes.c_void_p(argument.pointer)
    if isinstance(argument, Local):
        return ctypes.pointer(_aligned_copy(bytes(argument.size)))
    if not argument.readonly:
        start = ctypes.c_char.from_buffer(argument)
        if ctypes.addressof(start) % contents.alignment == 0:
            return ctypes.pointer(start)
    copy = _aligned_copy(argument)
    if not argument.readonly:
        stack.callback(argument.__setitem__, slice(None), memoryview(copy).cast("B"))
    return ctypes.pointer(copy)


def _aligned_copy(data: bytes | memoryview) -> Any:
    room = bytearray(len(data) + _ALIGNMENT)
    start = -ctypes.addressof(ctypes.c_char.from_buffer(room)) % _ALIGNMENT
    room[start : start + len(data)] = data
    return (ctypes.c_char * len(data)).from_buffer(room, start)
