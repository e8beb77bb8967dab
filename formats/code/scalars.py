"""The types of kernel parameters and of the leaves of specialization constants."""

from typing import NamedTuple

INTEGER, FLOAT, BUFFER, LOCAL, STRUCT, UNTYPED = "integer", "float", "buffer", "local", "struct", ""


class Slot(NamedTuple):
    """The type of a parameter or a scalar: one of the kinds above, and a size in bytes.

    For a buffer, `size` is that of an element. It is None where the code does not show it.
    """

    kind: str
    size: int | None

    def __str__(self) -> str:
        if self.kind in (INTEGER, FLOAT):
            return f"{self.kind[0]}{(self.size or 0) * 8}"
        if self.kind in (BUFFER, LOCAL):
            return "a buffer" if self.kind == BUFFER else "local memory"
        return "a structure" if self.size is None else f"{self.size} bytes"


class Contents(NamedTuple):
    """What a kernel's code shows of the memory behind one parameter."""

    types: tuple[Slot, ...]  # the numbers that it is used as; none if the code does not show them
    alignment: int  # the strictest that any access assumes
    is_hidden: bool = False  # the pointer passes through memory, as in code built with -O0
    is_written: bool = False  # the code shows a write to it; it may also hide one
