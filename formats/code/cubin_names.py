"""The functions of a cubin, from no more than its first bytes."""

import re
from collections.abc import Callable

from ..elf import structs as elf

# NVIDIA's tools put the names of the sections right after the header. The names of the symbols
# follow, and start in the same way.
_FIRST_NAMES = b"\0.shstrtab\0"
_STEP, _MAX_NAMES = 32 << 10, 64 << 20


def functions(read: Callable[[int], bytes], size: int) -> list[bytes] | None:
    """Return the functions that have a section each, as all kernels do; None for another layout.

    `read` gives up to so many more of the cubin's `size` bytes.
    """
    start = bytearray(read(_STEP))
    if not start.startswith(_FIRST_NAMES, elf.EHDR.size):
        return None
    searched = elf.EHDR.size + 1
    while (end := start.find(_FIRST_NAMES, searched)) < 0:
        searched = max(searched, len(start) - len(_FIRST_NAMES))
        if len(start) >= min(size, _MAX_NAMES) or not (more := read(_STEP)):
            return None
        start += more
    return re.findall(rb"\0\.text\.([^\0]+)", memoryview(start)[:end])
