"""Reading pieces in step, whatever the sizes of their chunks."""

from collections.abc import Iterable, Iterator
from itertools import zip_longest

from ...formats.base.pieces import Piece, chunks_of

_CACHED = 1 << 18  # a block of this size is compared while it is still in the CPU's cache


def blocks(pieces: Iterable[Piece], size: int = _CACHED) -> Iterator[bytes]:
    """Yield the bytes of the pieces in blocks of `size`. The last block may be shorter."""
    rest = b""
    for piece in pieces:
        for chunk in chunks_of(piece):
            view = memoryview(chunk)
            while len(rest) + len(view) >= size:
                taken = size - len(rest)
                yield rest + view[:taken]
                rest, view = b"", view[taken:]
            rest += view
    if rest:
        yield rest


def equal(one: Piece, other: Piece) -> bool:
    """Return whether two pieces have the same bytes, without holding either in memory."""
    return all(a == b for a, b in zip_longest(blocks([one]), blocks([other])))
