"""The parameters of a launch in C's form: an array of pointers, one to each value."""

import ctypes
import struct
from collections.abc import Sequence
from functools import partial
from itertools import accumulate

from ...formats.base.region import align

ALIGNMENT = 128  # of the widest type, sixteen doubles


def aligned_memory(size: int) -> "ctypes.Array[ctypes.c_char]":
    """Return zeroed memory at an address that suits any type."""
    room = bytearray(size + ALIGNMENT)
    start = -ctypes.addressof(ctypes.c_char.from_buffer(room)) % ALIGNMENT
    return (ctypes.c_char * size).from_buffer(room, start)


class Parameters:
    """Room for values like these: bytes of the same sizes, and addresses as integers.

    It is made once for many launches. `pack(*values)` fills it, and `address` is the array's.
    """

    def __init__(self, like: Sequence[bytes | int]) -> None:
        codes = [f"{len(value)}s" if isinstance(value, bytes) else "Q" for value in like]
        sizes = list(map(struct.calcsize, codes))
        gaps = [align(size, ALIGNMENT) - size for size in sizes]
        layout = struct.Struct("=" + "".join(map("{}{}x".format, codes, gaps)))
        memory = aligned_memory(layout.size)
        starts = accumulate(map(int.__add__, sizes, gaps), initial=ctypes.addressof(memory))
        self._pointers = (ctypes.c_void_p * (len(like) + 1))(*starts)
        self.address = ctypes.addressof(self._pointers)
        self.pack = partial(layout.pack_into, memoryview(memory), 0)
