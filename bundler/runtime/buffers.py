"""The checks of a launch's buffers: their element types, and writes to read-only ones."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ...formats.errors import UsageError
from ...formats.scalars import FLOAT, INTEGER, Contents, Slot

if TYPE_CHECKING:
    from .arguments import Argument

_FOREIGN_ORDER = (">", "!") if sys.byteorder == "little" else ("<",)
_FLOATS, _INTEGERS = frozenset("efdg"), frozenset("?bhHiIlLqQnNP")


def check_elements(view: memoryview, contents: Contents) -> None:
    """Raise a UsageError if the kernel would take the buffer's numbers for others.

    Unsigned bytes and records are raw memory, which may hold anything.
    """
    letter = view.format.lstrip("@=<>!")
    if letter == "O":
        raise UsageError("is a buffer, and cannot hold Python objects")
    if view.format.startswith(_FOREIGN_ORDER) and view.itemsize > 1:
        raise UsageError("is a buffer, and must have this machine's byte order")
    if letter.removeprefix("Z") in _FLOATS:  # a complex number is two floats
        given = Slot(FLOAT, view.itemsize // len(letter))
    elif letter in _INTEGERS:
        given = Slot(INTEGER, view.itemsize)
    else:
        return
    if contents.types and given not in contents.types:
        held = " and ".join(map(str, contents.types))
    elif not contents.types and 1 < contents.alignment < (given.size or 0):
        held = f"numbers of at most {contents.alignment} bytes"
    else:
        return
    raise UsageError(f"is a buffer of {held}, but one of {given} was given")


@contextmanager
def watching_read_only(arguments: "list[Argument]", numbers: Mapping[int, int]) -> Iterator[None]:
    """Put copies in place of the read-only buffers, and raise a UsageError if one has changed.

    `numbers` gives the caller's number for each position in `arguments` that the caller filled.
    """
    watched = []
    for position, number in numbers.items():
        view = arguments[position]
        if isinstance(view, memoryview) and view.readonly:
            before = view.tobytes()
            copy = bytearray(before)
            arguments[position] = memoryview(copy)
            watched.append((number, before, copy))
    yield
    for number, before, copy in watched:
        if copy != before:
            raise UsageError(f"argument {number}: is read-only, but the kernel writes to it")
