"""The checks of a launch's buffers: extent, element types, and writes to read-only ones."""

import sys
from functools import lru_cache
from mmap import mmap
from typing import Any, NamedTuple

from ...formats.base.errors import UsageError
from ...formats.code.scalars import BUFFER, FLOAT, INTEGER, Contents, Slot
from .loaded import Layout

_FOREIGN_ORDER = (">", "!") if sys.byteorder == "little" else ("<",)
_FLOATS, _INTEGERS = frozenset("efdg"), frozenset("?bBhHiIlLqQnNP")
_UNTYPED = (bytes, bytearray, mmap, type(None))
_LETTERS = {"b": "?", "i": "b", "u": "B", "f": "f", "c": "Zf", "O": "O"}  # for numpy's kinds
_BFLOAT = "bfloat16"


def wrong_place(place: str, device: str) -> UsageError:
    """Return the error for an array in the memory of another device."""
    return UsageError(f"is in the memory of {place}, but the program runs on {device}")


def check_extent(size: int, is_contiguous: bool, slot: Slot) -> None:
    """Raise a UsageError unless the memory is one piece, with room for an element."""
    if not is_contiguous:
        raise UsageError("is a buffer, and must be contiguous")
    if not size:
        raise UsageError("is an empty buffer; give None for a null pointer")
    if slot.kind == BUFFER and size < (slot.size or 0):
        raise UsageError(f"has elements of {slot.size} bytes, but the buffer has {size}")


def check_layout(layout: Layout, slot: Slot, contents: Contents) -> None:
    """Check an array that another library describes, as a Python buffer would be."""
    check_extent(layout.size, layout.is_contiguous, slot)
    element = layout.element
    if element == _BFLOAT:  # device code holds it as an integer
        _check_number(Slot(INTEGER, 2), contents, element)
    elif letter := _LETTERS.get(element[1:2]):
        _check_format(element[0].replace("|", "") + letter, int(element[2:] or 0), contents)


def check_elements(view: memoryview, contents: Contents) -> None:
    """Raise a UsageError if the kernel would take the buffer's numbers for others.

    Raw memory may hold anything: records, `bytes` and its kin, and a view that was cast to bytes.
    """
    if view.format != "B" or not _is_raw(view):
        _check_format(view.format, view.itemsize, contents)


def _is_raw(view: memoryview) -> bool:
    """Return whether a view of unsigned bytes is of anything but an array of such numbers."""
    if isinstance(view.obj, _UNTYPED) or view.itemsize > 1:  # ctypes describes its unions so
        return True
    return memoryview(view.obj).format != view.format


@lru_cache(maxsize=256)  # launches repeat, and this would take a tenth of a small one
def _check_format(form: str, size: int, contents: Contents) -> None:
    letter = form.lstrip("@=<>!")
    if letter == "O":
        raise UsageError("is a buffer, and cannot hold Python objects")
    if form.startswith(_FOREIGN_ORDER) and size > 1:
        raise UsageError("is a buffer, and must have this machine's byte order")
    if letter.removeprefix("Z") in _FLOATS:  # a complex number is two floats
        given = Slot(FLOAT, size // len(letter))
    elif letter in _INTEGERS:
        given = Slot(INTEGER, size)
    else:
        return
    if letter == "B" and len(contents.types) > 1:  # structures of mixed numbers are packed so
        return
    _check_number(given, contents, str(given))


def _check_number(given: Slot, contents: Contents, name: str) -> None:
    if contents.types and given not in contents.types:
        held = " or ".join(map(str, contents.types))
    elif not contents.types and 1 < contents.alignment < (given.size or 0):
        held = f"numbers of at most {contents.alignment} bytes"
    else:
        return
    raise UsageError(f"is a buffer of {held}, but one of {name} was given")


class StandIn(NamedTuple):
    """The copy that a kernel gets in place of a read-only buffer."""

    position: int
    before: bytes
    memory: bytearray


def replace_read_only(arguments: list[Any]) -> list[StandIn]:
    """Put a copy in place of each read-only buffer, so that a write to it can be seen."""
    stand_ins = []
    for position, view in enumerate(arguments):
        if isinstance(view, memoryview) and view.readonly:
            stand_ins.append(StandIn(position, view.tobytes(), bytearray(view)))
            arguments[position] = memoryview(stand_ins[-1].memory)
    return stand_ins
