"""Launches on this CPU."""

import ctypes
import struct
import threading
from collections.abc import Sequence
from typing import Any

from ...formats.base.errors import UsageError
from ...formats.code.scalars import Contents
from .arguments import Local
from .fences import Placed
from .loaded import Adaptor, Form, Launch
from .parameters import Parameters, aligned_memory
from .ranges import Size3

_ENTRY = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)
_RANGE = struct.Struct("=6Q")
_flush_output = ctypes.CDLL(None).fflush  # for a kernel's printf


class Launches:
    """The part of a loaded kernel that takes arguments and launches it."""

    def __init__(self, address: int, library: Any, contents: Sequence[Contents]) -> None:
        self._entry, self._library, self._contents = _ENTRY(address), library, contents
        self._turns = threading.Lock()  # a kernel's own local memory is a global variable here

    def adaptor(self, value: Any) -> Adaptor | None:
        """Return None, as this device's arrays are host buffers."""
        return None

    def launcher(self, forms: Sequence[Form]) -> Launch:
        """Plan the launches whose arguments have these forms."""
        pointers = [at for at, form in enumerate(forms) if form is not bytes]
        parameters: Parameters | None = None

        def launch(values: list[Any], total: Size3, local: Size3 | None, stream: Any) -> None:
            nonlocal parameters
            if stream is not None:
                raise UsageError("host has no streams")
            copies: list[tuple[Any, memoryview | None]] = []
            arguments = values.copy()  # these keep the buffers where they are
            with self._turns:
                for at in pointers:
                    values[at] = _address(arguments[at], self._contents[at].alignment, copies)
                parameters = parameters or Parameters(values)
                parameters.pack(*values)
                self._entry(parameters.address, _RANGE.pack(*total, *(local or (1, 1, 1))))
                for memory, view in copies:
                    if view is not None:
                        view[:] = memoryview(memory).cast("B")
            _flush_output(None)

        return launch


def _address(argument: Any, alignment: int, copies: list[tuple[Any, memoryview | None]]) -> int:
    """Return where a pointer argument points. Memory made for it is added to `copies`.

    A buffer is used in place, unless it is less aligned than the code assumes.
    """
    if argument is None:
        return 0
    if isinstance(argument, Placed):
        return int(argument.pointer)
    if isinstance(argument, Local):
        copies.append((aligned_memory(argument.size), None))
    elif (start := ctypes.addressof(ctypes.c_char.from_buffer(argument))) % alignment:
        copies.append((aligned_memory(len(argument)), argument))
        ctypes.memmove(copies[-1][0], start, len(argument))
    else:
        return start
    return ctypes.addressof(copies[-1][0])
