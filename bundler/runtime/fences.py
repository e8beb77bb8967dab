"""Buffers that lie against unmapped memory, so that even one element too far is a fault.

A buffer can touch the fence at only one end. The rest of its block holds a pattern, which shows
the writes at the other end, and those that the elements' alignment keeps short of the fence.
"""

import ctypes
import mmap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum, auto
from typing import Any, NamedTuple

from ...formats.base.errors import UsageError
from ...formats.base.region import align

WIDTH = 1 << 28  # the number of unmapped bytes on each side
_PATTERN = b"\xa5"
_NO_ACCESS = 0


class Side(Enum):
    """The end of a buffer that touches the unmapped memory."""

    START = auto()
    END = auto()


class Placed(NamedTuple):
    """An argument that is already in the device's memory, in the back end's own form."""

    pointer: Any


class Block(NamedTuple):
    """Device memory between two fences."""

    size: int
    write: Callable[[bytes], object]
    read: Callable[[], bytes]
    pointer: Callable[[int], Any]  # returns the back end's pointer to an offset
    alignment: int = 1  # `pointer` takes only multiples of this


@contextmanager
def host_block(least: int) -> Iterator[Block]:
    """Lend a block of at least this size in this process. Its pointers are addresses."""
    size = align(least, mmap.PAGESIZE)
    with mmap.mmap(-1, size + 2 * WIDTH, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS) as memory:
        start = ctypes.addressof(ctypes.c_char.from_buffer(memory, WIDTH))
        protect = ctypes.CDLL(None, use_errno=True).mprotect
        for fence in (start - WIDTH, start + size):
            if protect(ctypes.c_void_p(fence), ctypes.c_size_t(WIDTH), _NO_ACCESS):
                raise OSError(ctypes.get_errno(), "cannot protect the memory around a buffer")
        yield Block(
            size,
            lambda data: ctypes.memmove(start, data, size),
            lambda: memory[WIDTH : WIDTH + size],
            lambda offset: start + offset,
        )


@contextmanager
def placed(
    view: memoryview, number: int, block: Block, side: Side, alignment: int
) -> Iterator[Placed]:
    """Copy argument `number` to one side of `block`, and back after the launch.

    Raises a UsageError if the kernel wrote to the rest of the block.
    """
    room = block.size - len(view)
    offset = room - room % max(alignment, block.alignment) if side is Side.END else 0
    before, after = _PATTERN * offset, _PATTERN * (room - offset)
    block.write(b"".join([before, view, after]))
    yield Placed(block.pointer(offset))
    data = block.read()
    if not (data.startswith(before) and data.endswith(after)):
        where = "past the end" if data.startswith(before) else "before the start"
        raise UsageError(f"argument {number}: the kernel writes {where} of its {len(view)} bytes")
    view[:] = memoryview(data)[offset : offset + len(view)]
