"""Bytes that are made on the way and needed again, kept out of memory where they are many."""

import mmap
from collections.abc import Iterable, Iterator
from itertools import pairwise

from ..formats.region import Region

_IN_MEMORY = 1 << 20


def spooled(chunks: Iterable[bytes | memoryview], in_memory: int = _IN_MEMORY) -> Region:
    """The unnamed temporary file goes when the region does."""
    rest, head = iter(chunks), bytearray()
    for chunk in rest:
        head += chunk
        if len(head) > in_memory:
            break
    else:
        return Region(bytes(head))
    import tempfile

    from .output import blaming

    with blaming(tempfile.gettempdir()), tempfile.TemporaryFile() as file:
        file.write(head)
        file.writelines(rest)
        file.flush()
        return Region(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def spooled_each(parts: Iterable[Iterable[bytes | memoryview]]) -> list[Region]:
    """All share one temporary file."""
    ends = [0]

    def chunks() -> Iterator[bytes | memoryview]:
        for part in parts:
            ends.append(ends[-1])
            for chunk in part:
                ends[-1] += len(chunk)
                yield chunk

    whole = spooled(chunks())
    return [whole.slice(start, end - start, "part") for start, end in pairwise(ends)]
