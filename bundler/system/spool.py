"""Bytes that are made on the way and needed again, kept out of memory where they are many."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

from ...formats.base.region import Region
from .mapping import MappedFile

_IN_MEMORY = 1 << 20


def spooled(chunks: Iterable[bytes | memoryview], in_memory: int = _IN_MEMORY) -> Region:
    """Return the chunks as one region: in memory if it is small, and else in a temporary file.

    The file has no name, and goes when the region does.
    """
    rest, head = iter(chunks), bytearray()
    for chunk in rest:
        head += chunk
        if len(head) > in_memory:
            break
    else:
        return Region(bytes(head))
    import tempfile

    from .staging import blaming

    with blaming(tempfile.gettempdir()), tempfile.TemporaryFile() as file:
        file.write(head)
        file.writelines(rest)
        file.flush()
        return Region(MappedFile(file.fileno(), file.tell(), None))


def spooled_each(parts: Iterable[Iterable[bytes | memoryview]]) -> list[Region]:
    """Return a region for each part, as `spooled` does. All share one temporary file."""
    ends = [0]

    def chunks() -> Iterator[bytes | memoryview]:
        for part in parts:
            ends.append(ends[-1])
            for chunk in part:
                ends[-1] += len(chunk)
                yield chunk

    whole = spooled(chunks())
    return [whole.slice(start, end - start, "part") for start, end in pairwise(ends)]
